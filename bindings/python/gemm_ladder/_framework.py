"""What the native module needs of an array library."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from . import _native

T = TypeVar("T")


class Framework(ABC, Generic[T]):
    """Memory comes from the library's own allocator, which reuses it in stream order."""

    @abstractmethod
    def capsule(self, x: T) -> object:
        """DLPack's, made without waiting for any stream."""

    @abstractmethod
    def dense(self, x: T) -> T:
        """A row-major copy."""

    @abstractmethod
    def scratch(self, beside: T, size: int) -> T:
        """So many bytes on the same device."""

    @abstractmethod
    def stream(self, x: T) -> int:
        """The caller's current one on that device."""

    def multiply(self, a: T, b: T, out: T, precision: str | None, rung: str | None) -> None:
        """All three have two dimensions or more."""
        _native.matmul(
            self._input("a", a),
            self._input("b", b),
            _native.View("out", self.capsule(out)),
            self.stream(a),
            precision,
            rung,
            lambda size: self.capsule(self.scratch(a, size)),
        )

    def _input(self, name: str, x: T) -> _native.View:
        view = _native.View(name, self.capsule(x))
        return view if view.lies_as_in_blas else _native.View(name, self.capsule(self.dense(x)))
