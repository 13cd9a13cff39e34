"""`matmul` with a bias and an activation, on PyTorch's tensors."""

import random
from functools import partial

import numpy as np
import pytest
import torch
from torch.nn import functional

import gemm_ladder.torch  # noqa: F401
from gemm_ladder import matmul

ACTIVATIONS = {
    None: lambda x: x,
    "relu": torch.relu,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
}
# Of a, b and the bias.
SHAPES = [
    ((5, 7), (7, 4), (4,)),
    ((4, 7), (7, 4), (1, 4)),
    ((4, 7), (7, 4), (4, 1)),
    ((5, 7), (7, 4), ()),
    ((5, 7), (7, 4), (1, 1, 4)),
    ((7,), (7, 4), (4,)),
    ((7,), (7, 4), (1, 4)),
    ((5, 7), (7,), (5,)),
    ((7,), (7,), ()),
    ((7,), (7,), (1,)),
    ((3, 5, 7), (7, 4), (4,)),
    ((3, 5, 7), (7, 4), (5, 1)),
    ((3, 1, 7), (7, 4), (1, 1)),
    ((3, 5, 7), (7, 4), (3, 1, 4)),
    ((3, 5, 7), (7,), (3, 5)),
    ((7,), (3, 7, 4), (3, 1)),
    ((2, 1, 5, 7), (3, 7, 4), (3, 5, 1)),
    ((5, 0), (0, 4), (4,)),
    ((0, 7), (7, 4), (4,)),
]


def ours(a, b, bias, activation=None, **settings):
    return matmul(a, b, bias=bias, activation=activation, **settings)


def stock(a, b, bias, activation=None):
    return ACTIVATIONS[activation](a @ b if bias is None else a @ b + bias)


def leaves(device, shapes, dtype=torch.float64):
    torch.manual_seed(0)
    return [torch.randn(shape, dtype=dtype, device=device, requires_grad=True) for shape in shapes]


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_a_bias_broadcasts_as_in_a_sum(integers, shapes, dtype):
    operands = [integers(*shape, dtype=dtype) for shape in shapes]
    want = stock(*(x.double() for x in operands), "relu").to(dtype)
    assert torch.equal(ours(*operands, "relu"), want)
    out = torch.full_like(want, torch.nan)
    assert ours(*operands, "relu", out=out) is out
    assert torch.equal(out, want)


def test_a_bias_and_an_output_may_lie_in_any_way(integers):
    draw = random.Random(1)
    for _ in range(100):
        m, n, k, *batch = (draw.randint(1, 3) for _ in range(draw.randint(3, 5)))
        of_b, of_bias = ([draw.choice([size, 1]) for size in batch] for _ in range(2))
        sides = draw.choice([(1, n), (m, 1)])
        a, b = integers(*batch, m, k), integers(*of_b, k, n)
        bias = draw.choice(
            [
                integers(*of_bias, *sides, 3)[..., 1],
                integers(*of_bias, 1, 1).expand(*of_bias, *sides),
                integers(*of_bias, *sides)._neg_view(),
            ]
        )
        out = draw.choice([None, integers(*batch, n, m).mT])
        assert torch.equal(ours(a, b, bias, out=out), a @ b + bias), (a.shape, b.shape, bias.shape)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("rung", [None, "cp-async", "split-fp16"])
@pytest.mark.parametrize("has_bias", [False, True])
def test_each_activation_is_pytorchs(integers, activation, rung, has_bias):
    a, b, bias = integers(33, 17) / 8, integers(17, 9), integers(9) if has_bias else None
    a[1, 2] = torch.nan
    want = stock(a.double(), b.double(), bias, activation).float()
    got = ours(a, b, bias, activation, rung=rung)
    torch.testing.assert_close(got, want, rtol=1e-6, atol=1e-6, equal_nan=True)


def test_the_result_is_rounded_once(device):
    a, bias = torch.ones(3, 257, device=device), torch.full((3,), -256.0, device=device)
    halves = (a.bfloat16(), a.bfloat16().T)
    assert (ours(*halves, bias.bfloat16()) == 1).all()
    assert (ours(*halves, bias + 2**-10, out=a.new_empty(3, 3)) == 1 + 2**-10).all()
    compiled = torch.compile(ours, fullgraph=True, backend="aot_eager")
    with torch.autocast(device, torch.bfloat16):
        for function in (ours, compiled):
            torch.testing.assert_close(function(a, a.T, bias), halves[0].new_ones(3, 3))


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("shapes", [SHAPES[i] for i in (0, 2, 3, 6, 7, 10, 16)], ids=str)
def test_first_and_second_derivatives_are_right(device, shapes, activation):
    function = partial(ours, activation=activation)
    assert torch.autograd.gradcheck(function, leaves(device, shapes), fast_mode=True)
    assert torch.autograd.gradgradcheck(function, leaves(device, shapes), fast_mode=True)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("count", "wanted"), [(3, 0), (3, 1), (3, 2), (2, 0)])
