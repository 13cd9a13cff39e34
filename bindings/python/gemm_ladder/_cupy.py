"""Products of CuPy's arrays."""

from typing import Any

import cupy

from ._framework import Framework
from ._shapes import product_shape


class _CuPy(Framework[Any]):
    def capsule(self, x: Any) -> object:
        return x.__dlpack__(stream=-1)

    def dense(self, x: Any) -> Any:
        return x.copy(order="C")

    def scratch(self, beside: Any, size: int) -> Any:
        return cupy.empty(size, cupy.uint8)

    def stream(self, x: Any) -> int:
        return int(cupy.cuda.get_current_stream().ptr)


def multiply(a: Any, b: Any, out: Any, precision: str | None, rung: str | None) -> Any:
    """Of matrices or batches. It makes the output if `out` is None."""
    with cupy.cuda.Device(a.device.id):
        if out is None:
            out = cupy.empty(product_shape(a.shape, b.shape), a.dtype)
        _CuPy().multiply(a, b, out, precision, rung)
    return out
