"""cuBLAS through ctypes, for the programs beside this: the real one on a GPU, or the stand-in.

The variable STAND_IN names the stand-in's file. Elements are small integers, so products are exact.
"""

import ctypes
import os
import sys
from dataclasses import dataclass

import numpy as np

ON_GPU = "STAND_IN" not in os.environ
xp = __import__("cupy") if ON_GPU else np
if ON_GPU:
    # That has CuPy find and load its cuBLAS.
    __import__("cupy_backends.cuda.libs.cublas", fromlist=["create"]).create()
BLAS = ctypes.CDLL(os.environ.get("STAND_IN", "libcublas.so.13"))

F32, F64, F16, C32, C64, BF16 = 0, 1, 2, 4, 5, 14
COMPUTE_16F, COMPUTE_32F, COMPUTE_64F, PEDANTIC_32F, FAST_TF32 = 64, 68, 70, 69, 77
PEDANTIC_64F = 71
NUMPY = {F32: np.float32, F64: np.float64, F16: np.float16, C32: np.complex64, C64: np.complex128}
RANDOM = np.random.default_rng(0)


def call(name, *arguments):
    """Every argument is an integer or an address, and so takes a whole register or stack slot."""
    return getattr(BLAS, name)(*(ctypes.c_int64(address(x)) for x in arguments))


def address(x):
    if isinstance(x, np.ndarray):
        return x.ctypes.data
    return x.data.ptr if isinstance(x, xp.ndarray) else int(x)


def made(name, *arguments):
    new = np.zeros(1, np.int64)
    assert call(name, new, *arguments) == 0, name
    return int(new[0])


def encode(values, dtype):
    if dtype == BF16:
        return (np.asarray(values, np.float32).view(np.uint32) >> 16).astype(np.uint16)
    return np.array(values, NUMPY[dtype])


def decode(array, dtype):
    array = array.get() if ON_GPU else array
    return (array.astype(np.uint32) << 16).view(np.float32) if dtype == BF16 else array


class Matrices:
    """A batch of column-major ones, with gaps between their columns and between each other."""

    def __init__(self, dtype, rows, cols, count=1, gap=8, is_row_major=False):
        self.dtype, self.rows, self.cols, self.count = dtype, rows, cols, count
        self.is_row_major = is_row_major
        self.length, lines = (cols, rows) if is_row_major else (rows, cols)
        self.ld = self.length + gap
        self.stride = self.ld * (lines + 1)
        self.fill(lambda shape: RANDOM.integers(-2, 3, shape), (count, lines + 1, self.ld))

    def fill(self, draw, shape=None):
        shape, is_complex = shape or self.initial.shape, self.dtype in (C32, C64)
        values = draw(shape) + 1j * draw(shape) if is_complex else draw(shape)
        held = values if self.dtype == BF16 else encode(values, self.dtype)
        self.initial = held.astype(np.complex128 if is_complex else np.float64)
        self.reset()

    def reset(self):
        self.memory = xp.array(encode(self.initial, self.dtype))
        self.pointers = xp.array([address(matrix) for matrix in self.memory], np.int64)

    def within(self, array):
        lines = array[:, :-1, : self.length]
        return lines if self.is_row_major else lines.swapaxes(1, 2)

    def values(self, operation=0):
        values = self.within(self.initial)
        values = values.conj() if operation == 2 else values
        return values.swapaxes(1, 2) if operation else values

    def holds(self, want, tolerance=0):
        """And the gaps are as they were."""
        everything = self.initial.copy()
        self.within(everything)[...] = want
        got = decode(self.memory, self.dtype)
        return np.allclose(got, everything, rtol=tolerance, atol=tolerance)