def test_one_operand_alone_may_have_a_gradient(device, activation, count, wanted):
    operands = [x.detach() for x in leaves(device, SHAPES[0][:count])] + [None] * (3 - count)
    leaf = operands[wanted].requires_grad_()
    got, want = (
        torch.autograd.grad(call(*operands, activation).square().sum(), leaf)
        for call in (ours, stock)
    )
    torch.testing.assert_close(got, want)


def test_a_forward_derivative_is_refused(device):
    a, b, bias = (x.detach() for x in leaves(device, SHAPES[0]))
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jvp(partial(ours, a, b), (bias,), (bias,))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("shapes", "dims"),
    [
        (((5, 3, 4), (2, 4, 2), (2,)), (0, None, None)),
        (((3, 4), (4, 2), (2, 5)), (None, None, 1)),
        (((2, 3, 4), (4, 5, 2), (5, 3, 1)), (None, 1, 0)),
        (((5, 4), (4,), (5,)), (0, None, 0)),
    ],
    ids=str,
)
def test_vmap_is_one_batch(integers, shapes, dims):
    operands = [integers(*shape) for shape in shapes]
    got, want = (torch.vmap(call, dims)(*operands, activation="relu") for call in (ours, stock))
    assert torch.equal(got, want)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_jacobian_may_be_vectorized(device, activation):
    operands = tuple(leaves(device, [(2, 2, 3), (3, 2), (2,)]))
    got, want = (
        torch.autograd.functional.jacobian(
            partial(call, activation=activation), operands, vectorize=True
        )
        for call in (ours, stock)
    )
    torch.testing.assert_close(got, want)


@pytest.mark.parametrize("activation", ["relu", "gelu"])
def test_it_compiles_whole_at_any_size(device, activation):
    torch.compiler.reset()
    compiled = torch.compile(ours, fullgraph=True, dynamic=True, backend="aot_eager")
    for rows in (5, 6):
        operands = leaves(device, [(2, rows, 7), (7, 4), (rows, 1)])
        got, want = (call(*operands, activation).square() for call in (compiled, stock))
        torch.testing.assert_close(got, want)
        torch.testing.assert_close(*(torch.autograd.grad(y.sum(), operands) for y in (got, want)))
    with torch.no_grad():
        torch.testing.assert_close(compiled(*operands, activation, out=got.detach()).square(), want)


def test_it_is_exported_as_one_node(integers):
    class Layer(torch.nn.Module):
        def forward(self, a, b, bias):
            return ours(a, b, bias, "relu")

    operands = tuple(integers(*shape) for shape in SHAPES[0])
    program = torch.export.export(Layer(), operands)
    calls = [node.target for node in program.graph.nodes if node.op == "call_function"]
    assert calls == [torch.ops.gemm_ladder.fused_matmul.default]
    assert torch.equal(program.module()(*operands), stock(*operands, "relu"))


@pytest.mark.parametrize("activation", [None, "relu", "gelu"])
def test_the_registrations_pass_pytorchs_checks(device, activation):
    a, b, bias = leaves(device, SHAPES[0], torch.float32)
    operators, check = torch.ops.gemm_ladder, torch.library.opcheck
    verdicts = check(operators.fused_matmul, (a, b, "split", None, bias, activation))
    written = (a.detach(), b.detach(), a.new_zeros(5, 4), None, None, bias.detach(), activation)
    assert {*verdicts.values(), *check(operators.matmul_out, written).values()} == {"SUCCESS"}


REFUSALS = [
    (ValueError, "the activations are relu, gelu, gelu_tanh", lambda *_: dict(activation="silu")),
    (TypeError, "activation must be a str", lambda *_: dict(activation=torch.relu)),
    (ValueError, r"shape \(3,\), and the product \(4, 4\)", lambda x, out: dict(bias=x[0, :3])),
    (ValueError, "one row or one column", lambda x, out: dict(bias=x)),
    (ValueError, "must broadcast", lambda x, out: dict(bias=x[:, None])),
    (ValueError, "must broadcast", lambda x, out: dict(b=x[0], bias=x[:, :1], out=out[0])),
    (ValueError, "`out`: it overlaps bias", lambda x, out: dict(bias=out[2])),
    (ValueError, "has no gradient", lambda x, out: dict(bias=x[0].requires_grad_())),
    (ValueError, "bias is on meta", lambda x, out: dict(bias=x[0].to("meta"))),
    (TypeError, "bias is f64, but the result is f32", lambda x, out: dict(bias=x[0].double())),
    (TypeError, "bias must be of float64", lambda x, out: dict(bias=x[0].int())),
    (TypeError, "bias must be dense", lambda x, out: dict(bias=x[0].to_sparse())),
    (TypeError, "numpy.ndarray", lambda *_: dict(bias=np.ones(4, np.float32))),
    (TypeError, "builtins.float", lambda *_: dict(bias=1.0)),
]


@pytest.mark.parametrize(("kind", "words", "change"), REFUSALS)
def test_a_refusal_names_its_cause_and_writes_nothing(integers, kind, words, change):
    good = {name: integers(4, 4) for name in ("a", "b", "out")}
    before = good["out"].clone()
    with pytest.raises(kind, match=words):
        matmul(**good | change(good["a"], good["out"]))
    assert torch.equal(good["out"], before)
