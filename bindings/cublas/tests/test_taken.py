"""Which calls are taken, and that those give the product."""

import re
import subprocess
from collections import Counter
from importlib.metadata import distribution
from pathlib import Path

import pytest

import gemm_ladder

LIBRARY = Path(gemm_ladder.__file__).with_name("libgemm_ladder_cublas.so")


def exported(library):
    names = subprocess.check_output(
        ["nm", "--dynamic", "--defined-only", "--just-symbols", library], text=True
    )
    return {name.partition("@")[0] for name in names.split()}


def real(name):
    files = distribution("nvidia-cublas").files
    return next(file.locate() for file in files if file.name == f"{name}.so.13")


def test_every_spelling_is_taken(run, script):
    done = run("--take-all", *script("every_spelling"))
    names = done.stdout.split()
    assert done.outcomes == {"taken": len(names)}
    assert {row["function"] for row in done.rows} == set(names)
    others = {"cublasLtMatmul", "dlsym", "_exit", "GEMM_LADDER_FATBINS"}
    assert exported(LIBRARY) == set(names) | others


def test_every_spelling_reaches_cublas_with_its_arguments(run, script, on_gpu):
    done = run(*script("every_spelling", "all" if on_gpu else "wide"))
    assert done.outcomes == {"small": len(done.stdout.split())}


def test_the_manual_lists_every_product_of_cublas_that_is_not_reached():
    manual = (Path(__file__).parents[3] / "docs/run.md").read_text()
    section = manual.partition("## What is not reached")[2].partition("\n## ")[0]
    patterns = [name.replace("*", ".*") for name in re.findall(r"`(cublas[\w*]+)`", section)]
    left = {
        name
        for name in exported(real("libcublas")) - exported(LIBRARY)
        if re.search("[Gg]emm|syrk|herk", name)
    }
    assert {
        name for name in left if not any(re.fullmatch(each, name) for each in patterns)
    } == set()


@pytest.mark.parametrize(
    ("program", "calls"), [("epilogues", 36), ("layouts", 33), ("pointer_arrays", 1)]
)
def test_cublaslt_is_taken(run, script, program, calls):
    assert run("--take-all", *script(program)).outcomes == {"taken": calls}


@pytest.mark.gpu
@pytest.mark.parametrize("program", ["epilogues", "layouts", "pointer_arrays"])
def test_cublaslt_itself_does_what_those_programs_expect(script, program):
    assert subprocess.run(script(program)).returncode == 0


def test_cublaslt_is_taken_for_complex_types_unless_it_only_conjugates(run, script, on_gpu):
    done = run("--take-all", *script("complex_layouts"))
    stock = subprocess.check_output(script("complex_layouts"), text=True) if on_gpu else None
    wanted = Counter(stock.split()) if on_gpu else {"taken": 20, "attribute": 4}
    assert done.outcomes == Counter(done.stdout.split()) == wanted


def test_a_matrix_times_its_own_transpose_is_symmetric_and_stands_for_no_other_call(run, script):
    assert run("--take-all", *script("gram")).outcomes == {"taken": 24}


def test_a_batch_of_biases_is_taken_if_cublaslt_has_it(run, script, on_gpu):
    status = subprocess.check_output(script("batch_of_biases"), text=True) if on_gpu else "0\n"
    done = run("--take-all", *script("batch_of_biases"))
    assert (done.stdout, done.outcomes) == (status, {"taken" if status == "0\n" else "invalid": 1})


def test_a_remembered_plan_serves_only_the_same_call(run, script):
    assert run("--take-all", *script("recurring")).outcomes == {"taken": 20}


def test_a_call_that_is_passed_on_again_is_counted_and_stands_for_no_other(run, script):
    done = run("--take-all", *script("passed_again"))
    assert done.outcomes == {"taken": 12, "tf32": 12}
    assert [row["calls"] for row in done.rows] == ["3"] * 8


