"""The operators `gemm_ladder::matmul`, `fused_matmul` and `matmul_out`, but for their gradients.

They are registered through `Library`: `custom_op` imports the compiler on its first call, which
takes a second.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch._C import _is_any_autocast_enabled, _is_tracing, _len_torch_function_stack
from torch.autograd import forward_ad

from ._framework import Framework
from ._shapes import product_shape

PLAIN = (Tensor, nn.Parameter)


class _Torch(Framework[Tensor]):
    no_room = torch.OutOfMemoryError

    capsule = staticmethod(torch.to_dlpack)  # type: ignore[attr-defined, assignment]

    def is_conjugated(self, x: Tensor) -> bool:
        return x.is_conj()

    def address(self, x: Tensor) -> int:
        return x.data_ptr()

    def dense(self, x: Tensor) -> Tensor:
        return x.contiguous()

    def broadcast(self, x: Tensor, shape: tuple[int, ...]) -> Tensor:
        return x.expand(shape)

    def strides(self, x: Tensor) -> tuple[int, ...]:
        return x.stride()

    def scratch(self, beside: Tensor, size: int) -> Tensor:
        return beside.new_empty(size, dtype=torch.uint8)

    def stream(self, x: Tensor) -> int:
        # `torch.cuda.current_stream` makes an object, which takes as long as a launch.
        return torch._C._cuda_getCurrentRawStream(x.get_device()) if x.is_cuda else 0


_TORCH = _Torch()


def _multiply(a: Tensor, b: Tensor, out: Tensor, *options: Any) -> None:
    """The options are the precision and the rung, and may go on to the bias and the activation."""
    # By now PyTorch has dropped any tangents, and would take the result's for zero.
    if forward_ad._current_level >= 0:
        raise NotImplementedError("gemm_ladder.matmul has no forward-mode derivative")
    _TORCH.multiply(a, b, out, *options)


def _empty(a: Tensor, b: Tensor, *_: Any) -> Tensor:
    # PyTorch reads the sides sooner apart than as a tuple.
    return a.new_empty(*product_shape(a.shape, b.shape))


def bare_matmul(a: Tensor, b: Tensor, *options: Any) -> Tensor:
    """What `matmul` and `fused_matmul` come to, past the dispatcher."""
    out = _empty(a, b)
    _multiply(a, b, out, *options)
    return out


def bare_matmul_out(a: Tensor, b: Tensor, out: Tensor, *options: Any) -> None:
    _multiply(a, b, out, *options)
    torch.autograd.graph.increment_version(out)


def _with_tensors(change: Callable[[Tensor], Tensor], arguments: tuple[Any, ...]) -> list[Any]:
    return [change(x) if isinstance(x, Tensor) else x for x in arguments]


def _has_memory(x: Tensor) -> bool:
    return type(x) in PLAIN and not torch._C._dispatch_isTensorSubclassLike(x)


def _converted(convert: Callable[[Tensor], Tensor], a: Tensor, b: Tensor, *rest: Any) -> list[Any]:
    """The arguments, converted. A matrix and its transpose stay one, if their memory shows."""
    x, y, *others = _with_tensors(convert, (a, b, *rest))
    if (
        x is not a
        and y is not b
        and _has_memory(a)
        and _has_memory(b)
        and a.data_ptr() == b.data_ptr()
        and min(a.ndim, b.ndim) > 1
        and a.is_neg() == b.is_neg()
        and a.mT.shape == b.shape
        and _TORCH.is_transpose(a, b)
    ):
        # The values are the same, and x keeps its own place in the graph of gradients.
        x.data = y.mT if a.is_conj() == b.is_conj() else y.mH
    return [x, y, *others]


def _negated(operator: Any, *arguments: Any) -> Any:
    """For tensors whose negation is pending. PyTorch's own fallback would copy each on its own."""
    return operator(*_converted(Tensor.resolve_neg, *arguments))


def _matmul_out_negated(a: Tensor, b: Tensor, out: Tensor, *options: Any) -> None:
    """PyTorch's own fallback cannot write to a tensor whose negation is pending."""
    plain = torch.empty_like(out) if out.is_neg() else out
    _negated(MATMUL_OUT, a, b, plain, *options)
    if plain is not out:
        out.copy_(plain)


