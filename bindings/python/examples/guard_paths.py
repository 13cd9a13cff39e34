"""Tells which path the guard of precision `split` takes on the tensors of a pretrained model.

    python guard_paths.py [--model NAME] [--tokens N] [--text FILE] [--device D] [--json]

The model makes one pass forwards and backwards over some text, in f32 on the CPU. The operands of
each of its matrix products then go to `ladder matmul --rung split-fp16`, and each result is
compared with an f64 product. It needs PyTorch, Transformers and the command `ladder`, but no GPU:
the emulator gives an H100's bits and paths, and takes some minutes.
"""

import argparse
import json
import math
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

# From the fastest on.
PATHS = ("fp16 parts", "wide fp16 parts", "tf32 parts", "plain f32")
KINDS = ("forward", "input gradient", "weight gradient", "attention")
PATCH_ROWS, PATCH_COLUMNS = 16, 128
# The promise of docs/split.md: a share of |A|·|B|, and for each term the least float.
TOLERANCE, LEAST_FLOAT = 2e-6, 2.0**-149

TEXT = """\
The town lies where the river leaves the hills, and for most of its history it lived from the \
mills along the bank. When the last of them closed, many people expected the place to empty. \
Instead the council bought the old buildings and let them cheaply to anyone who would repair a \
roof. A baker came first, then a printer, and then two sisters who build boats. Today the market \
opens on Wednesday and Saturday mornings, and visitors arrive by train from the coast to walk \
along the water. The school, which had forty children in 1985, now has nearly three hundred. Not \
everyone is pleased. Rents have doubled in ten years, the streets are crowded in summer, and some \
older residents say that they no longer know their neighbours. "We wanted to keep the town \
alive," the mayor told a meeting last spring, "and we did. Now we must decide what kind of town \
it should be." A new bridge is planned for next year, although nobody has yet agreed who will pay \
for it, or on which side of the church the road should pass. In the meantime the ferry still \
crosses every half hour, as it has done for two centuries, carrying bicycles, dogs and the mail.
"""


class Failure(Exception):
    """Its words are for the user."""


@dataclass
class Product:
    kind: str
    a: Tensor
    b: Tensor


@dataclass
class Outcome:
    kind: str
    batch: int
    m: int
    n: int
    k: int
    # More than 1 if it was past the emulator's limit. Its path is then the slowest of theirs.
    panels: int
    path: str
    patches: int
    error: float

    @property
    def operations(self) -> int:
        return 2 * self.batch * self.m * self.n * self.k

    @property
    def all_patches(self) -> int:
        return self.batch * math.ceil(self.m / PATCH_ROWS) * math.ceil(self.n / PATCH_COLUMNS)