def test_odd_calls_are_left_to_cublas(run, script):
    stock = subprocess.check_output(script("odd_calls"), text=True)
    done = run("--take-all", *script("odd_calls"))
    assert done.stdout == stock
    # cuBLAS prints some of its refusals.
    names = [line.partition(";")[0] for line in stock.splitlines() if ";" in line]
    assert [row["outcome"] for row in done.rows] == [re.match(r"\w+", name)[0] for name in names]


def test_an_output_that_is_an_input_is_left_to_cublas(run, script):
    assert run("--take-all", "--verify", *script("overlap")).outcomes == {"invalid": 1}


def test_the_variable_that_forces_tf32_is_heeded(run, script):
    done = run("--take-all", *script("repeated"), variables={"NVIDIA_TF32_OVERRIDE": "1"})
    assert done.outcomes == {"tf32": 1}


@pytest.mark.parametrize(
    ("options", "how", "is_split"),
    [
        ([], "plain", True),
        (["--precision=ieee"], "plain", False),
        ([], "pedantic", False),
        ([], "pedantic type", False),
    ],
)
def test_the_precision_is_split_unless_plain_fp32_is_asked_for(run, script, options, how, is_split):
    done = run("--take-all", *options, *script("long_sums", how))
    assert [row["kernel"].startswith("split") for row in done.rows if row["kernel"]] == [is_split]
    assert (
        "precision ieee, plain FP32" if options else "precision split"
    ) in done.stderr.splitlines()[0]


def test_f64_is_left_to_cublass_own_emulation_and_knows_no_tf32(run, script):
    program = ("--take-all", *script("long_sums", "tf32", "D"))
    assert run(*program, variables={"NVIDIA_TF32_OVERRIDE": "1"}).outcomes == {"taken": 1}
    emulating = {"CUBLAS_EMULATE_DOUBLE_PRECISION": "1"}
    assert run(*program, variables=emulating).outcomes == {"attribute": 1}


def test_by_default_a_large_product_is_taken_and_a_small_one_is_not(build, run, on_gpu):
    done = run(build("multiply.c"), "1024" if on_gpu else "816", "100")
    assert [row["outcome"] for row in done.rows] == ["taken", "small"]


@pytest.mark.parametrize("memory", ["0", "1GiB"])
def test_a_call_makes_do_with_any_memory(run, script, memory):
    assert run("--take-all", "--memory", memory, *script("with_workspace")).outcomes == {"taken": 1}


@pytest.mark.parametrize("memory", ["5000", "1GiB"])
def test_threads_share_the_memory(run, script, memory):
    done = run("--take-all", "--memory", memory, *script("threads"))
    assert sum(done.outcomes.values()) == 16
    assert done.outcomes.keys() <= {"taken", "taken-with-less"}


def test_a_child_that_is_forked_before_the_first_call_is_counted(run, script, on_gpu):
    if on_gpu:
        pytest.skip("the program starts CUDA as it is imported")
    assert run("--take-all", *script("forks", "before")).outcomes == {"taken": 3}


def test_a_child_that_is_forked_later_is_left_to_cublas(run, script, on_gpu):
    if on_gpu:
        pytest.skip("CUDA serves no such child")
    assert run("--take-all", *script("forks", "after")).outcomes == {"taken": 2, "forked": 2}


def test_cublas_keeps_its_own_calls_of_cublaslt(run, script, on_gpu):
    if on_gpu:
        pytest.skip("only the stand-in has a routine that is sure to make one")
    assert run("--take-all", *script("through_lt")).rows == []


@pytest.mark.parametrize("letter", "SDCZ")
def test_the_reference_testers_pass_with_every_call_taken(
    build, run, blas_tester, tmp_path, letter
):
    routines = [letter + name for name in ["GEMM", "SYRK", *["HERK"] * (letter in "CZ")]]
    program, settings, report = blas_tester(
        f"3{letter.lower()}", routines, [0, 1, 2, 7, 33, 65], error_exits=False
    )
    shim = {"LD_PRELOAD": str(build("blas_shim.c", "-shared"))}
    done = run("--take-all", program, input=settings, cwd=tmp_path, variables=shim)
    found, calls = report()
    assert (found, done.outcomes) == ([], {"taken": sum(calls.values())})
