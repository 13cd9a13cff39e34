"""NumPy's rules for the shape of a product, and for a bias that is added to it."""

from collections.abc import Sequence


def product_shape(a: Sequence[int], b: Sequence[int]) -> tuple[int, ...]:
    """A vector is a row on the left and a column on the right, and batches broadcast."""
    if len(a) == len(b) == 2 and a[1] == b[0]:
        return a[0], b[1]
    if len(a) == 0 or len(b) == 0:
        raise _misfit(a, b, "a scalar is no matrix")
    k = b[-2] if len(b) > 1 else b[0]
    if a[-1] != k:
        raise _misfit(a, b, f"a has {a[-1]} columns, but b has {k} rows")
    depth = max(len(a), len(b))
    of_a, of_b = [((1,) * (depth - len(shape)) + tuple(shape))[:-2] for shape in (a, b)]
    batch = []
    for x, y in zip(of_a, of_b, strict=True):
        if x != 1 and y != 1 and x != y:
            raise _misfit(a, b, f"batches of {x} and {y} do not broadcast")
        batch.append(y if x == 1 else x)
    return (*batch, *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))


def check_bias(bias: Sequence[int], product: Sequence[int], is_matrix: bool) -> None:
    """It must broadcast to the product, and in a product of matrices be one row or one column."""
    padded = (1,) * (len(bias) - len(product)) + tuple(product)
    if any(x != 1 and x != y for x, y in zip(bias[::-1], padded[::-1], strict=False)):
        reason = "it must broadcast to that"
    elif is_matrix and len(bias) > 1 and bias[-2] != 1 and bias[-1] != 1:
        reason = "it must be one row or one column"
    else:
        return
    raise ValueError(f"bias has shape {tuple(bias)}, and the product {tuple(product)}: {reason}")


def _misfit(a: Sequence[int], b: Sequence[int], reason: str) -> ValueError:
    return ValueError(f"cannot multiply shapes {tuple(a)} and {tuple(b)}: {reason}")
