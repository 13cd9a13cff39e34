"""What the tests of both bindings are told: where the products run, and where to find things."""

import sysconfig
from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--device",
        choices=["gpu", "emulator"],
        default="gpu",
        help="`emulator` if the library and the wheel were built with that feature",
    )
    parser.addoption(
        "--library", type=Path, default="target/release", help="the folder of libgemm_ladder.so"
    )
    parser.addoption(
        "--testers",
        type=Path,
        default=f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/blas",
        help="the folder of the programs and inputs of Debian's libblas-test",
    )


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and item.config.getoption("device") != "gpu":
        pytest.skip("it needs a GPU")


@pytest.fixture(scope="session")
def on_gpu(request):
    return request.config.getoption("device") == "gpu"
