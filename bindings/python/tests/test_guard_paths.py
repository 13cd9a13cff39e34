"""The example `guard_paths.py`, but for its download."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch import nn

example = SimpleNamespace(**runpy.run_path(Path(__file__).parents[1] / "examples/guard_paths.py"))


@pytest.fixture
def ladder(request, on_gpu, tmp_path):
    program = request.config.getoption("library") / "ladder"
    if not program.exists():
        pytest.skip(f"it needs the command, as {program}")
    return example.Ladder(str(program), "0" if on_gpu else "emulator", tmp_path)


def test_every_product_is_caught_with_its_kind():
    layer, x = nn.Linear(4, 5), torch.randn(2, 3, 4, requires_grad=True)

    def loss():
        y = layer(x)
        return torch.baddbmm(y[..., :3], y, y.mT).sum()

    products, value = example.catch(layer, loss)
    assert [product.kind for product in products] == [
        "forward",
        *["attention"] * 3,
        "input gradient",
        "weight gradient",
    ]
    assert value == loss().item()
    torch.testing.assert_close(products[0].a @ products[0].b + layer.bias, layer(x).flatten(0, 1))
    torch.testing.assert_close(products[4].a @ products[4].b, x.grad.flatten(0, 1))
    torch.testing.assert_close(products[5].a @ products[5].b, layer.weight.grad)


def test_shares_are_of_products_operations_and_patches():
    outcomes = [
        example.Outcome("forward", 1, 16, 128, 30, 1, "fp16 parts", 0, 1e-7),
        example.Outcome("forward", 1, 16, 128, 10, 1, "tf32 parts", 1, 3e-7),
        example.Outcome("attention", 4, 17, 1, 1, 1, "plain f32", 0, 2e-7),
    ]
    forward, attention, everything = kinds = example.summary(outcomes)
    assert list(forward["share_of_products"].values()) == [0.5, 0, 0.5, 0]
    assert list(forward["share_of_operations"].values()) == [0.75, 0, 0.25, 0]
    assert (attention["kind"], attention["operations"]) == ("attention", 136)
    assert (everything["share_of_patches"], everything["worst_error"]) == (0.1, 3e-7)
    line = " ".join(example.table(kinds).splitlines()[1].split())
    assert line == "forward 2 50% (75%) 0% (0%) 50% (25%) 0% (0%) 50.00% 3.0e-07"


def test_an_error_is_a_share_of_the_terms_magnitudes():
    a, b = torch.tensor([[1.0, -1.0], [0.0, 0.0]]), torch.full((2, 1), 2.0)
    assert example.worst_error(a, b, a @ b) == 0
    assert example.worst_error(a, b, torch.tensor([[1.0], [0.0]])) == 0.25
    assert example.worst_error(a, b, torch.tensor([[0.0], [1e-30]])) == torch.inf


def test_a_line_that_names_no_path_is_an_error():
    with pytest.raises(example.Failure, match="names no path"):
        example.path_and_patches("wrote c.npy: float32 (2, 2), by naive in f32 at precision ieee")


def test_the_command_tells_the_path_and_the_patches(ladder):
    torch.manual_seed(0)
    a, b = torch.rand(40, 128) + 1, torch.rand(128, 24) + 1
    outcome = ladder.outcome(example.Product("forward", a, b))
    assert (outcome.path, outcome.patches, outcome.all_patches) == ("fp16 parts", 0, 3)
    assert 0 < outcome.error < example.TOLERANCE
    a[0, 1:] = 2.0**-24  # One large element among tiny ones: the row is not dense.
    assert ladder.outcome(example.Product("forward", a, b)).path == "wide fp16 parts"
    a[20, 3] = torch.inf
    assert ladder.panels(torch.stack([a, a]), torch.stack([b, b]))[0][1] == 2
    with pytest.raises(example.Failure, match="40x24x128 product is off by nan"):
        ladder.outcome(example.Product("forward", a, b))
    with pytest.raises(example.Failure, match="ladder matmul failed"):
        ladder.panels(a, a)
