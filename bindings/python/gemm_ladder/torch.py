"""Linear layers that multiply with gemm-ladder.

    model = gemm_ladder.torch.convert(model, precision="split")

Importing this also registers the operators of `torch.ops.gemm_ladder`, as a loaded graph needs.
"""

import logging
import warnings
from collections import Counter
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.jit import is_scripting  # type: ignore[attr-defined]
from torch.nn import functional

from . import _gain, _native, _pytorch
from ._matmul import Precision

__all__ = ["Linear", "convert", "converted_share"]

Model = TypeVar("Model", bound=nn.Module)

# What is left beyond this share of the weights gets a warning.
_ENOUGH = 0.95


class Linear(nn.Linear):
    """An `nn.Linear` whose products, forwards and backwards, may be those of `gemm_ladder.matmul`.

    They are on plain CUDA tensors, where that is expected to be faster. Every other call is that of
    `nn.Linear`.
    """

    precision: str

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
        weight, bias = self.weight, self.bias
        # TorchScript skips a block only if this is all of its condition.
        if not is_scripting():  # noqa: SIM102
            if _gain.is_expected(input, weight, bias, self.precision):
                return _pytorch.linear(input, weight, bias, self.precision)
        return functional.linear(input, weight, bias)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, precision={self.precision}"


def convert(model: Model, precision: Precision) -> Model:
    """Switches each `nn.Linear` of the model to `Linear`, in place, and returns the model.

    The layers keep their parameters and hooks, so optimizers, tied weights and checkpoints go on
    working. A layer of a subclass, or with a `forward` of its own, may compute something else, and
    is left alone.

    It tells what share of the model's weight matrices it reached: in a warning if it left a layer
    alone or the share is under 95%, and else to the logger `gemm_ladder`.
    """
    _native.check_precision(precision)
    layers = {name: layer for name, layer in model.named_modules() if isinstance(layer, nn.Linear)}
    left = [
        name
        for name, layer in layers.items()
        if type(layer) not in (nn.Linear, Linear) or "forward" in vars(layer)
    ]
    for name in layers.keys() - left:
        layers[name].__class__ = Linear
        layers[name].precision = precision  # type: ignore[assignment]

    share, missed = converted_share(model), _weights(model)[1]
    words = f"convert reached {share:.0%} of the weight matrices of this {type(model).__name__}"
    if missed:
        words += f"; the rest is in {', '.join(kind for kind, _ in missed.most_common(3))}"
    if not layers:
        words += f"; this {type(model).__name__} has no nn.Linear to convert"
    if left:
        words += f"; these layers are no plain nn.Linear, and stay as they are: {left}"
    if left or share < _ENOUGH:
        warnings.warn(words, stacklevel=2)
    else:
        logging.getLogger("gemm_ladder").info(words)
    return model


def converted_share(model: nn.Module) -> float:
    """Of the elements of the model's weight matrices, the part that is in a `Linear`, from 0 to 1.

    Every parameter of two dimensions or more counts, but for embedding tables, and for lazy
    ones that have no size yet.
    """
    reached, missed = _weights(model)
    return reached / max(reached + missed.total(), 1)


def _weights(model: nn.Module) -> tuple[int, Counter[str]]:
    """The elements that are reached, and by the class of their module those that are not."""
    reached, missed = 0, Counter[str]()
    for module in model.modules():
        if isinstance(module, nn.Embedding | nn.EmbeddingBag):
            continue
        for weight in module.parameters(recurse=False):
            if nn.parameter.is_lazy(weight) or weight.dim() < 2:
                continue
            is_ours = type(module) is Linear and "forward" not in vars(module)
            if is_ours and type(weight) is nn.Parameter:
                reached += weight.numel()
            else:
                missed[type(module).__name__] += weight.numel()
    return reached, missed
