"""The summary, the log and the comparison with f64."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import gemm_ladder

LIBRARY = Path(gemm_ladder.__file__).with_name("libgemm_ladder_cublas.so")


def test_the_summary_has_calls_operations_and_reasons(run, script):
    """A complex term is 8 operations, and a triangle of 24 x 24 has 300 elements."""
    done = run("--take-all", *script("one_of_each"))
    assert done.stderr.splitlines()[1:] == [
        "ladder-run: took 2 calls, 29.4 kFLOP (82.7%)",
        "ladder-run: passed on 1 call, 6.1 kFLOP (17.3%)",
        "ladder-run:   1 call, 6.1 kFLOP (17.3%): there is no kernel for the types",
    ]
    assert [(row["c_type"], row["uplo"]) for row in done.rows] == [
        ("c64", ""),
        ("f32", "U"),
        ("f32", ""),
    ]


def test_the_log_lists_each_distinct_call_of_all_children_once(build, run, tmp_path):
    (tmp_path / "calls.csv").write_text("an older log, which is longer\n" * 100)
    program = build("multiply.c")
    done = run("sh", "-c", '"$0" 9 10 && "$0" 9 && exit', program)
    assert [(row["m"], row["calls"]) for row in done.rows] == [("9", "2"), ("10", "1")]
    assert (
        ",".join(done.rows[0].values())
        == "cublasSgemm_v2,N,N,9,9,9,1,9,9,9,f32,f32,f32,68,0,,small,,2,0,,,"
    )
    assert done.stderr.count("passed on 3 calls") == 1


@pytest.mark.parametrize("ending", ["exit 0", "exec true", "exec 2>&-"])
def test_the_summary_is_whole_when_the_command_ends(build, tmp_path, ending):
    with open(tmp_path / "stderr", "w") as file:
        command = ["ladder-run", "sh", "-c", f'"$0" 9; {ending}', build("multiply.c")]
        subprocess.run(command, stderr=file, check=True)
    assert "passed on 1 call" in (tmp_path / "stderr").read_text()


@pytest.mark.parametrize("name", ["TERM", "KILL"])
def test_a_program_that_is_killed_is_reported_too(build, run, name):
    status = -getattr(signal, f"SIG{name}")
    done = run(
        "sh",
        "-c",
        f'"$0" 9; kill -{name} 0',
        build("multiply.c"),
        status=status,
        start_new_session=True,
    )
    assert done.outcomes == {"small": 1}
    assert "passed on 1 call" in done.stderr


def test_the_log_may_be_the_programs_own_output(build, tmp_path):
    with open(tmp_path / "output", "w") as file:
        command = ["ladder-run", "--log=/dev/stdout", "sh", "-c", 'echo own; "$0" 9']
        subprocess.run([*command, build("multiply.c")], stdout=file, stderr=file, check=True)
    lines = (tmp_path / "output").read_text().splitlines()
    assert [line[:8] for line in lines[1:6]] == ["own", "right", "function", "cublasSg", "ladder-r"]


def test_verifying_shows_both_errors(run, script):
    done = run("--take-all", "--verify", *script("long_sums"))
    ours, theirs = (float(done.rows[0][name]) for name in ("error", "cublas_error"))
    assert 1e-8 < ours < theirs < 2e-6
    assert re.search(
        r"verified 1 call of f32 against f64: worst error \S+e-[78], cuBLAS's \S+e-7", done.stderr
    )


@pytest.mark.parametrize("letter", "DZ")
def test_verifying_sees_the_last_bits_of_f64(run, script, letter):
    """Plain sums of f64 would agree with those of the tests' cuBLAS, and hide its error."""
    done = run("--take-all", "--verify", *script("long_sums", "plain", letter))
    assert all(1e-17 < float(done.rows[0][name]) < 5e-15 for name in ("error", "cublas_error"))
    assert "64 against compensated sums" in done.stderr


def test_verifying_takes_a_sample_and_leaves_the_results_alone(run, script):
    (row,) = run("--take-all", "--verify", *script("repeated", "100")).rows
    assert (row["calls"], row["verified"], float(row["error"])) == ("100", "3", 0)


@pytest.mark.parametrize("program", [["every_spelling", "wide"], ["pointer_arrays"]], ids=str)
def test_verifying_reads_every_form_of_call(run, script, program):
    rows = run("--take-all", "--verify", *script(*program)).rows
    assert {(row["verified"], row["error"], row["cublas_error"]) for row in rows} == {
        ("1", "0.00e0", "0.00e0")
    }


@pytest.mark.gpu
@pytest.mark.parametrize("program", ["every_spelling", "epilogues", "layouts"])
def test_verifying_reads_every_type_and_epilogue(run, script, program):
    limits = {"f64": 0, "f32": 1e-6, "f16": 1e-3, "bf16": 8e-3, "c32": 1e-6, "c64": 0}
    for row in run("--take-all", "--verify", *script(program)).rows:
        assert float(row["error"]) <= limits[row["c_type"]], row


def test_verifying_finds_a_wrong_result(build, compile_c, run, request, tmp_path, on_gpu):
    if on_gpu:
        pytest.skip("the fault is planted in the stand-in")
    source = tmp_path / "wrong.c"
    right = (request.path.with_name("programs") / "stand_in.c").read_text()
    source.write_text(right.replace("sum *= load(scale, alpha);", "sum *= 2;"))
    wrong = compile_c(source, "-shared", "-DRELEASE=13", name="libcublas.so.13")
    done = run("--take-all", "--verify", compile_c("multiply.c", wrong), "9")
    assert (done.stdout, done.rows[0]["error"], done.rows[0]["cublas_error"]) == (
        "right\n",
        "0.00e0",
        "8.57e-1",
    )


def preloaded(command, **variables):
    env = {**os.environ, "LD_PRELOAD": str(LIBRARY)}
    env |= {f"GEMM_LADDER_{name.upper()}": str(value) for name, value in variables.items()}
    return subprocess.run(command, capture_output=True, text=True, env=env, check=True)


def test_the_library_reports_by_itself_without_the_command(build, tmp_path):
    log, program = tmp_path / "calls.csv", build("multiply.c")
    done = preloaded(["sh", "-c", '"$0" 9; "$0" 10 10', program], take_all=1, log=log)
    assert re.findall(r"took (\d) call", done.stderr) == ["1", "2"]
    assert [line.split(",")[3] for line in log.read_text().splitlines()] == ["m", "9", "10"]
    assert preloaded([sys.executable, "-c", ""]).stderr == ""


def test_a_wrong_variable_is_named_and_the_program_runs(build):
    done = preloaded([build("multiply.c"), "9", "9"], take_all=1, memory="plenty")
    assert done.stdout == "right\n" * 2
    assert re.fullmatch(
        r"ladder-run: .*'plenty' for '--memory.*Every call goes to cuBLAS\n", done.stderr
    )
