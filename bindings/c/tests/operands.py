"""Small integers, with which every product is exact, in the types of the header."""

import numpy as np

RANDOM = np.random.default_rng(1)
TYPES = {"S": np.float32, "D": np.float64, "H": np.float16, "C": np.complex64, "Z": np.complex128}
# Of A and B, and of C.
PAIRS = ["64F 64F", "32F 32F", "16F 16F", "16F 32F", "16BF 16BF", "16BF 32F"]


def integers(*shape, dtype=np.float32):
    parts = RANDOM.integers(-2, 3, (2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def scalars(dtype=np.float32):
    return np.array(2, dtype), np.array(-1, dtype)


def stored(values, name):
    """As the type LADDER_R_<name>. Small integers fill only the upper half of a float."""
    if name == "16BF":
        return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    return values.astype({"16F": np.float16, "32F": np.float32, "64F": np.float64}[name])


def mixed(api, pair):
    """For a call that ends in `Ex`: the codes of a pair, alpha's type, and the last arguments."""
    codes = [getattr(api, f"R_{name}") for name in pair.split()]
    if pair.startswith("64F"):
        return codes, np.float64, (api.COMPUTE_64F, api.GEMM_DEFAULT)
    return codes, np.float32, (api.COMPUTE_32F, api.GEMM_DEFAULT)