def are_bare(*tensors: Tensor | None) -> bool:
    """Whether the dispatcher has nothing to do for them but autograd, so a call may pass it by.

    The way through it takes the host about as long as all the rest of a call.
    """
    if torch.compiler.is_dynamo_compiling() or _is_any_autocast_enabled():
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


def is_recorded() -> bool:
    """Whether a tracer or a mode is to see the operator, though its tensors `are_bare`."""
    return _is_tracing() or _len_torch_function_stack() > 0


def autocast_dtype(x: Tensor) -> torch.dtype:
    """Its type as autocast leaves it."""
    dtype = x.dtype
    if _is_any_autocast_enabled() and dtype.is_floating_point and dtype is not torch.float64:
        kind = "cuda" if x.is_cuda else "cpu"
        if torch.is_autocast_enabled(kind):
            return torch.get_autocast_dtype(kind)
    return dtype


def _autocast(operator: Any, kind: str, *arguments: Any) -> Any:
    lowered = _converted(lambda x: x.to(autocast_dtype(x)), *arguments)
    with torch.autocast(kind, enabled=False):
        return operator(*lowered)


def _vmap(operator: Any, info: Any, dims: tuple[int | None, ...], *arguments: Any) -> Any:
    """The mapped dimension becomes the first of the batch."""

    def mapped(x: Any, dim: int | None) -> Any:
        if not isinstance(x, Tensor):
            return x
        return x[None] if dim is None else x.movedim(dim, 0)

    a, b, *options = map(mapped, arguments, dims)
    if dims[0] is None and dims[1] is None:
        # A bias cannot widen the batch.
        a = a.expand(info.batch_size, *a.shape[1:])
    rank = max(a.ndim, b.ndim)
    padded = _with_tensors(lambda x: x[(slice(None), *[None] * (rank - x.ndim))], (a, b, *options))
    return operator(*padded), 0


LIBRARY = torch.library.Library("gemm_ladder", "DEF")
for _schema in (
    "matmul(Tensor a, Tensor b, str? precision, str? rung) -> Tensor",
    "fused_matmul(Tensor a, Tensor b, str? precision, str? rung, Tensor? bias, str? activation)"
    " -> Tensor",
):
    # Held to exact strides, Inductor would store a matrix and its transpose apart.
    LIBRARY.define(_schema, tags=[torch.Tag.pt2_compliant_tag, torch.Tag.flexible_layout])
LIBRARY.define(
    "matmul_out(Tensor a, Tensor b, Tensor(a!) out, str? precision, str? rung, Tensor? bias=None,"
    " str? activation=None) -> ()",
    tags=[torch.Tag.pt2_compliant_tag],
)
MATMUL = torch.ops.gemm_ladder.matmul.default
FUSED_MATMUL = torch.ops.gemm_ladder.fused_matmul.default
MATMUL_OUT = torch.ops.gemm_ladder.matmul_out.default
for _each in (MATMUL, FUSED_MATMUL):
    LIBRARY.impl(_each, bare_matmul, "CompositeExplicitAutograd")
    LIBRARY.impl(_each, _empty, "Meta")
    LIBRARY.impl(_each, partial(_autocast, _each, "cuda"), "AutocastCUDA")
    LIBRARY.impl(_each, partial(_autocast, _each, "cpu"), "AutocastCPU")
    LIBRARY.impl(_each, partial(_negated, _each), "Negative")
    torch.library.register_vmap(_each, partial(_vmap, _each), lib=LIBRARY)
LIBRARY.impl(MATMUL_OUT, bare_matmul_out, "CompositeExplicitAutograd")
LIBRARY.impl(MATMUL_OUT, lambda *_: None, "Meta")
LIBRARY.impl(MATMUL_OUT, _matmul_out_negated, "Negative")
# The kernels conjugate as they read, where PyTorch's own fallback would make a copy.
for _each in (MATMUL, FUSED_MATMUL, MATMUL_OUT):
    LIBRARY.impl(_each, torch.library.fallthrough_kernel, "Conjugate")
