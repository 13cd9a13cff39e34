"""Builds the wheel with maturin, which knows one library to a wheel, and adds a second.

That is the stand-in for cuBLAS. `ladder-run` preloads it, and the module takes its kernels from it.
"""

import json
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import maturin
from maturin import (
    build_sdist,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]

LIBRARY = Path("gemm_ladder/libgemm_ladder_cublas.so")

Settings = Mapping[str, Any] | None


def _add_library(settings: Settings) -> None:
    """With maturin's arguments, such as `--locked`, `--profile` and `--features`."""
    command = ["cargo", "build", "--package", "gemm-ladder-cublas"]
    command += ["--message-format", "json-render-diagnostics"]
    arguments = maturin.get_maturin_pep517_args(settings)
    if not any(argument.startswith(("--profile", "--release")) for argument in arguments):
        command += ["--profile", maturin.get_config()["profile"]]
    printed = subprocess.run(command + arguments, check=True, stdout=subprocess.PIPE).stdout
    built = [
        name for line in printed.splitlines() for name in json.loads(line).get("filenames", [])
    ]
    LIBRARY.unlink(missing_ok=True)
    shutil.copy(next(name for name in built if name.endswith(LIBRARY.name)), LIBRARY)


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    _add_library(config_settings)
    try:
        return str(maturin.build_wheel(wheel_directory, config_settings, metadata_directory))
    finally:
        LIBRARY.unlink()


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    _add_library(config_settings)
    return str(maturin.build_editable(wheel_directory, config_settings, metadata_directory))
