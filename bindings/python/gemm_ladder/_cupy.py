"""Products of CuPy's arrays."""

from typing import Any

import cupy

from . import _native
from ._framework import Framework
from ._shapes import product_shape


class _CuPy(Framework[Any]):
    no_room = cupy.cuda.memory.OutOfMemoryError

    def capsule(self, x: Any) -> object:
        return x.__dlpack__(stream=-1)

    def is_conjugated(self, x: Any) -> bool:
        return False

    def address(self, x: Any) -> int:
        return int(x.data.ptr)

    def dense(self, x: Any) -> Any:
        return x.copy(order="C")

    def broadcast(self, x: Any, shape: tuple[int, ...]) -> Any:
        return cupy.broadcast_to(x, shape)

    def strides(self, x: Any) -> tuple[int, ...]:
        return tuple(x.strides)

    def scratch(self, beside: Any, size: int) -> Any:
        return cupy.empty(size, cupy.uint8)

    def stream(self, x: Any) -> int:
        return int(cupy.cuda.get_current_stream().ptr)


def multiply(
    a: Any,
    b: Any,
    out: Any,
    precision: str | None,
    rung: str | None,
    bias: Any = None,
    activation: str | None = None,
) -> Any:
    """Of matrices or batches. It makes the output if `out` is None."""
    with cupy.cuda.Device(a.device.id):
        if out is None:
            out = cupy.empty(product_shape(a.shape, b.shape), a.dtype)
        for name, x in (("a", a), ("b", b), ("out", out)):
            _check(name, x)
        if bias is not None:
            _check("bias", bias)
        stream = cupy.cuda.get_current_stream()
        if not stream.is_capturing():
            _CuPy().multiply(a, b, out, precision, rung, bias, activation)
            return out
        # CuPy's pool knows nothing of graphs, and would hand out memory that this one still uses.
        # What is allocated and freed in stream order belongs to the graph instead.
        with cupy.cuda.using_allocator(cupy.cuda.malloc_async):
            _CuPy().multiply(a, b, out, precision, rung, bias, activation)
        _native.keep_for_graph(stream.ptr, (a, b, out, bias))
    return out


def _check(name: str, x: Any) -> None:
    """For what DLPack cannot say, and CuPy's own kernels cannot read."""
    if not x.dtype.isnative:
        raise TypeError(f"{name} must have the machine's byte order, not that of {x.dtype.str}")
    steps = [stride for stride, length in zip(x.strides, x.shape, strict=True) if length > 1]
    if x.size > 0 and any(count % x.itemsize for count in (x.data.ptr, *steps)):
        raise ValueError(
            f"{name} has misaligned elements: its address, {x.data.ptr:#x}, and its strides,"
            f" {x.strides}, must be multiples of {x.itemsize} bytes"
        )
