"""What the tests of all the bindings are told: where the products run, and where to find things."""

import re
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


@pytest.fixture
def blas_tester(request, tmp_path):
    """One of the reference BLAS testers, to be run in `tmp_path`: its program, its input, and what
    reads its report. That gives what is wrong, and the calls of each routine that passed."""
    folder = request.config.getoption("testers").resolve()

    def blas_tester(tester, routines, sides=None, error_exits=True):
        level, kind = tester
        settings = (folder / f"{kind}blat{level}.in").read_text()
        others = rf"^(?!{'|'.join(routines)})(\w+ +)T PUT"
        settings = re.sub(others, r"\1F PUT", settings, flags=re.MULTILINE)
        if sides:
            lines = f"{len(sides)}\n{' '.join(map(str, sides))}"
            settings, found = re.subn(r".*NUMBER OF VALUES OF N\n.*", lines, settings)
            assert found == 1
        if not error_exits:
            settings, found = re.subn(r"T( +LOGICAL FLAG, T TO TEST ERROR EXITS)", r"F\1", settings)
            assert found == 1

        def read():
            """A tester exits with 0 whatever it finds."""
            report = (tmp_path / f"{kind}blat{level}.out").read_text()
            print(report)
            found = re.findall(r".*(?:FAIL|FATAL|SUSPECT|ABANDONED|\*\*\*).*", report)
            found += [] if "END OF TESTS" in report else ["the report is cut short"]
            passed = re.findall(r"(\w+) +PASSED THE COMPUTATIONAL TESTS \( *(\d+) CALLS", report)
            calls = {routine: int(count) for routine, count in passed}
            for routine in routines:
                if error_exits and not re.search(
                    rf"{routine} +PASSED THE TESTS OF ERROR-EXITS", report
                ):
                    found.append(f"{routine} has wrong error exits")
                if routine not in calls:
                    found.append(f"{routine} has wrong results")
            return found, calls

        return folder / f"xblat{tester}", settings, read

    return blas_tester
