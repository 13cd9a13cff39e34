"""Multiplies two 16384 x 16384 matrices 25 times, and checks 50 elements of the result on the CPU.

python sgemm.py [SIDE [ieee|split]]
"""

import argparse
import statistics
import sys
import time

import torch

RUNS, SPOTS = 25, 50
# Of the sum of an element's terms' magnitudes.
TOLERANCE = 1e-6


def main() -> None:
    parser = argparse.ArgumentParser(description="Times and checks a product of two squares.")
    parser.add_argument("side", type=int, nargs="?", default=16384)
    parser.add_argument("precision", nargs="?", choices=["ieee", "split"], default="ieee")
    arguments = parser.parse_args()
    n, precision = arguments.side, arguments.precision
    if n < 1:
        parser.error("the side must be at least 1")
    if not torch.cuda.is_available():
        parser.exit(1, "error: PyTorch finds no GPU\n")
    torch.manual_seed(0)
    a, b = torch.empty(2, n, n, device="cuda").uniform_(-1, 1)
    c = torch.empty_like(a)
    torch.cuda.synchronize()

    # The first run also imports the package, loads the kernels and allocates the workspace.
    ends = [time.perf_counter()]
    import gemm_ladder

    for _ in range(RUNS):
        gemm_ladder.matmul(a, b, precision=precision, out=c)
        torch.cuda.synchronize()
        ends.append(time.perf_counter())
    first, *steady = (1e3 * (ends[run + 1] - ends[run]) for run in range(RUNS))
    median = statistics.median(steady)
    print(f"{n} x {n}, precision {precision}\nfirst run: {first:.3f} ms")
    print(f"steady: {median:.3f} ms, {2e-9 * n**3 / median:.1f} TFLOP/s")

    i, j = torch.randint(n, (2, SPOTS))
    terms = a[i].cpu().double() * b.T[j].cpu()
    right = int(((c[i, j].cpu() - terms.sum(1)).abs() <= TOLERANCE * terms.abs().sum(1)).sum())
    print(f"spot check: {right} of {SPOTS} elements are right")
    sys.exit(0 if right == SPOTS else 1)


if __name__ == "__main__":
    main()
