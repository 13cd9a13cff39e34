"""Times models of Transformers as they come, and converted to precision `split`.

    python converted_models.py [--json]

The weights are random. Before it is timed, each converted model's output is compared with the stock
one's.
"""

import argparse
import copy
import json
import statistics
import time
import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import torch
import transformers
from model_steps import Task, bert, generating, gpt2, inference, llama, training
from torch import Tensor

import gemm_ladder.torch

ROUNDS, ROUND_SECONDS = 27, 0.15
LARGE, SMALL = (16, 512), (8, 128)

# Each with how far its output may be from the stock one's, over its norm.
CASES: dict[str, tuple[Callable[[], Any], Task, float]] = {
    "BERT in f32, a step on 16 x 512 tokens": (bert, partial(training, LARGE, False), 1e-5),
    "BERT in f32, a step on 8 x 128 tokens": (bert, partial(training, SMALL, False), 1e-5),
    "BERT in f32, inference on 8 x 128 tokens": (bert, partial(inference, SMALL), 1e-5),
    "BERT under autocast, a step on 16 x 512 tokens": (bert, partial(training, LARGE, True), 1e-2),
    "BERT under autocast, a step on 8 x 128 tokens": (bert, partial(training, SMALL, True), 1e-2),
    "Llama of 6 layers in bf16, generate 16 tokens": (lambda: llama().bfloat16(), generating, 0),
    "GPT-2 in f32, a step on 8 x 1024 tokens": (gpt2, partial(training, (8, 1024), False), 1e-5),
}


@dataclass
class Figures:
    name: str
    converted_share: float
    stock_ms: float
    converted_ms: float


def milliseconds(step: Callable[[], Tensor], count: int) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(count):
        step()
    torch.cuda.synchronize()
    return 1e3 * (time.perf_counter() - start) / count


def compare(name: str) -> Figures:
    make, task, tolerance = CASES[name]
    torch.manual_seed(0)
    with torch.device("cuda"):
        # With no dropout.
        stock = make().eval()
    with warnings.catch_warnings():
        # The share is among the figures.
        warnings.simplefilter("ignore")
        converted = gemm_ladder.torch.convert(copy.deepcopy(stock), precision="split")
    steps = [task(stock), task(converted)]
    want, got = (step().float() for step in steps)
    if not (got - want).norm() <= tolerance * want.norm():
        raise SystemExit(f"error: {name}: the converted model gives another output")

    count = 1 + int(1e3 * ROUND_SECONDS / max(milliseconds(step, 2) for step in steps))
    # They take turns, so that neither has the cooler card.
    rounds = [[milliseconds(step, count) for step in steps] for _ in range(ROUNDS)]
    stock_ms, converted_ms = (statistics.median(times) for times in zip(*rounds, strict=True))
    return Figures(name, gemm_ladder.torch.converted_share(converted), stock_ms, converted_ms)


def main() -> None:
    parser = argparse.ArgumentParser(description="Times models with and without gemm-ladder.")
    parser.add_argument("--json", action="store_true", help="print every figure, as JSON")
    as_json = parser.parse_args().json
    if not torch.cuda.is_available():
        parser.exit(1, "error: PyTorch finds no GPU\n")
    figures = [compare(name) for name in CASES]
    if as_json:
        rows = [asdict(row) for row in figures]
        versions = f"PyTorch {torch.__version__}, Transformers {transformers.__version__}"
        machine = {"gpu": torch.cuda.get_device_name(), "versions": versions}
        print(json.dumps({**machine, "models": rows}, indent=1))
        return
    for row in figures:
        print(
            f"{row.name}: {row.stock_ms:.1f} ms, and {row.converted_ms:.1f} with"
            f" {row.converted_share:.0%} converted ({row.stock_ms / row.converted_ms:.2f}x)"
        )


if __name__ == "__main__":
    main()
