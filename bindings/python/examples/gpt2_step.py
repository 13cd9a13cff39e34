"""One f32 training step of a GPT-2-small-shaped model: stock PyTorch, and with precision `split`.

    python gpt2_step.py [--json]

It times the step, and the linear layers within it, and compares the gradients with those of an f64
run. The weights are GPT-2's initial ones, and the tokens are random, with Zipf's frequencies. It
needs 40 GB on the GPU.
"""

import argparse
import copy
import json
import statistics
from dataclasses import asdict, dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

import gemm_ladder.torch

VOCABULARY, WIDTH, HEADS, DEPTH = 50257, 768, 12, 12
BATCH, TOKENS = 8, 1024
WARM_UP, ROUNDS, STEPS_A_ROUND = 3, 3, 5


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.before_attention, self.before_mlp = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.mix = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        qkv = self.qkv(self.before_attention(x)).split(WIDTH, -1)
        q, k, v = (x.unflatten(-1, (HEADS, -1)).transpose(1, 2) for x in qkv)
        heard = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.mix(heard.transpose(1, 2).flatten(2))
        wide = functional.gelu(self.up(self.before_mlp(x)), approximate="tanh")
        result: Tensor = x + self.down(wide)
        return result


class Gpt2(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(TOKENS, WIDTH)
        self.blocks = nn.Sequential(*(Block() for _ in range(DEPTH)), nn.LayerNorm(WIDTH))
        self.head = nn.Linear(WIDTH, VOCABULARY, bias=False)
        self.head.weight = self.words.weight
        for name, parameter in self.named_parameters():
            if name.endswith("bias"):
                nn.init.zeros_(parameter)
            elif parameter.dim() == 2:
                joins_residual = name.endswith(("mix.weight", "down.weight"))
                nn.init.normal_(parameter, std=0.02 / (2 * DEPTH if joins_residual else 1) ** 0.5)

    def forward(self, text: Tensor) -> Tensor:
        """The loss of guessing each token from those before it."""
        logits = self.head(self.blocks(self.words(text[:, :-1]) + self.places.weight))
        return functional.cross_entropy(logits.flatten(0, 1), text[:, 1:].flatten())


def gradients(model: nn.Module, text: Tensor) -> list[Tensor]:
    return [grad.double() for grad in torch.autograd.grad(model(text), list(model.parameters()))]


def errors(got: list[Tensor], want: list[Tensor]) -> list[float]:
    """Of each parameter's gradient, relative to its norm."""
    return [float((x - y).norm() / y.norm()) for x, y in zip(got, want, strict=True)]


class Trainer:
    def __init__(self, model: nn.Module, text: Tensor) -> None:
        self.model, self.text = model, text
        self.optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
        self.marks: list[torch.cuda.Event] = []

    def step_ms(self) -> float:
        return self._between_marks(whole_step=True)

    def linear_ms(self) -> float:
        """All that runs inside the linear layers, forwards and backwards, bias included."""
        layers = [layer for layer in self.model.modules() if isinstance(layer, nn.Linear)]
        hooks = [
            register(self._mark)
            for layer in layers
            for register in (
                layer.register_forward_pre_hook,
                layer.register_forward_hook,
                layer.register_full_backward_pre_hook,
                layer.register_full_backward_hook,
            )
        ]
        total = self._between_marks(whole_step=False)
        for hook in hooks:
            hook.remove()
        return total

    def _mark(self, *_: object) -> None:
        self.marks.append(torch.cuda.Event(enable_timing=True))
        self.marks[-1].record()

    def _between_marks(self, whole_step: bool) -> float:
        self.marks.clear()
        if whole_step:
            self._mark()
        self.model(self.text).backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        if whole_step:
            self._mark()
        torch.cuda.synchronize()
        pairs = zip(self.marks[::2], self.marks[1::2], strict=True)
        return float(sum(start.elapsed_time(end) for start, end in pairs))


@dataclass
class Figures:
    step_ms: float
    linear_ms: float
    gradient_errors: list[float]


def compare() -> dict[str, Figures]:
    torch.manual_seed(0)
    torch.set_float32_matmul_precision("highest")
    frequencies = 1 / torch.arange(1, VOCABULARY + 1)
    text = frequencies.multinomial(BATCH * (TOKENS + 1), replacement=True).view(BATCH, -1).cuda()
    stock = Gpt2().cuda()
    split = gemm_ladder.torch.convert(copy.deepcopy(stock), precision="split")
    models = {"stock": stock, "split": split}

    exact = gradients(copy.deepcopy(stock).double(), text)
    off = {name: errors(gradients(model, text), exact) for name, model in models.items()}

    trainers = {name: Trainer(model, text) for name, model in models.items()}
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in models}
    # They take turns, so that neither has the cooler card.
    for _ in range(ROUNDS):
        for name, trainer in trainers.items():
            for _ in range(WARM_UP):
                trainer.step_ms()
            times[name] += [(trainer.step_ms(), trainer.linear_ms()) for _ in range(STEPS_A_ROUND)]
    return {
        name: Figures(
            step_ms=statistics.median(step for step, _ in times[name]),
            linear_ms=statistics.median(linear for _, linear in times[name]),
            gradient_errors=off[name],
        )
        for name in models
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Times a GPT-2 step with and without gemm-ladder.")
    parser.add_argument("--json", action="store_true", help="print every figure, as JSON")
    as_json = parser.parse_args().json
    if not torch.cuda.is_available():
        parser.exit(1, "error: PyTorch finds no GPU\n")
    figures = compare()
    if as_json:
        print(json.dumps({name: asdict(row) for name, row in figures.items()}))
        return
    for name, row in figures.items():
        print(
            f"{name}: {row.step_ms:.1f} ms a step, {row.linear_ms:.1f} ms in linear layers;"
            f" the worst gradient is {max(row.gradient_errors):.1e} from f64"
        )
    stock, split = figures["stock"], figures["split"]
    print(
        f"{stock.step_ms / split.step_ms:.2f}x on the step,"
        f" {stock.linear_ms / split.linear_ms:.2f}x in linear layers"
    )


if __name__ == "__main__":
    main()
