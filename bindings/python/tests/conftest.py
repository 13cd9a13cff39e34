"""Tensors on the device under test. Small integers make every product exact."""

import ctypes
import subprocess
import sys

import pytest
import torch

import gemm_ladder
from gemm_ladder import _framework, _gain, _operator

CAPSULE_POINTER = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@pytest.fixture
def device(on_gpu):
    return "cuda" if on_gpu else "cpu"


@pytest.fixture
def integers(device):
    torch.manual_seed(0)

    def integers(*shape, dtype=torch.float32):
        if dtype.is_complex:
            return torch.view_as_complex(integers(*shape, 2, dtype=dtype.to_real()))
        return torch.randint(-3, 4, shape).to(device, dtype)

    return integers


@pytest.fixture
def no_copies(monkeypatch):
    monkeypatch.setattr(_operator._Torch, "dense", lambda *_: pytest.fail("an input was copied"))


@pytest.fixture
def views(monkeypatch):
    """For each call of the native module: the address of a, b and out, and if it is conjugated."""
    calls, places, view, matmul = [], {}, _framework.View, _framework._native.matmul

    def watched_view(name, capsule, is_conjugated=False):
        # A `DLTensor` starts with its address.
        address = ctypes.c_size_t.from_address(CAPSULE_POINTER(capsule, b"dltensor")).value
        places[made := view(name, capsule, is_conjugated)] = (address, is_conjugated)
        return made

    def watched_matmul(*arguments):
        calls.append([places[x] for x in arguments[:3]])
        matmul(*arguments)

    monkeypatch.setattr(_framework, "View", watched_view)
    monkeypatch.setattr(_framework._native, "matmul", watched_matmul)
    return calls


@pytest.fixture
def always_gains(monkeypatch):
    """A converted layer takes the operator at any size, wherever that gives the same result."""
    monkeypatch.setattr(_gain, "LEAST_MULTIPLY_ADDS", 0)
    monkeypatch.setattr(
        _gain, "least_rows", lambda _, dtype, *rest: 0 if dtype == torch.float32 else _gain.NEVER
    )


@pytest.fixture
def budget():
    """Sets the workspace's budget for one test."""
    yield gemm_ladder.set_workspace_budget
    gemm_ladder.set_workspace_budget(None)


@pytest.fixture
def python():
    """Runs a process of its own, and gives what it printed."""

    def python(*arguments):
        command = [sys.executable, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=280)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return python
