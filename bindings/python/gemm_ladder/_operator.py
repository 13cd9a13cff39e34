"""Products of PyTorch's tensors, as the operators `gemm_ladder::matmul` and `matmul_out`.

They are registered through `Library`: `custom_op` imports the compiler on its first call, which
takes a second.
"""

import math
import sys
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad

from ._framework import Framework
from ._shapes import product_shape

PLAIN = (Tensor, nn.Parameter)


class _Torch(Framework[Tensor]):
    no_room = torch.OutOfMemoryError

    def capsule(self, x: Tensor) -> object:
        return torch.to_dlpack(x)  # type: ignore[attr-defined]

    def dense(self, x: Tensor) -> Tensor:
        return x.contiguous()

    def strides(self, x: Tensor) -> tuple[int, ...]:
        return x.stride()

    def scratch(self, beside: Tensor, size: int) -> Tensor:
        return beside.new_empty(size, dtype=torch.uint8)

    def stream(self, x: Tensor) -> int:
        # `torch.cuda.current_stream` makes an object, which takes as long as a launch.
        return torch._C._cuda_getCurrentRawStream(x.get_device()) if x.is_cuda else 0


def _multiply(a: Tensor, b: Tensor, out: Tensor, precision: str | None, rung: str | None) -> None:
    # By now PyTorch has dropped any tangents, and would take the result's for zero.
    if forward_ad._current_level >= 0:
        raise NotImplementedError("gemm_ladder.matmul has no forward-mode derivative")
    _Torch().multiply(a, b, out, precision, rung)


def _empty(a: Tensor, b: Tensor, precision: str | None, rung: str | None) -> Tensor:
    return a.new_empty(product_shape(a.shape, b.shape))


def _matmul(a: Tensor, b: Tensor, precision: str | None, rung: str | None) -> Tensor:
    out = _empty(a, b, precision, rung)
    _multiply(a, b, out, precision, rung)
    return out


def _matmul_out(a: Tensor, b: Tensor, out: Tensor, precision: str | None, rung: str | None) -> None:
    _multiply(a, b, out, precision, rung)
    torch.autograd.graph.increment_version(out)


def _matmul_out_negated(a: Tensor, b: Tensor, out: Tensor, *settings: str | None) -> None:
    """For tensors whose negation is pending. PyTorch's own fallback cannot write to one."""
    plain = torch.empty_like(out) if out.is_neg() else out
    MATMUL_OUT(a.resolve_neg(), b.resolve_neg(), plain, *settings)
    if plain is not out:
        out.copy_(plain)


def _addmm(a: Tensor, b: Tensor, bias: Tensor, precision: str | None) -> Tensor:
    return _matmul(a, b, precision, None).add_(bias)


def _remember(ctx: Any, a: Tensor, b: Tensor, *settings: str | None, order: int) -> None:
    """`order` is 1 to save a before b, and -1 for the reverse.

    It is that of PyTorch's like operator. `checkpoint` pairs saved tensors by their order, and a
    linear layer may take one operator at first and the other when it is computed again.
    """
    ctx.settings, ctx.order = settings, order
    ctx.forms = [(x.shape, x.stride(-2) == 1 and x.stride(-1) != 1) for x in (a, b)]
    # Each is needed for the other's gradient alone.
    saved = (a if b.requires_grad else None, b if a.requires_grad else None)
    ctx.save_for_backward(*saved[::order])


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


def _are_bare(*tensors: Tensor | None) -> bool:
    """Whether the dispatcher has nothing to do for them but autograd, so a call may pass it by.

    The way through it takes the host about as long as all the rest of a call.
    """
    if torch.compiler.is_dynamo_compiling() or torch._C._is_any_autocast_enabled():
        return False
    for tensor in tensors:
        # PyTorch's test also finds modes, transforms, and sparse and meta tensors.
        if tensor is not None and (
            type(tensor) not in PLAIN
            or torch._C._dispatch_isTensorSubclassLike(tensor)
            or tensor.is_neg()
            or tensor._is_zerotensor()
        ):
            return False
    return True


def _gradients(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
    """Of a and of b."""
    is_batch = grad.dim() > 2
    (a, b), (of_a, of_b) = ctx.saved_tensors[:: ctx.order], ctx.forms
    if grad.layout != torch.strided:
        grad = grad.to_dense()
    matmul = MATMUL if torch.is_grad_enabled() or not _are_bare(grad, a, b) else _matmul

    def times(x: Tensor, y: Tensor) -> Tensor:
        # The operator has no forward mode, which may have begun since the product was made.
        return x @ y if forward_ad._current_level >= 0 else matmul(x, y, *ctx.settings)

    def gradient(x: Tensor, y: Tensor, shape: torch.Size, is_column_major: bool) -> Tensor:
        if is_batch:
            x, y = _folded(x, y, shape)
        # In the layout of its tensor, or else autograd transposes it.
        product = times(y.mT, x.mT).mT if is_column_major else times(x, y)
        if not is_batch:
            return product
        is_summed = math.prod(product.shape) == math.prod(shape)
        return product.reshape(shape) if is_summed else product.sum_to_size(shape)

    grad_a = None if b is None else gradient(grad, b.mT, *of_a)
    grad_b = None if a is None else gradient(a.mT, grad, *of_b)
    return grad_a, grad_b


def _matmul_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return *_gradients(ctx, grad), None, None


def _addmm_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return *_gradients(ctx, grad), grad.sum(0) if ctx.needs_input_grad[2] else None, None


class GemmLadderLinear(torch.autograd.Function):
    """The operator `_addmm`, or with no bias `matmul`, for tensors that `_are_bare`.

    A profile shows it by this name.
    """

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, bias: Tensor | None, precision: str) -> Tensor:
        _remember(ctx, a, b, precision, None, order=-1 if bias is None else 1)
        return _matmul(a, b, precision, None) if bias is None else _addmm(a, b, bias, precision)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        return _addmm_backward(ctx, *grads)


