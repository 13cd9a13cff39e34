"""The gradients of the operators. Importing this registers them."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ._operator import FUSED_MATMUL, LIBRARY, MATMUL, are_bare, bare_matmul

# What PyTorch calls each form.
_GELUS = {"gelu": "none", "gelu_tanh": "tanh"}


def _form(x: Tensor) -> tuple[torch.Size, bool]:
    """Its shape, and whether it is column-major."""
    strides = x.stride()
    return x.shape, strides[-2] == 1 and strides[-1] != 1


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    """It saves a and b in the order of PyTorch's like operator.

    That is `addmm` if the bias is a vector, and else `mm`. `checkpoint` pairs saved tensors by
    their order, and a linear layer may take our operator at first and PyTorch's when it is computed
    again.
    """
    a, b, precision, rung, *epilogue = inputs
    bias, ctx.activation = epilogue or (None, None)
    ctx.settings, ctx.bias_shape = (precision, rung), None if bias is None else bias.shape
    ctx.order = 1 if bias is not None and bias.dim() == 1 else -1
    ctx.forms = _form(a), _form(b)
    if ctx.activation in _GELUS:
        # Its slope depends on the sums, which were never stored. They are computed again.
        factors, rest = (a, b), [bias]
    else:
        # Each is needed for the other's gradient alone.
        factors = (a if b.requires_grad else None, b if a.requires_grad else None)
        rest = [output] if ctx.activation == "relu" else []
    ctx.save_for_backward(*factors[:: ctx.order], *rest)


def _stacks(x: Any) -> bool:
    """Whether a batch can be taken as one tall matrix. Some shards of a DTensor forbid that."""
    cuts = [place.dim for place in getattr(x, "placements", ()) if place.is_shard()]
    return all(
        dim == x.ndim - 1 or (dim == 0 and x.shape[0] % x.device_mesh.size() == 0) for dim in cuts
    )


def _folded(x: Tensor, y: Tensor, shape: torch.Size) -> tuple[Tensor, Tensor]:
    """Factors whose product is `x @ y` summed to `shape`: what would be summed is part of their k.

    That copies each at most once, where the unsummed product can be far larger than both.
    """
    rank = max(x.dim(), y.dim())
    wanted = (1,) * (rank - len(shape)) + tuple(shape)
    summed = [i for i in range(rank - 2) if wanted[i] == 1]
    kept = [i for i in range(rank - 2) if i not in summed]
    is_sharded = hasattr(x, "placements")
    if not summed or (is_sharded and (kept or not (_stacks(x.mT) and _stacks(y)))):
        return x, y

    def stacked(factor: Tensor) -> Tensor:
        if factor.dim() < rank:
            factor = factor[(None,) * (rank - factor.dim())]
        k = math.prod(factor.shape[i] for i in (*summed, -2))
        sizes = [factor.shape[i] for i in kept]
        return factor.permute(*kept, *summed, rank - 2, rank - 1).reshape(
            *sizes, k, factor.shape[-1]
        )

    return stacked(x.mT).mT, stacked(y)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    """For each argument of `matmul` or `fused_matmul`."""
    is_batch, needs, saved = grad.dim() > 2, ctx.needs_input_grad, ctx.saved_tensors
    (a, b), (of_a, of_b) = saved[:2][:: ctx.order], ctx.forms
    if grad.layout != torch.strided:
        grad = grad.to_dense()
    is_bare = not torch.is_grad_enabled() and are_bare(grad, *saved)

    def times(x: Tensor, y: Tensor, bias: Tensor | None = None) -> Any:
        # The operators have no forward mode, which may have begun since the product was made.
        if forward_ad._current_level >= 0:
            return x @ y if bias is None else x @ y + bias
        if is_bare:
            return bare_matmul(x, y, *ctx.settings, bias)
        if bias is None:
            return MATMUL(x, y, *ctx.settings)
        return FUSED_MATMUL(x, y, *ctx.settings, bias, None)

    def gradient(x: Tensor, y: Tensor, shape: torch.Size, is_column_major: bool) -> Tensor:
        if is_batch:
            x, y = _folded(x, y, shape)
        # In the layout of its tensor, or else autograd transposes it.
        product: Tensor = times(y.mT, x.mT).mT if is_column_major else times(x, y)
        if not is_batch:
            return product
        is_summed = math.prod(product.shape) == math.prod(shape)
        return product.reshape(shape) if is_summed else product.sum_to_size(shape)

    if ctx.activation == "relu":
        grad = torch.ops.aten.threshold_backward(grad, saved[2], 0)
    elif ctx.activation in _GELUS:
        sums = times(a, b, saved[2])
        grad = torch.ops.aten.gelu_backward(grad, sums, approximate=_GELUS[ctx.activation])
    grad_a = gradient(grad, b.mH, *of_a) if needs[0] else None
    grad_b = gradient(a.mH, grad, *of_b) if needs[1] else None
    if len(needs) == 4:
        return grad_a, grad_b, None, None
    return grad_a, grad_b, None, None, grad.sum_to_size(ctx.bias_shape) if needs[4] else None, None


class GemmLadderMatmul(torch.autograd.Function):
    """Either operator, for tensors that `are_bare`. A profile shows it by this name."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        output = bare_matmul(*inputs)
        _remember(ctx, inputs, output)
        return output

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        return _backward(ctx, *grads)


for _each in (MATMUL, FUSED_MATMUL):
    torch.library.register_autograd(_each, _backward, setup_context=_remember, lib=LIBRARY)
