"""Times whole programs with and without `ladder-run`, and saves the figures as JSON.

    python measure_programs.py programs.json [NAME...]

Each program of `unchanged_programs.py` runs in processes of both kinds, which take turns on the
card. Before they are timed, their results are compared. The name `host` stands for what single
calls cost the host. Each figure is saved at once, in the place of any that the file had of it.
"""

import argparse
import csv
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
HOST_COST = HERE.parents[1] / "cublas/examples/host_cost.c"


@dataclass
class Method:
    tolerance: float
    """How far a result may be from the stock one, over its norm."""
    pairs: int
    rounds: int
    seconds: float
    """Of one process's turn."""


# A turn is long enough for the card to reach its power limit.
ON_THE_CARD = Method(2e-5, pairs=1, rounds=3, seconds=1.0)
# Where the host sets the pace, one process differs from the next by more than is to be measured.
ON_THE_HOST = Method(2e-5, pairs=7, rounds=14, seconds=0.04)

METHODS = {
    "gpt2": ON_THE_CARD,
    "bert": ON_THE_CARD,
    "llama": ON_THE_CARD,
    "vit": ON_THE_CARD,
    "cupy": ON_THE_CARD,
    # As many units of f64's last place as the others have of f32's.
    "cupy-f64": replace(ON_THE_CARD, tolerance=ON_THE_CARD.tolerance * 2**-29),
    "jax": ON_THE_CARD,
    "bert-autocast": Method(2e-2, pairs=2, rounds=7, seconds=0.3),
    "bert-small": ON_THE_HOST,
    "decode": replace(ON_THE_HOST, rounds=8),
}


class Process:
    def __init__(self, name: str, log: Path | None) -> None:
        """With a log it runs under the command."""
        command = [sys.executable, str(HERE / "unchanged_programs.py"), name]
        self.log = log
        self.process = subprocess.Popen(
            ["ladder-run", f"--log={log}", *command] if log else command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"},
        )

    def send(self, steps: int) -> None:
        print(steps, file=self.process.stdin, flush=True)

    def receive(self) -> Any:
        line = self.process.stdout.readline() if self.process.stdout else ""
        if not line:
            raise SystemExit(f"error: {self.process.args!r} has failed")
        return json.loads(line)

    def seconds(self, steps: int) -> float:
        self.send(steps)
        return float(self.receive())


def distance(got: list[float], want: list[float]) -> float:
    return math.dist(got, want) / math.hypot(*want)


def taken_share(log: Path) -> float:
    """Of the multiply-adds in cuBLAS's GEMM calls."""
    with log.open() as file:
        rows = list(csv.DictReader(file))
    work = [math.prod(int(row[name]) for name in ("m", "n", "k", "batch", "calls")) for row in rows]
    taken = (each for each, row in zip(work, rows, strict=True) if row["kernel"])
    return sum(taken) / sum(work)


def compare(name: str, processes: list[Process]) -> dict[str, Any]:
    """Every other process is a stock one, from the first on."""
    method = METHODS[name]
    for process in processes:
        process.send(0)
    want, *others = (process.receive() for process in processes)
    error = max(distance(*pair) for got in others for pair in zip(got, want, strict=True))
    if not error <= method.tolerance:
        raise SystemExit(f"error: {name}: a result is {error:.1e} from the stock one")

    # Cores differ in speed, so all get the same two: PyTorch has a thread for the backward pass.
    cores = sorted(os.sched_getaffinity(0))[-2:]
    for process in processes:
        for thread in os.listdir(f"/proc/{process.process.pid}/task"):
            os.sched_setaffinity(int(thread), cores)
    counts = [math.ceil(method.seconds / process.seconds(2)) for process in processes]
    times: list[list[float]] = [[] for _ in processes]
    for number in range(method.rounds):
        for index in sorted(range(len(processes)), reverse=number % 2 == 1):
            times[index].append(processes[index].seconds(counts[index]))
    stock, ours = ([each for row in times[first::2] for each in row] for first in (0, 1))
    for process in processes:
        process.process.communicate()
    return {
        "name": name,
        "seconds": statistics.median(ours),
        "baseline_seconds": statistics.median(stock),
        "error": error,
        "taken_share": taken_share(Path(str(processes[1].log))),
    }