def _autocast(kind: str, a: Tensor, b: Tensor, *settings: str | None) -> Any:
    lower = torch.get_autocast_dtype(kind)
    a, b = (
        x.to(lower) if x.is_floating_point() and x.dtype != torch.float64 else x for x in (a, b)
    )
    with torch.autocast(kind, enabled=False):
        return MATMUL(a, b, *settings)


def _vmap(_: object, dims: tuple[int | None, ...], *arguments: Any) -> tuple[Tensor, int]:
    """The mapped dimension becomes the first of the batch."""
    a, b, *settings = arguments
    a, b = (
        x[None] if dim is None else x.movedim(dim, 0) for x, dim in zip((a, b), dims, strict=False)
    )
    a, b = (x[(slice(None), *[None] * (max(a.ndim, b.ndim) - x.ndim))] for x in (a, b))
    return MATMUL(a, b, *settings), 0


_LIBRARY = torch.library.Library("gemm_ladder", "DEF")
for _schema in (
    "matmul(Tensor a, Tensor b, str? precision, str? rung) -> Tensor",
    "matmul_out(Tensor a, Tensor b, Tensor(a!) out, str? precision, str? rung) -> ()",
    "_addmm(Tensor a, Tensor b, Tensor bias, str? precision) -> Tensor",
):
    _LIBRARY.define(_schema, tags=[torch.Tag.pt2_compliant_tag])
_LIBRARY.impl("matmul", _matmul, "CompositeExplicitAutograd")
_LIBRARY.impl("matmul", _empty, "Meta")
_LIBRARY.impl("matmul_out", _matmul_out, "CompositeExplicitAutograd")
_LIBRARY.impl("matmul_out", lambda *_: None, "Meta")
_LIBRARY.impl("_addmm", _addmm, "CompositeExplicitAutograd")
_LIBRARY.impl("_addmm", lambda a, b, *_: _empty(a, b, None, None), "Meta")
_LIBRARY.impl("matmul_out", _matmul_out_negated, "Negative")
_LIBRARY.impl("matmul", partial(_autocast, "cuda"), "AutocastCUDA")
_LIBRARY.impl("matmul", partial(_autocast, "cpu"), "AutocastCPU")
MATMUL = torch.ops.gemm_ladder.matmul.default
MATMUL_OUT = torch.ops.gemm_ladder.matmul_out.default
ADDMM = torch.ops.gemm_ladder._addmm.default
torch.library.register_autograd(
    MATMUL,
    _matmul_backward,
    setup_context=lambda ctx, inputs, output: _remember(ctx, *inputs, order=-1),
    lib=_LIBRARY,
)
torch.library.register_autograd(
    ADDMM,
    _addmm_backward,
    setup_context=lambda ctx, inputs, output: _remember(ctx, *inputs[:2], inputs[3], None, order=1),
    lib=_LIBRARY,
)
torch.library.register_vmap(MATMUL, _vmap, lib=_LIBRARY)


def _register_sharding() -> None:
    # That takes a second to import, and whoever has a DTensor has done so.
    if "torch.distributed.tensor" in sys.modules:
        from . import _sharding  # noqa: F401


_register_sharding()


def multiply(
    a: Tensor, b: Tensor, out: Tensor | None, precision: str | None, rung: str | None
) -> Tensor:
    """Of matrices or batches. It makes the output if `out` is None."""
    if out is None:
        _register_sharding()
        product: Tensor = MATMUL(a, b, precision, rung)
        return product
    if torch.is_grad_enabled() and any(x.requires_grad for x in (a, b, out)):
        raise ValueError("a product with `out` has no gradient, but a tensor requires one")
    MATMUL_OUT(a, b, out, precision, rung)
    return out


def linear(x: Tensor, weight: Tensor, bias: Tensor | None, precision: str) -> Tensor:
    """It takes the steps that `functional.linear` does, and so saves the same tensors."""
    rows, is_fused = x.flatten(0, -2), bias is not None and (x.dim() == 2 or x.is_contiguous())
    if _are_bare(x, weight, bias):
        product: Tensor = GemmLadderLinear.apply(  # type: ignore[no-untyped-call]
            rows, weight.T, bias if is_fused else None, precision
        )
    elif is_fused:
        product = ADDMM(rows, weight.T, bias, precision)
    else:
        product = MATMUL(rows, weight.T, precision, None)
    if x.dim() > 2:
        product = product.view(*x.shape[:-1], weight.shape[0])
    return product if is_fused or bias is None else product + bias


def check(a: Any, b: Any, out: Any) -> None:
    """For what the dispatcher would pass over in silence, or refuse in riddles."""
    for name, x in (("a", a), ("b", b), ("out", a if out is None else out)):
        if x.device != a.device:
            raise ValueError(f"{name} is on {x.device}, but a is on {a.device}")
        if x.is_nested or x.layout != torch.strided:
            raise TypeError(f"{name} must be dense, not {'nested' if x.is_nested else x.layout}")
