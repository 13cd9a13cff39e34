"""Runs programs under the wheel's `ladder-run`, with the real cuBLAS or the tests' stand-in."""

import csv
import os
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")
HOST_RUNTIME = Path(__file__).parents[2] / "c/tests/host"


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str
    rows: list

    @property
    def outcomes(self):
        counts = Counter()
        for row in self.rows:
            counts[row["outcome"]] += int(row["calls"])
        return dict(counts)


@pytest.fixture(scope="session")
def compile_c(tmp_path_factory):
    """With the host's compiler, into a new folder."""

    def compile_c(source, *flags, name="program"):
        output = tmp_path_factory.mktemp("build") / name
        strict = ["-std=gnu11", "-O2", "-fPIC", "-Wall", "-Wextra", "-Werror", f"-I{HOST_RUNTIME}"]
        subprocess.run(["cc", *strict, PROGRAMS / source, "-o", output, *flags], check=True)
        return output

    return compile_c


@pytest.fixture(scope="session")
def stand_ins(compile_c):
    """By release. Their symbols have versions, as the real ones' do."""

    def stand_in(release):
        name = f"libcublas.so.{release}"
        flags = ["-shared", f"-DRELEASE={release}", f"-Wl,-soname={name},--default-symver"]
        return compile_c("stand_in.c", *flags, name=name)

    return {release: stand_in(release) for release in (11, 12, 13)}


@pytest.fixture(scope="session")
def build(compile_c, stand_ins, on_gpu, tmp_path_factory):
    """A program that can load cuBLAS, and by default links it. A release names a stand-in."""

    def build(source, *flags, links=True, release=None):
        if on_gpu and not release:
            output = tmp_path_factory.mktemp("build") / "program"
            passed = [
                x
                for flag in flags
                for x in ([] if flag[:2] in ("-D", "-s") else ["-Xcompiler"]) + [flag]
            ]
            command = [
                "nvcc",
                "-O2",
                "-Xcompiler",
                "-fPIC",
                PROGRAMS / source,
                "-o",
                output,
                *passed,
            ]
            subprocess.run([*command, *["-lcublas"] * links], check=True)
            return output
        cublas = stand_ins[release or 13]
        return compile_c(source, *flags, f"-Wl,-rpath={cublas.parent}", *[cublas] * links)

    return build


@pytest.fixture
def run(tmp_path):
    """Under the command, with a log. The program must succeed, unless `status` says otherwise."""

    def run(*arguments, status=0, variables=None, **more):
        log = tmp_path / "calls.csv"
        command = ["ladder-run", "--log", log, *arguments]
        env = {**os.environ, **(variables or {})}
        done = subprocess.run(command, capture_output=True, text=True, env=env, timeout=280, **more)
        print(done.stderr)
        assert done.returncode == status, done.stdout + done.stderr
        with log.open() as file:
            return Run(done.returncode, done.stdout, done.stderr, list(csv.DictReader(file)))

    return run


@pytest.fixture
def script(monkeypatch, stand_ins, on_gpu):
    """The command line of a function in one of the programs in Python."""
    if not on_gpu:
        monkeypatch.setenv("STAND_IN", str(stand_ins[13]))
    return lambda *arguments, file="calls": [sys.executable, PROGRAMS / f"{file}.py", *arguments]
