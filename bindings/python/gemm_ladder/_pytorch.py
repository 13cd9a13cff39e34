"""Products of PyTorch's tensors: which operator a call takes. Importing this registers them all."""

import sys
from typing import Any

import torch
from torch import Tensor

from ._autograd import GemmLadderLinear
from ._operator import FUSED_MATMUL, MATMUL, MATMUL_OUT, are_bare, autocast_dtype

KIND = Tensor


# `torch.compile` then calls it as it is, and does not trace `sys.modules`.
@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _register_sharding() -> None:
    # That takes a second to import, and whoever has a DTensor has done so.
    if "torch.distributed.tensor" in sys.modules:
        from . import _sharding  # noqa: F401


_register_sharding()


def multiply(a: Tensor, b: Tensor, out: Tensor | None, *options: Any) -> Tensor:
    """Of matrices or batches. It makes the output if `out` is None.

    The options are the precision and the rung, and for a fused product the bias and the activation.
    """
    if out is None:
        _register_sharding()
        product: Tensor = (MATMUL if len(options) == 2 else FUSED_MATMUL)(a, b, *options)
        return product
    bias = options[2] if len(options) > 2 else None
    if torch.is_grad_enabled() and (
        a.requires_grad
        or b.requires_grad
        or out.requires_grad
        or (bias is not None and bias.requires_grad)
    ):
        raise ValueError("a product with `out` has no gradient, but a tensor requires one")
    MATMUL_OUT(a, b, out, *options)
    return out


def linear(x: Tensor, weight: Tensor, bias: Tensor | None, precision: str) -> Tensor:
    """It saves the tensors that `functional.linear` does, in the same order."""
    is_bare, is_batch = are_bare(x, weight, bias), x.dim() > 2
    if not is_bare:
        # That comes first, since a cast may make it contiguous.
        x = x.to(autocast_dtype(x))
    if bias is not None and is_batch and not x.is_contiguous():
        # PyTorch then takes `mm`, and not `addmm`.
        bias = bias[None]
    arguments = (x.flatten(0, -2) if is_batch else x, weight.T, precision, None)
    if is_bare:
        product: Tensor = GemmLadderLinear.apply(  # type: ignore[no-untyped-call]
            *arguments, bias, None
        )
    else:
        product = MATMUL(*arguments) if bias is None else FUSED_MATMUL(*arguments, bias, None)
    return product.view(*x.shape[:-1], weight.shape[0]) if is_batch else product


def check(a: Any, b: Any, out: Any, bias: Any) -> None:
    """For what the dispatcher would pass over in silence, or refuse in riddles."""
    device = a.device
    for name, x in (("a", a), ("b", b), ("out", out), ("bias", bias)):
        if x is None:
            continue
        if x is not a and x.device != device:
            raise ValueError(f"{name} is on {x.device}, but a is on {device}")
        if x.is_nested or x.layout != torch.strided:
            raise TypeError(f"{name} must be dense, not {'nested' if x.is_nested else x.layout}")
