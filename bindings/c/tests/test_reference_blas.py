"""The reference BLAS testers, run on the library through blas_shim.c."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROUTINES = {
    "3s": ["SGEMM", "SSYRK"],
    "3d": ["DGEMM", "DSYRK"],
    "3c": ["CGEMM", "CSYRK", "CHERK"],
    "3z": ["ZGEMM", "ZSYRK", "ZHERK"],
    "2s": ["SGEMV", "SSYMV"],
    "2d": ["DGEMV", "DSYMV"],
    "2c": ["CGEMV", "CHEMV"],
    "2z": ["ZGEMV", "ZHEMV"],
}
SHIM = Path(__file__).with_name("blas_shim.c")


@pytest.fixture(scope="module")
def shim(build):
    return build(SHIM, "-shared")


@pytest.fixture
def faults(blas_tester, tmp_path):
    """Runs a tester, and returns what is wrong."""

    def faults(tester, shim, sides=None):
        program, settings, report = blas_tester(tester, ROUTINES[tester], sides)
        run = subprocess.run(
            program,
            input=settings,
            cwd=tmp_path,
            env={**os.environ, "LD_PRELOAD": str(shim)},
            capture_output=True,
            text=True,
        )
        assert run.returncode == 0, run.stderr
        found, calls = report()
        for routine, count in calls.items():
            if not re.search(rf"shim: {routine} +computed {count} refused [1-9]", run.stderr):
                found.append(f"{routine} did not go through the shim")
        return found

    return faults


@pytest.mark.parametrize("tester", ROUTINES)
def test_the_reference_cases_pass(faults, shim, tester):
    assert faults(tester, shim) == []


@pytest.mark.parametrize("tester", ROUTINES)
def test_the_largest_sides_that_the_testers_hold_pass(faults, shim, on_gpu, tester):
    assert faults(tester, shim, [7, 16, 31, 33, 64, 65] if on_gpu else [33, 65]) == []


@pytest.mark.parametrize(
    ("right", "wrong", "fault"),
    [
        ("SYMV(ssymv_,", "SYMV(misspelt_,", "SSYMV did not go through the shim"),
        ('"LU"', '"UL"', "SSYMV has wrong results"),
        (" uplo n ", " n uplo ", "SSYMV has wrong error exits"),
    ],
)
def test_a_planted_fault_is_found(faults, build, tmp_path, right, wrong, fault):
    source = tmp_path / SHIM.name
    source.write_text(SHIM.read_text().replace(right, wrong))
    assert fault in faults("2s", build(source, "-shared"), [3])
