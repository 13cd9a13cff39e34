"""The operator under autograd, autocast and the compiler."""

import pytest
import torch

import gemm_ladder.torch  # noqa: F401
from gemm_ladder import _operator, matmul

SHAPES = [
    ((3, 4), (4, 2)),
    ((4,), (4, 2)),
    ((3, 4), (4,)),
    ((2, 3, 4), (4, 2)),
    ((3, 4), (2, 4, 2)),
    ((2, 1, 3, 2), (3, 2, 2)),
    ((2, 0, 4), (4, 2)),
    ((3, 2, 4), (1, 4, 2)),
    ((1, 2, 4), (1, 1, 4, 2)),
    ((0, 2, 4), (1, 4, 2)),
    ((2, 1, 3, 1, 2), (1, 3, 3, 2, 2)),
]


def leaves(device, shapes, dtype=torch.float64):
    return [torch.randn(shape, dtype=dtype, device=device, requires_grad=True) for shape in shapes]


@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_first_and_second_derivatives_are_right(device, shapes):
    assert torch.autograd.gradcheck(matmul, leaves(device, shapes), fast_mode=True)
    assert torch.autograd.gradgradcheck(matmul, leaves(device, shapes), fast_mode=True)


def test_a_forward_derivative_is_refused(device):
    a, b = (x.detach() for x in leaves(device, SHAPES[0]))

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
    a, b = (integers(*shape) for shape in shapes)
    assert torch.equal(torch.vmap(matmul, dims)(a, b), torch.vmap(torch.matmul, dims)(a, b))


def test_a_jacobian_may_be_vectorized(integers):
    operands = (integers(2, 3, 4), integers(4, 2))
    got, want = (
        torch.autograd.functional.jacobian(call, operands, vectorize=True)
        for call in (matmul, torch.matmul)
    )
    torch.testing.assert_close(got, want)


def test_a_gradient_lies_as_its_tensor_does(device):
    x, weight = leaves(device, [(2, 3, 4), (5, 4)])
    (got,) = torch.autograd.grad(matmul(x.detach(), weight.T).sum(), weight)
    assert got.is_contiguous()
    torch.testing.assert_close(got, torch.autograd.grad((x @ weight.T).sum(), weight)[0])


@pytest.mark.parametrize(
    "shapes",
    [((64, 1, 16), (1, 16, 16)), ((1, 16, 16), (64, 16, 1)), ((2, 64, 1, 16), (2, 1, 16, 16))],
    ids=str,
)
def test_the_gradient_of_a_broadcast_matrix_is_never_a_whole_batch(device, monkeypatch, shapes):
    sizes, multiply = [], _operator._multiply

    def watched(a, b, out, *settings):
        sizes.append(out.numel())
        multiply(a, b, out, *settings)

    monkeypatch.setattr(_operator, "_multiply", watched)
    a, b = leaves(device, shapes)
    got, want = (
        torch.autograd.grad(call(a, b).square().sum(), (a, b)) for call in (matmul, torch.matmul)
    )
    torch.testing.assert_close(got, want)
    assert max(sizes) == max(a.numel(), b.numel())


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


def test_autocast_lowers_it_as_it_does_matmul(integers, device):
    x = integers(6, 8)
    compiled = torch.compile(matmul, fullgraph=True, backend="aot_eager")
    with torch.autocast(device, torch.bfloat16):
        for function in (matmul, compiled):
            torch.testing.assert_close(function(x, x.T), x @ x.T)
        assert torch.ops.gemm_ladder.matmul(x, x.T, None, None).dtype == torch.bfloat16
        assert matmul(x.double(), x.double().T).dtype == torch.float64


def test_it_compiles_while_another_thread_imports(python, device):
    program = f"""
import sys, threading, torch, gemm_ladder
def keep_importing():
    while not done.wait(0.001):
        sys.modules[f"late_{{len(sys.modules)}}"] = sys
a, done = torch.ones(3, 3, device="{device}"), threading.Event()
compiled = torch.compile(gemm_ladder.matmul, fullgraph=True, backend="aot_eager")
threading.Thread(target=keep_importing, daemon=True).start()
print(int(compiled(a, a).sum()))
done.set()
"""
    assert python("-c", program) == "27\n"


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
