"""Measures the bindings on a GPU, by running their examples, and prints the figures as JSON.

    python bindings/measure.py target/release > bindings.json

The folder holds `ladder` and `libgemm_ladder.so`, and the wheel is installed. Each program checks
its own result, and one that fails ends the run.
"""

import argparse
import hashlib
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch

from gemm_ladder import _native

HERE = Path(__file__).parent
STEADY_SIDE, COLD_SIDE = 16384, 4096
PRECISIONS = ["ieee", "split"]
ROUNDS = 3

Command = list[str | Path]


def output(command: Command) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def example_ms(example: Command, side: int, precision: str, label: str) -> float:
    printed = output([*example, str(side), precision])
    return float(re.findall(rf"{label}: ([\d.]+) ms", printed)[0])


def measure(folder: Path, scratch: Path) -> dict[str, Any]:
    ladder, library, c_example = folder / "ladder", folder / "libgemm_ladder.so", scratch / "sgemm"
    link = [f"-L{folder}", "-lgemm_ladder", "-Xlinker", f"-rpath={folder}"]
    output(
        ["nvcc", "-O2", HERE / "c/examples/sgemm.c", f"-I{HERE}/c/include", *link, "-o", c_example]
    )
    examples: dict[str, Command] = {
        "c": [c_example],
        "python": [sys.executable, HERE / "python/examples/sgemm.py"],
    }
    products = []
    for precision in PRECISIONS:
        options = [f"--shape={STEADY_SIDE}", "--rung=auto", f"--precision={precision}", "--json"]
        bench = json.loads(output([ladder, "bench", *options]))
        steady = {"rust": [1e3 * bench["rows"][0]["seconds"]]}
        cold: dict[str, list[float]] = {}
        for _ in range(ROUNDS):
            for name, command in examples.items():
                steady.setdefault(name, []).append(
                    example_ms(command, STEADY_SIDE, precision, "steady")
                )
                cold.setdefault(name, []).append(
                    example_ms(command, COLD_SIDE, precision, "first run")
                )
        products.append({"precision": precision, "steady_ms": steady, "first_ms": cold})
    binaries = [ladder, library, *sorted(Path(_native.__file__).parent.glob("*.so"))]
    return {
        **{name: bench[name] for name in ("gpu", "driver", "nvcc")},
        "torch": torch.__version__,
        "sha256": {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in binaries},
        "steady_side": STEADY_SIDE,
        "first_side": COLD_SIDE,
        "products": products,
        "gpt2": json.loads(
            output([sys.executable, HERE / "python/examples/gpt2_step.py", "--json"])
        ),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measures the C and Python bindings on a GPU.")
    parser.add_argument("folder", type=Path, help="with `ladder` and `libgemm_ladder.so`")
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(measure(parser.parse_args().folder.resolve(), Path(scratch)), indent=1))
