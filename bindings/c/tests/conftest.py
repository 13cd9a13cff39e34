"""Builds C programs against the library, and calls it as its header declares."""

import ctypes
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

CRATE = Path(__file__).parents[1]
SCALARS = {"int64_t": ctypes.c_int64, "size_t": ctypes.c_size_t, "ladderHandle_t": ctypes.c_void_p}


@pytest.fixture(scope="session")
def library(request):
    return request.config.getoption("library").resolve() / "libgemm_ladder.so"


@pytest.fixture(scope="session")
def build(library, on_gpu, tmp_path_factory):
    """Compiles a source with the CUDA runtime, or on the emulator with its stand-in."""

    def build(source, *flags):
        program = tmp_path_factory.mktemp("build") / Path(source).stem
        strict = ["-std=c11", "-Wall", "-Wextra", "-Werror", f"-I{CRATE}/tests/host"]
        compiler = ["nvcc", "-Xcompiler", "-fPIC"] if on_gpu else ["cc", "-fPIC", *strict]
        link = [f"-L{library.parent}", "-lgemm_ladder", "-Xlinker", f"-rpath={library.parent}"]
        command = [*compiler, "-O2", f"-I{CRATE}/include", CRATE / source, "-o", program]
        subprocess.run([*command, *link, *flags], check=True)
        return program

    return build


class Api:
    """`api.Sgemm(...)` is `ladderSgemm(handle, ...)`, and `api.OP_N` is `LADDER_OP_N`."""

    def __init__(self, library, on_gpu):
        self.header = (CRATE / "include/gemm_ladder.h").read_text()
        self.library = ctypes.CDLL(library)
        self.xp = __import__("cupy") if on_gpu else np
        for name, value in re.findall(r"#define LADDER_(\w+) (-?\d+)", self.header):
            setattr(self, name, int(value))
        declared = r"^(ladderStatus_t |const char \*)(ladder\w+)\(([^)]*)\);"
        for returns, name, parameters in re.findall(declared, self.header, re.MULTILINE):
            function = getattr(self.library, name)
            function.restype = ctypes.c_char_p if "char" in returns else ctypes.c_int
            function.argtypes = [
                ctypes.c_void_p
                if "*" in parameter
                else SCALARS.get(parameter.split()[0], ctypes.c_int)
                for parameter in parameters.split(",")
                if parameter != "void"
            ]
        self.handle = ctypes.c_void_p()
        assert self.library.ladderCreate(ctypes.byref(self.handle)) == 0, self.error

    def __getattr__(self, name):
        function = getattr(self.library, f"ladder{name}")
        return lambda *arguments: function(self.handle, *map(self.address, arguments))

    @property
    def error(self):
        return self.library.ladderGetLastError().decode()

    def get(self, name, kind):
        value = kind()
        assert getattr(self, f"Get{name}")(ctypes.byref(value)) == 0
        return value.value

    def address(self, argument):
        if isinstance(argument, np.ndarray):
            return argument.ctypes.data
        return argument.data.ptr if isinstance(argument, self.xp.ndarray) else argument

    def put(self, array):
        return self.xp.array(array, order="C")

    def fetch(self, array):
        return array if self.xp is np else array.get()


@pytest.fixture
def api(library, on_gpu):
    api = Api(library, on_gpu)
    yield api
    assert api.Destroy() == 0
