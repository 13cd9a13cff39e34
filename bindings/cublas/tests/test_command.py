"""The program is run as it would be without the command."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import gemm_ladder

PACKAGE = Path(gemm_ladder.__file__).parent


def command(*arguments, **more):
    return subprocess.run(
        ["ladder-run", *arguments], capture_output=True, text=True, timeout=60, **more
    )


def test_the_status_the_streams_and_the_arguments_pass_through(run):
    text = 'cat; printf "[%s]" "$@"; echo own >&2; exit 42'
    done = run("sh", "-c", text, "sh", "--verify", "a b", "$HOME;", "", "--", input="in", status=42)
    assert done.stdout == "in[--verify][a b][$HOME;][][--]"
    assert done.stderr.splitlines()[1] == "own"


def test_an_argument_need_not_be_utf8():
    done = subprocess.run([b"ladder-run", b"printf", b"\xff"], capture_output=True)
    assert done.stdout == b"\xff"


def test_the_program_is_the_commands_process_and_has_no_child():
    program = """
import os
try:
    os.waitpid(-1, os.WNOHANG | 0x40000000)  # Of any kind.
except ChildProcessError:
    print(os.getpid())
"""
    arguments = ["ladder-run", sys.executable, "-c", program]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as process:
        assert int(process.communicate(timeout=60)[0]) == process.pid


def test_a_limit_on_the_size_of_files_costs_only_the_summary(build):
    arguments = ["sh", "-c", 'ulimit -f 20000; ladder-run "$0" 9', build("multiply.c")]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert done.stdout == "right\n"
    assert "there will be no summary: `ulimit -f` is too low" in done.stderr


def test_an_empty_variable_counts_as_unset():
    names = ["PRECISION", "MEMORY", "LOG", "VERIFY", "TAKE_ALL"]
    env = {**os.environ, **{f"GEMM_LADDER_{name}": "" for name in names}}
    assert command("true", env=env).returncode == 0


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_comes_once(send):
    program = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGRTMIN])
print(flush=True)
signal.sigwait([signal.SIGRTMIN])
print(signal.sigtimedwait([signal.SIGRTMIN], 0.3))
"""
    arguments = ["ladder-run", sys.executable, "-c", program]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        send(process.pid, signal.SIGRTMIN)
        assert (process.stdout.read(), process.wait()) == (b"None\n", 0)


def test_the_program_inherits_only_the_commands_variables():
    probe = ["sh", "-c", "grep -E '^Sig(Ign|Blk)' /proc/self/status; ls /proc/self/fd; env"]
    env = {"LANG": "C", **{name: os.environ.get(name, "") for name in ("PATH", "PYTHONPATH")}}
    stock = subprocess.check_output(probe, text=True, env=env).splitlines()
    ours = ("LD_PRELOAD=", "ASAN_OPTIONS=", "GEMM_LADDER_")
    lines = command(*probe, env=env).stdout.splitlines()
    assert sorted(line for line in lines if not line.startswith(ours)) == sorted(stock)


def test_a_pipe_ends_when_the_program_closes_it():
    arguments = ["ladder-run", "sh", "-c", "exec >&-; read line"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert (process.stdout.read(), process.poll()) == (b"", None)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ([], 2, "<PROGRAM>"),
        (["--precision", "tf32", "true"], 2, "possible values: split, ieee"),
        (["--memory", "plenty", "true"], 2, "such as 512MiB"),
        (["--memory=-1", "true"], 2, "such as 512MiB"),
        (["--log", "no/such/folder", "true"], 125, "cannot write the log no/such/folder"),
        (["--log", "new.csv", "no such program"], 127, 'cannot run "no such program"'),
        (["--log", "old.csv", "./old.csv"], 126, "Permission denied"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_no_file(tmp_path, arguments, status, words):
    (tmp_path / "old.csv").write_text("old")
    done = command(*arguments, cwd=tmp_path)
    assert (done.returncode, words in done.stderr) == (status, True), done.stderr
    assert "no GEMM call" not in done.stderr
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"old.csv": "old"}


@pytest.mark.parametrize(
    ("folder", "words"), [("my files", "passed on 1 call"), ("a:b", "with a colon")]
)
def test_the_package_may_lie_in_a_folder_with_a_space(build, tmp_path, folder, words):
    shutil.copytree(PACKAGE, tmp_path / folder / "gemm_ladder")
    main = [sys.executable, "-c", "from gemm_ladder._run import main; main()"]
    done = subprocess.run(
        [*main, build("multiply.c"), "9"], cwd=tmp_path / folder, capture_output=True, text=True
    )
    assert words in done.stderr


def test_the_package_has_the_kernels_once():
    fatbin = bytes.fromhex("50ed55ba01001000")
    holders = [file.name for file in PACKAGE.glob("*.so") if fatbin in file.read_bytes()]
    assert holders == ["libgemm_ladder_cublas.so"]
