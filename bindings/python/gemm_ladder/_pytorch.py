"""Products of PyTorch's tensors: which operator a call takes. Importing this registers them all."""

import sys
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from ._autograd import GemmLadderMatmul
from ._operator import (
    FUSED_MATMUL,
    MATMUL,
    MATMUL_OUT,
    are_bare,
    autocast_dtype,
    bare_matmul,
    bare_matmul_out,
    is_recorded,
)

__all__ = ["KIND", "are_simple", "bare_matmul", "check", "linear", "multiply"]

KIND = Tensor


# `torch.compile` then calls it as it is, and does not trace `sys.modules`.
@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _register_sharding() -> None:
    # That takes a second to import, and whoever has a DTensor has done so.
    if "torch.distributed.tensor" in sys.modules:
        from . import _sharding  # noqa: F401


_register_sharding()


def are_simple(a: Any, b: Any) -> bool:
    """Whether their product is `bare_matmul` and no more, as that of most calls is."""
    return (
        b is not None
        and are_bare(a, b)
        and not (is_recorded() or a.is_nested or b.is_nested or a.is_mkldnn or b.is_mkldnn)
        and a.ndim > 1
        and b.ndim > 1
        and a.device == b.device
        and not ((a.requires_grad or b.requires_grad) and torch.is_grad_enabled())
    )


def multiply(a: Tensor, b: Tensor, out: Tensor | None, *options: Any) -> Tensor:
    """Of matrices or batches. It makes the output if `out` is None.

    The options are the precision and the rung, and for a fused product the bias and the activation.
    """
    bias = options[2] if len(options) > 2 else None
    has_gradient = torch.is_grad_enabled() and (
        a.requires_grad
        or b.requires_grad
        or (out is not None and out.requires_grad)
        or (bias is not None and bias.requires_grad)
    )
    is_direct = are_bare(a, b, out, bias) and not is_recorded()
    if out is not None:
        if has_gradient:
            raise ValueError("a product with `out` has no gradient, but a tensor requires one")
        if not is_direct and a.is_complex() and out.dtype == a.dtype and is_compiling():
            # The compiler cannot have a custom operator write to a complex tensor.
            return out.copy_(multiply(a, b, None, *options))
        (bare_matmul_out if is_direct else MATMUL_OUT)(a, b, out, *options)
        return out
    if is_direct:
        call: Any = GemmLadderMatmul.apply if has_gradient else bare_matmul
    else:
        _register_sharding()
        call = MATMUL if len(options) == 2 else FUSED_MATMUL
    product: Tensor = call(a, b, *options)
    return product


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
        product: Tensor = GemmLadderMatmul.apply(  # type: ignore[no-untyped-call]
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
