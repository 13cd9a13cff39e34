from collections.abc import Callable
from typing import final

__all__ = ["View", "__version__", "check_precision", "matmul"]
__version__: str

@final
class View:
    def __new__(cls, name: str, capsule: object) -> View: ...
    @property
    def lies_as_in_blas(self) -> bool: ...

def check_precision(name: str) -> None: ...
def matmul(
    a: View,
    b: View,
    out: View,
    stream: int,
    precision: str | None,
    rung: str | None,
    scratch: Callable[[int], object],
) -> None: ...
