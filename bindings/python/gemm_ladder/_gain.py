"""Decides whether a linear layer's call goes to gemm-ladder, or down PyTorch's own path."""

import functools
import sys

import torch
from torch import Tensor
from torch._C import (
    _are_functorch_transforms_active,
    _is_tracing,
    _len_torch_dispatch_stack,
)
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling
from torch.utils._device import DeviceContext

from . import _native
from ._operator import PLAIN, _Torch, autocast_dtype

# A call through the operator keeps the host busy for up to this long. Where PyTorch's product takes
# less, the card would wait for the host.
HOST_SECONDS = 150e-6
# The slowest H100 gets through so many in that time, and older cards have little to gain. It spares
# a small call all the other tests.
LEAST_MULTIPLY_ADDS = 3 * 10**9

# What cuBLAS reaches of the card's peak, at best: in float32, and in 16 bits if a matrix's rows
# do not start on 16 bytes. On other products gemm-ladder has little to win.
OF_PEAK_IN_FLOAT32 = 0.8
OF_PEAK_IF_RAGGED = 0.35
# The cost model is good to a few percent.
MARGIN = 0.95

NEVER = sys.maxsize
_HALVES = (torch.float16, torch.bfloat16)


def is_expected(x: Tensor, weight: Tensor, bias: Tensor | None, precision: str) -> bool:
    """Whether the operator would give what `functional.linear` does, and sooner.

    A model that waits for the host pays for each test that a refused call goes through. So those
    that refuse most calls come first.
    """
    is_eager = not is_dynamo_compiling()
    if type(x) not in PLAIN or type(weight) not in PLAIN or (is_eager and _is_tracing()):
        return False
    shape = weight.shape
    if len(shape) != 2 or (is_eager and x.numel() * shape[0] < LEAST_MULTIPLY_ADDS):
        return False
    # Both sizes are fixed, whatever the compiler makes of those of x.
    n, k = int(shape[0]), int(shape[1])
    dtype = autocast_dtype(weight)
    if not _may_gain(dtype, n, k):
        return False
    # Under these, `least_rows` could not make a real tensor.
    if _are_functorch_transforms_active() or (is_eager and _len_torch_dispatch_stack() > 0):
        return False
    rows = _constant_least_rows(weight.device, dtype, n, k, precision)
    if rows == NEVER or not _holds(x.numel() >= rows * k):
        return False
    return not _is_transformed() and _fits(x, weight, bias, dtype)


def _is_transformed() -> bool:
    """By what knows PyTorch's operators, and not ours. A default device does no harm."""
    modes = torch.overrides._get_current_function_mode_stack()
    return forward_ad._current_level >= 0 or not all(
        isinstance(mode, DeviceContext) for mode in modes
    )


def _fits(x: Tensor, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> bool:
    """Whether they are dense, unnamed, on one device, of this type, and of the right shapes."""
    device = weight.device
    for tensor in (x, weight) if bias is None else (x, weight, bias):
        if type(tensor) not in PLAIN or tensor.is_nested or tensor.layout != torch.strided:
            return False
        if tensor.device != device or autocast_dtype(tensor) != dtype:
            return False
        # The compiler takes no named dimensions.
        if not is_dynamo_compiling() and any(tensor.names):
            return False
    n, k = weight.shape
    return x.dim() >= 2 and x.shape[-1] == k and (bias is None or bias.shape == (n,))


def _may_gain(dtype: torch.dtype, n: int, k: int) -> bool:
    if dtype in _HALVES:
        return n % 8 != 0 or k % 8 != 0
    return dtype is torch.float32


def _holds(condition: bool) -> bool:
    """Under the compiler a size may depend on data, and then nothing is known of it."""
    if not is_dynamo_compiling():
        return condition
    return torch.fx.experimental.symbolic_shapes.guard_or_false(condition)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _constant_least_rows(
    device: torch.device, dtype: torch.dtype, n: int, k: int, precision: str
) -> int:
    # Asked here, outside the traced code, in which PyTorch 2.11 always says that it is exporting.
    if torch.compiler.is_exporting():
        return NEVER
    # With TF32 allowed, cuBLAS is as fast as any precision here.
    if dtype == torch.float32 and torch.backends.cuda.matmul.fp32_precision == "tf32":
        return NEVER
    return least_rows(device, dtype, n, k, precision, _native.get_budget())


@functools.cache
def least_rows(
    device: torch.device,
    dtype: torch.dtype,
    n: int,
    k: int,
    precision: str,
    budget: int | None,
) -> int:
    """From which the cost model expects a gain, for a weight of n x k that `_may_gain`."""
    if device.type != "cuda" or 0 in (n, k):
        return NEVER
    of_peak = OF_PEAK_IF_RAGGED if dtype in _HALVES else OF_PEAK_IN_FLOAT32
    with torch._C.DisableTorchFunction():
        empty = torch.empty(0, 0, dtype=dtype, device=device)
    like = _native.View("weight", _Torch().capsule(empty))

    def gains(rows: int) -> bool:
        ours, at_peak = _native.expected_seconds(like, (rows, n, k), precision, budget)
        stock = at_peak / of_peak
        return stock >= HOST_SECONDS and ours <= MARGIN * stock

    least = NEVER
    for rows in (size << shift for shift in range(14, 2, -1) for size in (7, 6, 5, 4)):
        if not gains(rows):
            break
        least = rows
    return least