@dataclass
class Product:
    """2 A B - C, unless it is changed."""

    types: tuple = (F32, F32)
    sizes: tuple = (24, 16, 8)
    operations: tuple = (1, 0)
    count: int = 1
    alpha: float = 2
    beta: float = -1
    orders: tuple = (False, False, False)
    scalars_on_device: bool = False

    def __post_init__(self):
        (m, n, k), (inputs, output) = self.sizes, self.types
        sides = [(k, m) if self.operations[0] else (m, k), (n, k) if self.operations[1] else (k, n)]
        self.a, self.b, self.c = (
            Matrices(dtype, *shape, self.count, is_row_major=order)
            for dtype, shape, order in zip(
                (inputs, inputs, output), (*sides, (m, n)), self.orders, strict=True
            )
        )
        self.compute = COMPUTE_64F if inputs in (F64, C64) else COMPUTE_32F
        self.scale = F32 if inputs in (F16, BF16) else inputs

    def scalars(self):
        both = [encode([x], self.scale) for x in (self.alpha, self.beta)]
        # They must outlive the call.
        self.kept = [xp.array(x) for x in both] if self.scalars_on_device else both
        return self.kept

    def want(self):
        a, b = self.a.values(self.operations[0]), self.b.values(self.operations[1])
        return self.alpha * a @ b + self.beta * self.c.values()

    def gemm(self, handle, name="cublasSgemm_v2", algorithm=-1, **changes):
        """With the arguments that the function's name calls for."""
        alpha, beta = self.scalars()
        named = {"handle": handle, "transa": self.operations[0], "transb": self.operations[1]}
        named |= dict(zip("mnk", self.sizes, strict=True)) | {"alpha": alpha}
        for letter, x in (("a", self.a), ("b", self.b), ("c", self.c)):
            if letter == "c":
                named["beta"] = beta
            named[letter] = x.pointers if "Batched" in name and "Strided" not in name else x.memory
            named |= {f"type_{letter}": x.dtype} if "Ex" in name else {}
            named[f"ld{letter}"] = x.ld
            named |= {f"stride_{letter}": x.stride} if "Strided" in name else {}
        named |= {"count": self.count} if "Batched" in name else {}
        named |= {"compute": self.compute, "algorithm": algorithm} if "cublasGemm" in name else {}
        assert changes.keys() <= named.keys()
        return call(name, *(named | changes).values())

    def rank_k(self, handle, name, uplo):
        """With A alone. Returns the status, and what C is to hold."""
        (_, n, k), is_herk, a = self.sizes, "herk" in name, self.a.values(self.operations[0])
        self.scale = {C32: F32, C64: F64}[self.a.dtype] if is_herk else self.scale
        alpha, beta = self.scalars()
        head = (handle, uplo, self.operations[0], n, k, alpha, self.a.memory, self.a.ld)
        status = call(name, *head, beta, self.c.memory, self.c.ld)
        want = self.alpha * a @ (a.conj() if is_herk else a).mT + self.beta * self.c.values()
        want = np.where(is_herk & np.eye(n, dtype=bool), want.real, want)
        is_written = np.tri(n, dtype=bool).T if uplo else np.tri(n, dtype=bool)
        return status, np.where(is_written, want, self.c.values())

    def matmul(self, handle, attributes=None, of_layouts=None, d=None, stream=0, **changes):
        """Attributes are by their numbers, and have NumPy's types."""
        alpha, beta = self.scalars()
        product = made("cublasLtMatmulDescCreate", self.compute, self.scale)
        own = {2: self.scalars_on_device, 3: self.operations[0], 4: self.operations[1]}
        set_all(
            "MatmulDesc", product, {x: np.int32(y) for x, y in own.items()} | (attributes or {})
        )
        named = {"handle": handle, "product": product, "alpha": alpha}
        is_listed = (of_layouts or {}).get(8)
        for letter, x in (("a", self.a), ("b", self.b), ("c", self.c), ("d", d or self.c)):
            if letter == "c":
                named["beta"] = beta
            layout = made("cublasLtMatrixLayoutCreate", x.dtype, x.rows, x.cols, x.ld)
            own = {
                1: np.int32(x.is_row_major),
                5: np.int32(x.count),
                6: np.int64(0 if is_listed else x.stride),
            }
            set_all("MatrixLayout", layout, own | (of_layouts or {}))
            named |= {letter: x.pointers if is_listed else x.memory, f"of_{letter}": layout}
        named |= {"algorithm": 0, "workspace": 0, "bytes": 0, "stream": stream}
        assert changes.keys() <= named.keys()
        return call("cublasLtMatmul", *(named | changes).values())


def set_all(kind, descriptor, attributes):
    for number, value in attributes.items():
        assert (
            call(f"cublasLt{kind}SetAttribute", descriptor, number, np.array(value), value.nbytes)
            == 0
        )


def new_handle(**settings):
    handle = made("cublasCreate_v2")
    for name, value in settings.items():
        assert call(f"cublasSet{name}", handle, value) == 0, name
    return handle


def run_named(functions):
    """The program's first argument names the function, and the others are its own."""
    functions[sys.argv[1]](*sys.argv[2:])
