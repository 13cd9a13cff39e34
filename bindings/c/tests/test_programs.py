"""Whole programs that include the header."""

import re
import subprocess
from pathlib import Path

import pytest

CRATE = Path(__file__).parents[1]


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def example(build):
    return build("examples/sgemm.c", "-lm")


@pytest.mark.parametrize("precision", ["ieee", "split"])
def test_the_example_times_and_checks(example, on_gpu, precision):
    printed = output(example, "4096" if on_gpu else "70", precision)
    assert re.search(r"first run: [\d.]+ ms\nsteady: [\d.]+ ms.*of 24 runs", printed)
    assert "50 of 50 elements are right" in printed


def test_the_example_fails_on_a_wrong_product(build, tmp_path):
    source = tmp_path / "wrong.c"
    source.write_text((CRATE / "examples/sgemm.c").read_text().replace("_OP_N,", "_OP_T,", 1))
    assert subprocess.run([build(source, "-lm"), "40"]).returncode == 1


@pytest.mark.parametrize("arguments", [["0"], ["12x"], ["8", "fast"], ["9" * 30]])
def test_the_example_refuses_bad_arguments(example, arguments):
    assert subprocess.run([example, *arguments]).returncode == 2


@pytest.mark.parametrize(("language", "standard"), [("c", "c99"), ("c++", "c++11")])
def test_the_header_stands_alone(language, standard):
    flags = ["-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-pedantic", f"-std={standard}"]
    assert output("cc", *flags, "-x", language, CRATE / "include/gemm_ladder.h") == ""


def test_the_library_exports_what_the_header_declares(api, library):
    exported = output("nm", "--dynamic", "--defined-only", "--just-symbols", library).split()
    assert set(exported) == set(re.findall(r"\b(ladder\w+)\((?!\))", api.header))


@pytest.mark.gpu
def test_porting_from_cublas_is_a_rename(build, tmp_path):
    source, renamed = CRATE / "tests/cublas_program.cu", tmp_path / "renamed.cu"
    text = source.read_text().replace("cublas_v2.h", "gemm_ladder.h")
    renamed.write_text(text.replace("cublas", "ladder").replace("CUBLAS_", "LADDER_"))
    want = output(build(source, "-lcublas"))
    assert want.count("done") == 70
    assert output(build(renamed)) == want