def cublas_calls(scratch: Path) -> list[dict[str, Any]]:
    program = scratch / "host_cost"
    subprocess.run(["nvcc", "-O2", HOST_COST, "-lcublas", "-lcublasLt", "-o", program], check=True)
    rows = []
    for case in subprocess.check_output([program], text=True).splitlines():
        log = scratch / "calls.csv"
        printed = subprocess.check_output(["ladder-run", f"--log={log}", program, case])
        rows.append({"name": case, "is_taken": taken_share(log) > 0, **json.loads(printed)})
    return rows


def python_call() -> dict[str, Any]:
    """On a product so small that the card keeps up."""
    import torch

    import gemm_ladder

    def seconds(multiply: Callable[[Any, Any], Any]) -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(200):
            multiply(a, b)
        return (time.perf_counter() - start) / 200

    a, b = torch.randint(4, (2, 64, 64), dtype=torch.float32, device="cuda")
    if not torch.equal(gemm_ladder.matmul(a, b), a @ b):
        raise SystemExit("error: gemm_ladder.matmul gives another product")
    rounds = [(seconds(gemm_ladder.matmul), seconds(torch.matmul)) for _ in range(101)]
    ours, stock = (statistics.median(times) for times in zip(*rounds, strict=True))
    return {"name": "gemm_ladder.matmul", "seconds": ours, "baseline_seconds": stock}


def machine() -> dict[str, str]:
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader", "--id=0"]
    gpu, driver = subprocess.check_output(query, text=True).strip().split(", ")
    packages = {"cuBLAS": "nvidia-cublas", "PyTorch": "torch", "Transformers": "transformers"}
    packages |= {"timm": "timm", "CuPy": "cupy-cuda13x", "JAX": "jax"}
    versions = "".join(f", {name} {version(package)}" for name, package in packages.items())
    return {"gpu": gpu, "versions": f"driver {driver}{versions}"}


def measure(names: list[str], file: Path, scratch: Path) -> None:
    here = machine()
    figures: dict[str, Any] = (
        json.loads(file.read_text()) if file.exists() else {**here, "rows": []}
    )
    if any(figures.get(key) != value for key, value in here.items()):
        raise SystemExit(f"error: {file} is not of this card and these versions: {here}")

    def save() -> None:
        partial = file.with_suffix(".partial")
        partial.write_text(json.dumps(figures, indent=1) + "\n")
        partial.replace(file)

    # They all import at once, and then wait without a context on the card.
    started = {
        name: [
            Process(name, log)
            for pair in range(METHODS[name].pairs)
            for log in (None, scratch / f"{name}-{pair}.csv")
        ]
        for name in names
        if name != "host"
    }
    for processes in started.values():
        for process in processes:
            process.receive()
    rows = {row["name"]: row for row in figures["rows"]}
    for name, processes in started.items():
        rows[name] = compare(name, processes)
        print(rows[name], file=sys.stderr)
        figures["rows"] = [rows[each] for each in METHODS if each in rows]
        save()
    if "host" in names:
        figures |= {"cublas_calls": cublas_calls(scratch), "python_call": python_call()}
        save()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Times programs with and without ladder-run.")
    parser.add_argument("file", type=Path, help="the JSON file to make, or to bring up to date")
    parser.add_argument("names", nargs="*", metavar="NAME", help="by default all")
    known = [*METHODS, "host"]
    arguments = parser.parse_args()
    wanted = arguments.names or known
    if unknown := set(wanted) - set(known):
        parser.error(f"there is no program {unknown.pop()!r}; the names are {', '.join(known)}")
    with tempfile.TemporaryDirectory() as folder:
        measure(wanted, arguments.file, Path(folder))
