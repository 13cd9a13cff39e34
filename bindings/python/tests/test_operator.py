"""The operator under autograd, autocast and the compiler, and the layers that use it."""

import copy
import io

import pytest
import torch
from torch import nn

import gemm_ladder.torch
from gemm_ladder import matmul

SHAPES = [
    ((3, 4), (4, 2)),
    ((4,), (4, 2)),
    ((3, 4), (4,)),
    ((2, 3, 4), (4, 2)),
    ((3, 4), (2, 4, 2)),
    ((2, 1, 3, 2), (3, 2, 2)),
    ((2, 0, 4), (4, 2)),
]


def leaves(device, shapes, dtype=torch.float64):
    return [torch.randn(own, dtype=dtype, device=device, requires_grad=True) for own in shapes]


def mlp(device):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(8, 24), nn.GELU(), nn.Linear(24, 5, bias=False)).to(device)


def gradients(model, x):
    return torch.autograd.grad(model(x).square().sum(), list(model.parameters()))


@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_first_and_second_derivatives_are_right(device, shapes):
    assert torch.autograd.gradcheck(matmul, leaves(device, shapes), fast_mode=True)
    assert torch.autograd.gradgradcheck(matmul, leaves(device, shapes), fast_mode=True)


def test_a_forward_derivative_is_refused(device):
    a, b = (own.detach() for own in leaves(device, SHAPES[0]))

    def bare(x):
        return torch.ops.gemm_ladder.matmul(x, b, None, None)

    def nested(x):
        return torch.func.jvp(lambda y: y * matmul(x, b).sum(), (b,), (b,))[1]

    for function in (lambda x: matmul(x, b), bare, nested):
        with pytest.raises(NotImplementedError, match="forward-mode"):
            torch.func.jvp(function, (a,), (a,))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("shapes", "dims"),
    [
        (((5, 3, 4), (2, 4, 2)), (0, None)),
        (((3, 4), (4, 5, 2)), (None, 1)),
        (((4, 5), (5, 2, 4, 3)), (1, 0)),
    ],
    ids=str,
)
def test_vmap_is_one_batch(integers, shapes, dims):
    a, b = (integers(*own) for own in shapes)
    assert torch.equal(torch.vmap(matmul, dims)(a, b), torch.vmap(torch.matmul, dims)(a, b))


def test_a_jacobian_may_be_vectorized(integers):
    operands = (integers(2, 3, 4), integers(4, 2))
    got, want = (
        torch.autograd.functional.jacobian(own, operands, vectorize=True)
        for own in (matmul, torch.matmul)
    )
    torch.testing.assert_close(got, want)


def test_a_gradient_lies_as_its_tensor_does(device):
    x, weight = leaves(device, [(2, 3, 4), (5, 4)])
    (got,) = torch.autograd.grad(matmul(x.detach(), weight.T).sum(), weight)
    assert got.is_contiguous()
    torch.testing.assert_close(got, torch.autograd.grad((x @ weight.T).sum(), weight)[0])


def test_overwriting_a_saved_tensor_is_noticed(device):
    a, b = leaves(device, [(3, 3), (3, 3)])
    saved = b.detach().clone()
    product = matmul(a, saved)
    matmul(a.detach(), b.detach(), out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.sum().backward()


def test_the_registrations_pass_pytorchs_checks(device):
    a, b = leaves(device, SHAPES[3], torch.float32)
    operators = torch.ops.gemm_ladder
    verdicts = torch.library.opcheck(operators.matmul, (a, b, "split", None))
    written = (a.detach(), b.detach(), a.new_zeros(2, 3, 2), None, None)
    assert {*verdicts.values(), *torch.library.opcheck(operators.matmul_out, written).values()} == {
        "SUCCESS"
    }


def test_autocast_lowers_it_as_it_does_a_stock_layer(device):
    stock, x = mlp(device), torch.randn(6, 8, device=device)
    ours = gemm_ladder.torch.convert(copy.deepcopy(stock), "split")
    compiled = torch.compile(ours, fullgraph=True, backend="aot_eager")
    with torch.autocast(device, torch.bfloat16):
        for model in (ours, compiled):
            torch.testing.assert_close(model(x), stock(x), atol=0.02, rtol=0.02)
        assert torch.ops.gemm_ladder.matmul(x, x.T, None, None).dtype == torch.bfloat16
        assert matmul(x.double(), x.double().T).dtype == torch.float64


def test_a_converted_model_learns_the_same(device):
    stock, x = mlp(device), torch.randn(2, 6, 8, device=device)
    ours = copy.deepcopy(stock)
    parameters = list(ours.parameters())
    assert gemm_ladder.torch.convert(ours, precision="split") is ours
    assert all(x is y for x, y in zip(parameters, ours.parameters(), strict=True))
    assert "precision=split" in repr(ours[2])
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        got = gradients(ours, x)
    names = [event.name for event in profile.events()]
    assert not {"aten::mm", "aten::addmm"} & set(names)
    assert "gemm_ladder::matmul" in names
    torch.testing.assert_close(got, gradients(stock, x))


def test_a_converted_model_saves_and_loads(device):
    ours, file = gemm_ladder.torch.convert(mlp(device), precision="split"), io.BytesIO()
    assert ours.state_dict().keys() == mlp(device).state_dict().keys()
    torch.save(ours, file)
    file.seek(0)
    assert torch.load(file, weights_only=False)[0].precision == "split"


def test_convert_leaves_what_it_cannot_vouch_for():
    class Doubled(nn.Linear):
        def forward(self, x):
            return 2 * super().forward(x)

    model = nn.Sequential(Doubled(2, 2), nn.Linear(2, 2), nn.Linear(2, 2))
    model[2].forward = model[2].forward
    with pytest.warns(UserWarning, match=r"stay as they are: \['0', '2'\]"):
        gemm_ladder.torch.convert(model, "split")
    assert list(map(type, model)) == [Doubled, gemm_ladder.torch.Linear, nn.Linear]
    with pytest.warns(UserWarning, match="this ReLU has no nn.Linear"):
        gemm_ladder.torch.convert(nn.ReLU(), "split")
    layer = nn.Linear(2, 2)
    with pytest.raises(ValueError, match="no precision `fast`"):
        gemm_ladder.torch.convert(layer, precision="fast")
    assert type(layer) is nn.Linear


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_model_compiles_whole(device, dynamic):
    torch.compiler.reset()
    stock = mlp(device)
    ours = gemm_ladder.torch.convert(copy.deepcopy(stock), precision="split")
    ours.compile(fullgraph=True, dynamic=dynamic)
    for rows in (6, 7):
        x = torch.randn(2, rows, 8, device=device)
        torch.testing.assert_close(gradients(ours, x), gradients(stock, x))


def test_the_first_call_of_a_process_may_be_a_compiled_one(python, device):
    program = f"""
import torch, gemm_ladder
def both(a, out):
    return gemm_ladder.matmul(gemm_ladder.matmul(a, a), a, out=out) + 1
a = torch.ones(3, 3, device="{device}")
out = torch.empty_like(a)
print(int(torch.compile(both, fullgraph=True, backend="aot_eager")(a, out).sum()), int(out.sum()))
"""
    assert python("-c", program) == "90 81\n"
