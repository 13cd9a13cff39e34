"""Linear layers that multiply with gemm-ladder.

    model = gemm_ladder.torch.convert(model, precision="split")

Importing this also registers the operator `torch.ops.gemm_ladder.matmul`, as a loaded graph needs.
"""

import warnings
from typing import TypeVar

import torch
from torch import Tensor, nn

from . import _native, _operator  # noqa: F401
from ._matmul import Precision, matmul

__all__ = ["Linear", "convert"]

Model = TypeVar("Model", bound=nn.Module)


class Linear(nn.Linear):
    """An `nn.Linear` whose products, forwards and backwards, are those of `gemm_ladder.matmul`."""

    precision: Precision

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: torch.device | str | int | None = None,
        dtype: torch.dtype | None = None,
        *,
        precision: Precision,
    ) -> None:
        _native.check_precision(precision)
        super().__init__(in_features, out_features, bias, device, dtype)
        self.precision = precision

    def forward(self, input: Tensor) -> Tensor:
        product = matmul(input, self.weight.T, precision=self.precision)
        return product if self.bias is None else product + self.bias.to(product.dtype)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, precision={self.precision}"


def convert(model: Model, precision: Precision) -> Model:
    """Switches each `nn.Linear` of the model to `Linear`, in place, and returns the model.

    The layers keep their parameters and hooks, so optimizers, tied weights and checkpoints go on
    working. A layer of a subclass, or with a `forward` of its own, may compute something else. It
    is left alone, with a warning.
    """
    _native.check_precision(precision)
    layers = {name: own for name, own in model.named_modules() if isinstance(own, nn.Linear)}
    left = [
        name
        for name, own in layers.items()
        if type(own) not in (nn.Linear, Linear) or "forward" in vars(own)
    ]
    if not layers:
        warnings.warn(f"this {type(model).__name__} has no nn.Linear to convert", stacklevel=2)
    if left:
        warnings.warn(
            f"these layers are no plain nn.Linear, and stay as they are: {left}", stacklevel=2
        )
    for name in layers.keys() - left:
        layers[name].__class__ = Linear
        layers[name].precision = precision  # type: ignore[assignment]
    return model
