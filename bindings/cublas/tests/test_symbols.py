"""Each way in which a program finds a function of cuBLAS."""

import sys

import pytest

LIBRARY = '-DLIBRARY="libcublas.so.13"'
LOADS_PLUGINS = """
import ctypes, sys
for plugin in [ctypes.CDLL(path, int(sys.argv[1])) for path in sys.argv[2:]] * 2:
    plugin.multiply(9)
"""
LOCAL, GLOBAL = "0", "256"


@pytest.mark.parametrize(
    ("flags", "links"),
    [
        pytest.param([], True, id="linked"),
        pytest.param(["-fno-plt"], True, id="linked with no PLT"),
        pytest.param(["-no-pie"], True, id="linked at a fixed address"),
        pytest.param([LIBRARY, "-DSCOPE=RTLD_LOCAL", "-DLOOK_UP=library"], False, id="a handle"),
        pytest.param([LIBRARY, "-DSCOPE=RTLD_GLOBAL", "-DLOOK_UP=RTLD_DEFAULT"], False, id="any"),
        pytest.param([LIBRARY, "-DSCOPE=RTLD_GLOBAL", "-DLOOK_UP=RTLD_NEXT"], False, id="next"),
    ],
)
def test_a_call_is_taken_or_passed_on(build, run, flags, links):
    program = build("multiply.c", *flags, links=links)
    for options, outcome in (["--take-all"], "taken"), ([], "small"):
        done = run(*options, program, "33", "33")
        assert (done.stdout, done.outcomes) == ("right\n" * 2, {outcome: 2})


@pytest.mark.parametrize("scope", [LOCAL, GLOBAL])
def test_cublas_may_be_loaded_late(build, run, scope):
    plugin = build("multiply.c", "-shared", "-DPLUGIN")
    done = run("--take-all", sys.executable, "-c", LOADS_PLUGINS, scope, plugin)
    assert done.outcomes == {"taken": 2}


@pytest.mark.parametrize("scope", [LOCAL, GLOBAL])
def test_each_caller_keeps_its_own_release(build, run, scope):
    """A stand-in refuses the handles of another, and one of release 11 is left alone."""
    plugins = [build("multiply.c", "-shared", "-DPLUGIN", release=each) for each in (12, 11, 13)]
    assert run(sys.executable, "-c", LOADS_PLUGINS, scope, *plugins).outcomes == {"small": 4}


def test_a_plugin_does_not_inherit_the_release_of_one_that_was_closed(build, run):
    program = """
import _ctypes, ctypes, sys
for path in sys.argv[1:]:
    plugin = ctypes.CDLL(path)
    plugin.multiply(9)
    _ctypes.dlclose(plugin._handle)
"""
    plugins = [build("multiply.c", "-shared", "-DPLUGIN", release=each) for each in (11, 12, 13)]
    assert run(sys.executable, "-c", program, *plugins).outcomes == {"small": 2}


def test_another_release_is_named_as_the_cause(build, run):
    done = run("--take-all", build("multiply.c", release=11), "9")
    assert (done.stdout, done.rows) == ("right\n", [])
    assert "neither release 12 nor 13" in done.stderr


def test_a_static_cublas_is_named_as_the_likely_cause(compile_c, run, request):
    stand_in = request.path.with_name("programs") / "stand_in.c"
    done = run(compile_c("multiply.c", stand_in, "-DRELEASE=13"), "9")
    assert (done.stdout, done.rows) == ("right\n", [])
    assert "loaded no libcublas.so: its cuBLAS may be linked statically" in done.stderr
    done = run(compile_c("multiply.c", stand_in, "-DRELEASE=13", "-static"), "9")
    assert "never loaded: the program may be linked statically" in done.stderr


def test_a_program_that_loads_cublas_and_makes_no_call_is_told_so(build, run):
    done = run(build("multiply.c", "-Wl,--no-as-needed", release=13))
    assert "The program loaded cuBLAS, but" in done.stderr


def test_a_probe_finds_no_cublas_that_it_would_not_have_found(run, stand_ins):
    probe = """
import ctypes, sys
for scope in (None, ctypes.RTLD_LOCAL, ctypes.RTLD_GLOBAL):
    if scope is not None:
        ctypes.CDLL(sys.argv[1], scope)
    print(hasattr(ctypes.CDLL(None), "cublasGemmEx"))
"""
    assert run(sys.executable, "-c", probe, stand_ins[13]).stdout.split() == [
        "False",
        "False",
        "True",
    ]


def test_another_preloaded_library_finds_what_comes_after_itself(compile_c, run, tmp_path):
    source = tmp_path / "wrapper.c"
    source.write_text("""
        #define _GNU_SOURCE
        #include <dlfcn.h>
        int getpagesize(void) { return 1 + ((int (*)(void))dlsym(RTLD_NEXT, "getpagesize"))(); }
    """)
    program = [sys.executable, "-c", "import ctypes; print(ctypes.CDLL(None).getpagesize() % 4096)"]
    assert (
        run(*program, variables={"LD_PRELOAD": str(compile_c(source, "-shared"))}).stdout == "1\n"
    )


def test_a_program_with_a_sanitizer_runs(build, run):
    program = build("multiply.c", "-fsanitize=address", release=13)
    assert run(program, "9", variables={"ASAN_OPTIONS": "detect_leaks=0"}).outcomes == {"small": 1}


def test_a_call_may_come_as_the_program_ends(build, run, on_gpu):
    """The emulator frees a thread's stacks before that, if it has made any."""
    sides = ["1024"] * on_gpu
    done = run("--take-all", build("multiply.c"), *sides, "exit")
    assert done.outcomes == {"taken": len(sides) + 1}
