"""Tensors on the device under test. Small integers make every product exact."""

import subprocess
import sys

import pytest
import torch


@pytest.fixture
def device(on_gpu):
    return "cuda" if on_gpu else "cpu"


@pytest.fixture
def integers(device):
    torch.manual_seed(0)

    def integers(*shape, dtype=torch.float32):
        return torch.randint(-3, 4, shape).to(device, dtype)

    return integers


@pytest.fixture
def python():
    """Runs a process of its own, and gives what it printed."""

    def python(*arguments):
        command = [sys.executable, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=280)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return python
