"""Products of PyTorch's tensors, as the operators `gemm_ladder::matmul` and `matmul_out`.

They are registered through `Library`: `custom_op` imports the compiler on its first call, which
takes a second.
"""

import math
import sys
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ._framework import Framework
from ._shapes import product_shape


class _Torch(Framework[Tensor]):
    def capsule(self, x: Tensor) -> object:
        return torch.to_dlpack(x)  # type: ignore[attr-defined]

    def dense(self, x: Tensor) -> Tensor:
        return x.contiguous()

    def scratch(self, beside: Tensor, size: int) -> Tensor:
        return beside.new_empty(size, dtype=torch.uint8)

    def stream(self, x: Tensor) -> int:
        return int(torch.cuda.current_stream(x.device).cuda_stream) if x.is_cuda else 0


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


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    a, b, *ctx.settings = inputs
    ctx.forms = [(own.shape, own.stride(-2) == 1 and own.stride(-1) != 1) for own in (a, b)]
    # Each is needed for the other's gradient alone.
    ctx.save_for_backward(a if b.requires_grad else None, b if a.requires_grad else None)


def _stacks(x: Any) -> bool:
    """Whether a batch can be taken as one tall matrix. Some shards of a DTensor forbid that."""
    cuts = [own.dim for own in getattr(x, "placements", ()) if own.is_shard()]
    return all(
        dim == x.ndim - 1 or (dim == 0 and x.shape[0] % x.device_mesh.size() == 0) for dim in cuts
    )


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    def gradient(x: Tensor, y: Tensor, shape: torch.Size, is_column_major: bool) -> Tensor:
        if len(shape) == 2 and x.dim() > 2 and _stacks(x.mT) and _stacks(y):
            # The sum over the batch is then part of one longer product.
            k = math.prod(y.shape[:-1])
            x, y = x.mT.reshape(k, shape[0]).mT, y.reshape(k, shape[1])
        # In the layout of its tensor, or else autograd transposes it.
        product: Tensor = (
            MATMUL(y.mT, x.mT, *ctx.settings).mT if is_column_major else MATMUL(x, y, *ctx.settings)
        )
        return product.sum_to_size(shape)

    (a, b), (of_a, of_b) = ctx.saved_tensors, ctx.forms
    grad_a = None if b is None else gradient(grad, b.mT, *of_a)
    grad_b = None if a is None else gradient(a.mT, grad, *of_b)
    return grad_a, grad_b, None, None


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
):
    _LIBRARY.define(_schema, tags=[torch.Tag.pt2_compliant_tag])
_LIBRARY.impl("matmul", _matmul, "CompositeExplicitAutograd")
_LIBRARY.impl("matmul", _empty, "Meta")
_LIBRARY.impl("matmul_out", _matmul_out, "CompositeExplicitAutograd")
_LIBRARY.impl("matmul_out", lambda *_: None, "Meta")
_LIBRARY.impl("matmul", partial(_autocast, "cuda"), "AutocastCUDA")
_LIBRARY.impl("matmul", partial(_autocast, "cpu"), "AutocastCPU")
MATMUL = torch.ops.gemm_ladder.matmul.default
torch.library.register_autograd(MATMUL, _backward, setup_context=_remember, lib=_LIBRARY)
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
    if torch.is_grad_enabled() and any(own.requires_grad for own in (a, b, out)):
        raise ValueError("a product with `out` has no gradient, but a tensor requires one")
    torch.ops.gemm_ladder.matmul_out.default(a, b, out, precision, rung)
    return out


def check(a: Any, b: Any, out: Any) -> None:
    """For what the dispatcher would pass over in silence, or refuse in riddles."""
    for name, x in (("a", a), ("b", b), ("out", a if out is None else out)):
        if x.device != a.device:
            raise ValueError(f"{name} is on {x.device}, but a is on {a.device}")
        if x.is_nested or x.layout != torch.strided:
            raise TypeError(f"{name} must be dense, not {'nested' if x.is_nested else x.layout}")
