"""Times a product of f32 under the default budget for its workspace, and under smaller ones.

    python budgets.py [--json] [MIB ...]

Every element of each result is compared with an f64 product first. It needs 16 GB on the GPU.
"""

import argparse
import json
import statistics
from typing import Any

import torch
from torch import Tensor

import gemm_ladder

SIDE, ROUNDS, ROUND_MS = 16384, 3, 1000
# Of the norms of a row of A and a column of B, as in the project's checker.
TOLERANCE = 32 * 2.0**-24


def milliseconds(a: Tensor, b: Tensor, out: Tensor, precision: Any, count: int) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    gemm_ladder.matmul(a, b, precision=precision, out=out)
    start.record()
    for _ in range(count):
        gemm_ladder.matmul(a, b, precision=precision, out=out)
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / count


def measure(budgets: list[int | None]) -> list[dict[str, Any]]:
    torch.manual_seed(0)
    a, b, out = torch.empty(3, SIDE, SIDE, device="cuda").uniform_(-1, 1)
    want, bound = a.double() @ b.double(), TOLERANCE * a.norm(dim=1)[:, None] * b.norm(dim=0)
    rows = []
    for precision in ("ieee", "split"):
        counts = {}
        for budget in budgets:
            gemm_ladder.set_workspace_budget(budget)
            first = milliseconds(a, b, out.fill_(torch.nan), precision, 1)
            counts[budget] = 1 + int(ROUND_MS / first)
            if not ((out - want).abs_() <= bound).all():
                raise SystemExit(
                    f"error: a wrong product at {precision}, with a budget of {budget}"
                )
        # They take turns, so that none has the cooler card.
        times: dict[int | None, list[float]] = {budget: [] for budget in budgets}
        for budget in budgets * ROUNDS:
            gemm_ladder.set_workspace_budget(budget)
            times[budget].append(milliseconds(a, b, out, precision, counts[budget]))
        rows += [
            {
                "side": SIDE,
                "precision": precision,
                "budget": budget,
                "ms": statistics.median(rounds),
            }
            for budget, rounds in times.items()
        ]
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description="Times a product under several budgets.")
    parser.add_argument("mib", nargs="*", type=int, default=[1024, 256, 0], help="budgets, in MiB")
    parser.add_argument("--json", action="store_true", help="print every figure, as JSON")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        parser.exit(1, "error: PyTorch finds no GPU\n")
    rows = measure([None, *(mib << 20 for mib in arguments.mib)])
    if arguments.json:
        machine = {"gpu": torch.cuda.get_device_name(), "versions": f"PyTorch {torch.__version__}"}
        print(json.dumps({**machine, "budgets": rows}, indent=1))
        return
    for row in rows:
        budget = "the default" if row["budget"] is None else f"{row['budget'] >> 20} MiB"
        print(f"{row['precision']}, {budget}: {row['ms']:.2f} ms")


if __name__ == "__main__":
    main()
