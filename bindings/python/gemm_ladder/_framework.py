"""What the native module needs of an array library."""

from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

from . import _native

T = TypeVar("T")


class Framework(ABC, Generic[T]):
    """Memory comes from the library's own allocator, which reuses it in stream order."""

    no_room: type[Exception]
    """What its allocator raises when the device is full."""

    @abstractmethod
    def capsule(self, x: T) -> object:
        """DLPack's, made without waiting for any stream."""

    @abstractmethod
    def dense(self, x: T) -> T:
        """A row-major copy."""

    @abstractmethod
    def broadcast(self, x: T, shape: tuple[int, ...]) -> T:
        """A view that repeats it."""

    @abstractmethod
    def strides(self, x: T) -> tuple[int, ...]:
        """In any unit."""

    @abstractmethod
    def scratch(self, beside: T, size: int) -> T:
        """So many bytes on the same device."""

    @abstractmethod
    def stream(self, x: T) -> int:
        """The caller's current one on that device."""

    def multiply(
        self,
        a: T,
        b: T,
        out: T,
        precision: str | None,
        rung: str | None,
        bias: T | None = None,
        activation: str | None = None,
    ) -> None:
        """All but the bias have two dimensions or more."""
        _native.matmul(
            self._input("a", a),
            self._input("b", b),
            _native.View("out", self.capsule(out)),
            None if bias is None else self._bias(bias, out),
            self.stream(a),
            (precision, rung, activation),
            (lambda size: self.capsule(self.scratch(a, size)), self.no_room),
        )

    def _bias(self, bias: Any, out: Any) -> _native.View:
        """The library takes a whole row or a whole column, so one number is repeated to a row."""
        if bias.ndim == 1:
            bias = bias[None]
        if tuple(bias.shape[-2:]) == (1, 1):
            bias = self.broadcast(bias, (*bias.shape[:-1], out.shape[-1]))
        return self._input("bias", bias)

    def _input(self, name: str, x: T) -> _native.View:
        view = _native.View(name, self.capsule(x))
        if view.lies_as_in_blas:
            return view
        # A matrix that the batch repeats is copied once, and broadcast again.
        whole: Any = x
        once = tuple(slice(None) if stride else slice(1) for stride in self.strides(x)[:-2])
        return _native.View(name, self.capsule(self.dense(whole[once])))