class Catcher(TorchDispatchMode):
    """Copies the two factors of every matrix product."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.weights = {weight.untyped_storage().data_ptr() for weight in model.parameters()}
        self.is_backwards = False
        self.products: list[Product] = []

    def __torch_dispatch__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        aten = torch.ops.aten
        if function.overloadpacket in (aten.mm, aten.addmm, aten.bmm, aten.baddbmm):
            a, b = args[-2:]
            self.products.append(Product(self.kind(a, b), a.detach().clone(), b.detach().clone()))
        return function(*args, **(kwargs or {}))

    def kind(self, a: Tensor, b: Tensor) -> str:
        if a.dim() == 3:
            return "attention"
        if not self.is_backwards:
            return "forward"
        has_weight = any(x.untyped_storage().data_ptr() in self.weights for x in (a, b))
        return "input gradient" if has_weight else "weight gradient"


def catch(model: nn.Module, loss_of: Callable[[], Tensor]) -> tuple[list[Product], float]:
    """The products of one pass forwards and backwards, and the loss."""
    catcher = Catcher(model)
    with catcher:
        loss = loss_of()
        catcher.is_backwards = True
        loss.backward()
    return catcher.products, loss.item()


def path_and_patches(line: str) -> tuple[str, int]:
    """From what `ladder matmul` prints."""
    found = re.search(rf"\(({'|'.join(PATHS)})(?:, (\d+) patch(?:es)?)?\)", line)
    if found is None:
        raise Failure(f"ladder names no path of the guard in: {line.strip()}")
    return found[1], int(found[2] or 0)


def worst_error(a: Tensor, b: Tensor, c: Tensor) -> float:
    """As a share of |A|·|B|, beyond what underflow may lose."""
    a, b = a.double(), b.double()
    excess = ((c - a @ b).abs() - a.shape[-1] * LEAST_FLOAT).clamp(min=0)
    return float(torch.where(excess == 0, 0, excess / (a.abs() @ b.abs())).max())


class Ladder:
    """The command, with a folder for its files."""

    def __init__(self, program: str, device: str | None, folder: Path) -> None:
        self.files = [folder / f"{name}.npy" for name in "abc"]
        self.command = [program, "matmul", *map(str, self.files[:2]), "-o", str(self.files[2])]
        self.command += ["--rung", "split-fp16", *(["--device", device] if device else [])]
        self.device_name = ""

    def panels(self, a: Tensor, b: Tensor) -> list[tuple[str, int, float]]:
        """The path, patches and error of a product, or of its halves if the emulator refuses it."""
        for file, x in zip(self.files, (a, b), strict=False):
            np.save(file, x.numpy())
        done = subprocess.run(self.command, capture_output=True, text=True)
        if done.returncode == 0:
            self.device_name = done.stdout.strip().rpartition(") on ")[2]
            c = torch.from_numpy(np.load(self.files[2]))
            return [(*path_and_patches(done.stdout), worst_error(a, b, c))]
        m, n = a.shape[-2], b.shape[-1]
        if "too large for the emulator" not in done.stderr or max(m, n) <= PATCH_COLUMNS:
            raise Failure(f"ladder matmul failed: {done.stderr.strip()}")
        # No patch is cut.
        half = math.ceil(max(m, n) / 2 / PATCH_COLUMNS) * PATCH_COLUMNS
        if m > n:
            return [each for rows in a.split(half, -2) for each in self.panels(rows, b)]
        return [each for columns in b.split(half, -1) for each in self.panels(a, columns)]

    def outcome(self, product: Product) -> Outcome:
        (*batch, m, k), n = product.a.shape, product.b.shape[-1]
        paths, patches, errors = zip(*self.panels(product.a, product.b), strict=True)
        for error in errors:
            if not error <= TOLERANCE:
                raise Failure(f"a {m}x{n}x{k} product is off by {error:.1e} of |A|·|B|")
        path = max(paths, key=PATHS.index)
        sizes = (math.prod(batch), m, n, k)
        return Outcome(product.kind, *sizes, len(paths), path, sum(patches), max(errors))


def shares(kind: str, outcomes: list[Outcome]) -> dict[str, Any]:
    def operations(some: Iterable[Outcome]) -> int:
        return sum(outcome.operations for outcome in some)

    taking = {path: [each for each in outcomes if each.path == path] for path in PATHS}
    return {
        "kind": kind,
        "products": len(outcomes),
        "operations": operations(outcomes),
        "share_of_products": {path: len(taking[path]) / len(outcomes) for path in PATHS},
        "share_of_operations": {
            path: operations(taking[path]) / operations(outcomes) for path in PATHS
        },
        "share_of_patches": sum(each.patches for each in outcomes)
        / sum(each.all_patches for each in outcomes),
        "worst_error": max(each.error for each in outcomes),
    }


def summary(outcomes: list[Outcome]) -> list[dict[str, Any]]:
    """For each kind that there is, and for all."""
    groups = {kind: [each for each in outcomes if each.kind == kind] for kind in KINDS}
    return [shares(kind, group) for kind, group in (groups | {"all": outcomes}).items() if group]


def table(kinds: list[dict[str, Any]]) -> str:
    lines = [["kind", "products", *PATHS, "patches", "worst error"]]
    for row in kinds:
        products, operations = row["share_of_products"], row["share_of_operations"]
        on_paths = [f"{products[path]:.0%} ({operations[path]:.0%})" for path in PATHS]
        rest = [f"{row['share_of_patches']:.2%}", f"{row['worst_error']:.1e}"]
        lines.append([row["kind"], str(row["products"]), *on_paths, *rest])
    return "\n".join(f"{kind:16}" + "".join(f"{x:>17}" for x in rest) for kind, *rest in lines)


def products_of(name: str, text: str, tokens: int) -> tuple[list[Product], dict[str, Any]]:
    """Of a causal language model, with the method by which they were made."""
    import transformers

    words = transformers.AutoTokenizer.from_pretrained(name)(text, return_tensors="pt").input_ids
    model = transformers.AutoModelForCausalLM.from_pretrained(
        name, attn_implementation="eager", dtype=torch.float32
    )
    most = min(words.shape[1], getattr(model.config, "max_position_embeddings", sys.maxsize))
    if not 2 <= tokens <= most:
        raise Failure(f"--tokens must be from 2 to {most} for this text and model, not {tokens}")
    words = words[:, :tokens]
    products, loss = catch(model, lambda: model.eval()(words, labels=words).loss)
    return products, {
        "model": name,
        "revision": model.config._commit_hash,
        "tokens": tokens,
        "loss": loss,
        "method": "Every matrix product of one pass forwards and backwards over one sequence, less"
        " its bias: in f32, with eager attention, no dropout and the next token's cross-entropy.",
        "versions": f"PyTorch {torch.__version__}, Transformers {transformers.__version__}",
    }


def measure(arguments: argparse.Namespace) -> dict[str, Any]:
    text = TEXT if arguments.text is None else arguments.text.read_text()
    products, method = products_of(arguments.model, text, arguments.tokens)
    with tempfile.TemporaryDirectory() as folder:
        ladder, outcomes = Ladder(arguments.ladder, arguments.device, Path(folder)), []
        for product in products:
            outcomes.append(ladder.outcome(product))
            print(f"{len(outcomes)} of {len(products)} products", end="\r", file=sys.stderr)
    return {
        "gpu": ladder.device_name,
        **method,
        "text": "the script's own" if arguments.text is None else arguments.text.name,
        "kinds": summary(outcomes),
        "products": [asdict(outcome) for outcome in outcomes],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Tells the guard's paths on a model's tensors.")
    parser.add_argument(
        "--model", default="distilbert/distilgpt2", help="a causal language model's name or folder"
    )
    parser.add_argument("--tokens", type=int, default=128, help="how many of the text's to take")
    parser.add_argument("--text", type=Path, help="a file, in place of the script's own paragraph")
    parser.add_argument("--device", help="a GPU's index or `emulator`, as `ladder` takes it")
    parser.add_argument("--ladder", default="ladder", help="the command's path")
    parser.add_argument("--json", action="store_true", help="print every figure, as JSON")
    arguments = parser.parse_args()
    try:
        run = measure(arguments)
    except (Failure, ImportError, OSError, ValueError) as error:
        parser.exit(1, f"error: {error}\n")
    if arguments.json:
        print(json.dumps(run, indent=1))
        return
    print(table(run["kinds"]))
    print("Shares are of the products, and in brackets of their operations.")
    print(f"{run['model']} on {run['tokens']} tokens, multiplied on {run['gpu']}.")


if __name__ == "__main__":
    main()
