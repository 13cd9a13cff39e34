"""What the native module needs of an array library."""

from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

from . import _native
from ._native import View

T = TypeVar("T")


class Framework(ABC, Generic[T]):
    """Memory comes from the library's own allocator, which reuses it in stream order."""

    no_room: type[Exception]
    """What its allocator raises when the device is full."""

    @abstractmethod
    def capsule(self, x: T) -> object:
        """DLPack's, made without waiting for any stream."""

    @abstractmethod
    def is_conjugated(self, x: T) -> bool:
        """Whether it stands for the conjugates of what its capsule holds."""

    @abstractmethod
    def address(self, x: T) -> int:
        """Of its first element."""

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
        x, y = View("a", self.capsule(a)), View("b", self.capsule(b))
        # Most calls have nothing to conjugate or to copy, and the host is spared the questions.
        if x.is_plain and y.is_plain:
            z = View("out", self.capsule(out))
        else:
            (x, y), z = self._factors(a, b), self._view("out", out)
        _native.matmul(
            x,
            y,
            z,
            None if bias is None else self._bias(bias, out),
            self.stream(a),
            (precision, rung, activation),
            (lambda size: self.capsule(self.scratch(a, size)), self.no_room),
        )

    def is_transpose(self, a: Any, b: Any) -> bool:
        """Whether `a` reads the memory of `b`, with rows for columns."""

        def place(x: Any) -> object:
            axes = enumerate(zip(x.shape[::-1], self.strides(x)[::-1], strict=True))
            return self.address(x), x.dtype, [(i, axis) for i, axis in axes if axis[0] != 1]

        return place(a.swapaxes(-1, -2)) == place(b)

    def _factors(self, a: T, b: T) -> tuple[View, View]:
        """One copy serves a matrix and its transpose, so that their product stays symmetric."""
        x, y = self._view("a", a), self._view("b", b)
        if x.lies_as_in_blas and y.lies_as_in_blas:
            return x, y
        a_once, b_once = self._once(a), self._once(b)
        if not self.is_transpose(a_once, b_once):
            return self._input("a", a), self._input("b", b)
        copy: Any = self.dense(b_once)
        # The copy may have carried out a conjugation that was pending.
        is_conjugated = self.is_conjugated(a) ^ self.is_conjugated(b) ^ self.is_conjugated(copy)
        return View("a", self.capsule(copy.swapaxes(-1, -2)), is_conjugated), self._view("b", copy)

    def _bias(self, bias: Any, out: Any) -> View:
        """The library takes a whole row or a whole column, so one number is repeated to a row."""
        if bias.ndim == 1:
            bias = bias[None]
        if tuple(bias.shape[-2:]) == (1, 1):
            bias = self.broadcast(bias, (*bias.shape[:-1], out.shape[-1]))
        return self._input("bias", bias)

    def _input(self, name: str, x: T) -> View:
        view = self._view(name, x)
        return view if view.lies_as_in_blas else self._view(name, self.dense(self._once(x)))

    def _once(self, x: Any) -> Any:
        """A matrix that the batch repeats is copied once, and broadcast again."""
        return x[tuple(slice(None) if stride else slice(1) for stride in self.strides(x)[:-2])]

    def _view(self, name: str, x: T) -> View:
        return View(name, self.capsule(x), self.is_conjugated(x))
