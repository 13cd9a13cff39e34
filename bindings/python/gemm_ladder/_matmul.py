"""The one call, for the tensors of either framework."""

import operator
import sys
from typing import Any, Literal, TypeVar

from . import _native
from ._shapes import check_bias, product_shape

Activation = Literal["relu", "gelu", "gelu_tanh"]
Precision = Literal["ieee", "split", "tf32"]
Array = TypeVar("Array")


def matmul(
    a: Array,
    b: Array,
    *,
    bias: Array | None = None,
    activation: Activation | None = None,
    precision: Precision | None = None,
    rung: str | None = None,
    out: Array | None = None,
) -> Array:
    """`activation(a @ b + bias)` for CUDA tensors of PyTorch or arrays of CuPy, rounded once.

    The shapes are those of NumPy's `matmul`. It returns once the work is on the framework's current
    stream. An input is copied only if neither its rows nor its columns are contiguous and apart.
    With PyTorch it has gradients, and works under autocast, `torch.compile`, CUDA graphs and
    DTensor.

    If `a` is a view of `b` transposed, as in `matmul(x.T, x)` or `matmul(x.mH, x)`, only one
    triangle is summed, and the product is exactly symmetric or Hermitian.

    Args:
        a: Of complex128, complex64, float64, float32, float16 or bfloat16. The last two are summed
            in float32.
        b: Of the same type, on the same GPU.
        bias: Of the result's type, which must be real. It broadcasts to the product, and is one
            row, such as (n,) or (1, n), or one column, (m, 1), or a batch of either.
        activation: `"relu"`, `"gelu"` with erf as in PyTorch, or `"gelu_tanh"`. For real types.
        precision: `"ieee"` is plain fused multiply-adds. `"split"` is as accurate on faster tensor
            cores, for float32, float64 and their complex types. `"tf32"` keeps three digits of
            float32 or complex64. None is `"ieee"`, or the rung's.
        rung: The kernel to run, such as `"cp-async"`. None leaves the choice to the library.
        out: Takes the result, and is returned. It has the inputs' type, or for 16 bits float32.

    Raises:
        TypeError: For a type that does not fit.
        ValueError: For a shape, device, layout or name that does not. `out` is then untouched.
        RuntimeError: If the card cannot run the rung, or the driver fails.
    """
    if activation is not None:
        _check_name("activation", activation)
    if precision is not None:
        _check_name("precision", precision)
    if rung is not None:
        _check_name("rung", rung)
    # Neither test imports a framework. The first keeps clear of `sys.modules`, which
    # `torch.compile` cannot trace while another thread imports.
    if hasattr(a, "__torch_function__"):
        # Of all the forms of `import`, this one takes the least time.
        import gemm_ladder._pytorch as pytorch

        if out is None and bias is None and activation is None and pytorch.are_simple(a, b):
            return pytorch.bare_matmul(a, b, precision, rung)  # type: ignore[arg-type, return-value]
        _check_kinds(pytorch.KIND, a, b, out, bias)
        pytorch.check(a, b, out, bias)
        multiply: Any = pytorch.multiply
    else:
        _check_kinds(getattr(sys.modules.get("cupy"), "ndarray", ()), a, b, out, bias)
        import gemm_ladder._cupy as arrays

        multiply = arrays.multiply

    x: Any = a
    y: Any = b
    z: Any = out
    addend: Any = bias
    shape = product_shape(x.shape, y.shape)
    is_row, is_column = x.ndim == 1, y.ndim == 1
    if addend is not None:
        check_bias(addend.shape, shape, not (is_row or is_column))
        if addend.ndim > len(shape):
            # Its leading ones become the result's.
            shape = (1,) * (addend.ndim - len(shape)) + shape
            x = x[(None,) * (len(shape) + is_row + is_column - x.ndim)]
        if addend.ndim == 0 and shape:
            addend = addend[None]
        addend = _as_matrices(addend, is_row, is_column)
    if z is not None:
        if tuple(z.shape) != shape:
            raise ValueError(f"out has shape {tuple(z.shape)}, but the product has {shape}")
        z = _as_matrices(z, is_row, is_column)
    if is_column:
        y = y[:, None]
    if x.ndim == 1:
        x = x[None]
    if addend is None and activation is None:
        product: Any = multiply(x, y, z, precision, rung)
    else:
        product = multiply(x, y, z, precision, rung, addend, activation)
    if is_row:
        product = product.squeeze(-2)
    if is_column:
        product = product.squeeze(-1)
    return product if out is None else out


def _as_matrices(x: Any, is_row: bool, is_column: bool) -> Any:
    """What has the shape of a product, with the sides that its vectors took away."""
    if is_column:
        x = x[..., None]
    return x[..., None, :] if is_row else x


def set_workspace_budget(size: int | None) -> None:
    """Limits the workspace of every later product to this many bytes.

    None is the default: a sixteenth of the card's memory. A product that would need more goes in
    panels, or to a kernel that needs less. The same budget gives the same bits.
    """
    if size is not None and not 0 <= operator.index(size) <= sys.maxsize:
        raise ValueError(f"a budget is from 0 to {sys.maxsize} bytes, not {size}")
    _native.set_budget(size)


def _check_name(argument: str, name: object) -> None:
    if not isinstance(name, str):
        raise TypeError(f"{argument} must be a str or None, not {type(name).__name__}")


def _check_kinds(wanted: type | tuple[()], a: object, b: object, out: object, bias: object) -> None:
    if not (
        isinstance(a, wanted)
        and isinstance(b, wanted)
        and (out is None or isinstance(out, wanted))
        and (bias is None or isinstance(bias, wanted))
    ):
        kinds = [type(x) for x in (a, b, *(x for x in (bias, out) if x is not None))]
        names = " and ".join(f"{kind.__module__}.{kind.__name__}" for kind in kinds)
        raise TypeError(f"the operands must all be PyTorch tensors or all CuPy arrays, not {names}")
