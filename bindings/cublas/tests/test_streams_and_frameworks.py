"""What only a GPU shows."""

import re

import pytest

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(
    ("program", "calls"),
    [
        ("stream_order", 84),
        ("threads_and_contexts", 60),
        ("growing", 18),
        ("queued", 51),
        ("managed_memory", 1),
        ("graphs", 12),
        ("many_graphs", 60),
        ("own_workspace", 1),
    ],
)
def test_every_call_is_taken_and_right(run, script, program, calls):
    done = run(*script(program, file="on_gpu"))
    assert done.outcomes == {"taken": calls}
    assert "split-parts-128x128" in {row["kernel"] for row in done.rows}


def test_calls_are_taken_after_the_device_is_reset(build, run):
    assert run(build("multiply.c"), "2048", "reset", "2048").outcomes == {"taken": 2}


def test_verifying_leaves_a_capture_alone(run, script):
    """The first call is captured, and the tenth is not."""
    (row,) = run("--verify", *script("graphs", file="on_gpu")).rows
    assert (row["calls"], row["verified"]) == ("12", "1")


@pytest.mark.parametrize("mebibytes", [0, 160, 1024])
def test_the_memory_is_capped_however_many_streams_there_are(run, script, mebibytes):
    """The kernels' own code takes a little too."""
    done = run(f"--memory={mebibytes}MiB", *script("many_streams", file="on_gpu"))
    assert int(done.stdout) <= mebibytes + 16
    assert done.outcomes["taken"] > 0


def test_the_program_gets_the_memory_that_it_needs(run, script):
    assert run(*script("full_card", file="on_gpu")).outcomes == {"taken": 2, "taken-with-less": 1}


def test_pytorchs_operator_samples_pass_with_every_call_taken(run, script):
    pytest.importorskip("expecttest", reason="PyTorch's samples import it")
    done = run("--take-all", *script("operator_samples", file="frameworks"))
    assert set(done.stdout.split()) == {"mm", "addmm", "bmm", "baddbmm", "nn.functional.linear"}
    assert done.outcomes.keys() == {"taken"}


@pytest.mark.parametrize("framework", ["cupy", "torch"])
@pytest.mark.parametrize(
    ("dtype", "side"), [("float64", "8192"), ("complex64", "4096"), ("complex128", "4096")]
)
def test_large_products_of_f64_and_complex_types_are_taken(run, script, framework, dtype, side):
    done = run("--verify", *script("large_products", framework, dtype, side, file="frameworks"))
    assert done.outcomes == {"taken": 3}
    # The first, of half the work, gains on any kernel.
    assert all(re.match("split|modular", row["kernel"]) for row in done.rows[-2:])
    limit = 2e-6 if dtype == "complex64" else 1e-13
    assert all(0 < float(row["error"]) < limit for row in done.rows)


@pytest.mark.parametrize("program", ["compiled", "jitted"])
def test_a_compiled_program_is_taken_and_right(run, script, program):
    done = run(
        *script(program, file="frameworks"), variables={"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    )
    of_f32 = {row["outcome"] for row in done.rows if row["a_type"] == "f32"}
    assert "taken" in of_f32
    assert of_f32 <= {"taken", "taken-with-less"}
