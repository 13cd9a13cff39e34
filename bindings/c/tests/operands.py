"""Small integers, with which every product is exact, in the types of the header."""

import numpy as np

RANDOM = np.random.default_rng(1)
TYPES = {"S": np.float32, "D": np.float64, "H": np.float16, "C": np.complex64, "Z": np.complex128}
# Of A and B, and of C.
PAIRS = [
    "64F 64F",
    "32F 32F",
    "16F 16F",
    "16F 32F",
    "16BF 16BF",
    "16BF 32F",
    "C32F C32F",
    "C64F C64F",
]
REAL_PAIRS = PAIRS[:-2]
LETTERS = {"16F": "H", "32F": "S", "64F": "D", "C32F": "C", "C64F": "Z"}


def integers(*shape, dtype=np.float32):
    parts = RANDOM.integers(-2, 3, (2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def scalars(dtype=np.float32):
    """A complex alpha has no real part, and must not count as 0 for that."""
    values = (2j, -1 + 1j) if np.dtype(dtype).kind == "c" else (2, -1)
    return tuple(np.array(value, dtype) for value in values)


def drawn(name):
    """NumPy's type for the values of one of the header's."""
    return np.complex64 if name[0] == "C" else np.float32


def stored(values, name):
    """As a type of a pair. Small integers fill only the upper half of a float."""
    if name == "16BF":
        return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    return values.astype(TYPES[LETTERS[name]])


def mixed(api, pair):
    """For a call that ends in `Ex`: the codes of a pair, alpha's type, and the last arguments."""
    names = pair.split()
    codes = [getattr(api, f"C_{name[1:]}" if name[0] == "C" else f"R_{name}") for name in names]
    of_scalars = np.float32 if "16" in pair else TYPES[LETTERS[names[0]]]
    compute_type = api.COMPUTE_64F if "64" in pair else api.COMPUTE_32F
    return codes, of_scalars, (compute_type, api.GEMM_DEFAULT)
