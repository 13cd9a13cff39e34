from collections.abc import Callable
from typing import final

__all__ = [
    "View",
    "__version__",
    "check_precision",
    "expected_seconds",
    "get_budget",
    "keep_for_graph",
    "matmul",
    "run",
    "set_budget",
    "set_folder",
]
__version__: str

@final
class View:
    def __new__(cls, name: str, capsule: object, is_conjugated: bool = False) -> View: ...
    @property
    def lies_as_in_blas(self) -> bool: ...
    @property
    def is_plain(self) -> bool: ...

def check_precision(name: str) -> None: ...
def set_folder(folder: str) -> None: ...
def run(arguments: list[str]) -> int: ...
def get_budget() -> int | None: ...
def set_budget(bytes: int | None) -> None: ...
def expected_seconds(
    like: View, sizes: tuple[int, int, int], precision: str, budget: int | None
) -> tuple[float, float]: ...
def keep_for_graph(stream: int, object: object) -> None: ...
def matmul(
    a: View,
    b: View,
    out: View,
    bias: View | None,
    stream: int,
    settings: tuple[str | None, str | None, str | None],
    allocator: tuple[Callable[[int], object], type[Exception]],
) -> None: ...
