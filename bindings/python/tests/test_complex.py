"""Complex tensors, whose conjugation may be pending."""

import itertools

import pytest
import torch

import gemm_ladder.torch  # noqa: F401
from gemm_ladder import matmul

TYPES = [torch.complex64, torch.complex128]
# A view of the same shape and values, with each combination of pending changes.
PENDING = {
    "none": lambda x: x,
    "conj": lambda x: x.conj_physical().conj(),
    "neg": lambda x: (-x)._neg_view(),
    "both": lambda x: (-x).conj_physical().conj()._neg_view(),
}


def through_dispatcher(a, b, out=None):
    if out is None:
        return torch.ops.gemm_ladder.matmul(a, b, None, None)
    torch.ops.gemm_ladder.matmul_out(a, b, out, None, None)
    return out


@pytest.mark.usefixtures("no_copies")
@pytest.mark.parametrize("call", [matmul, through_dispatcher])
@pytest.mark.parametrize("dtype", TYPES)
def test_a_pending_conjugation_is_never_copied(integers, views, dtype, call):
    for flags in itertools.product([False, True], repeat=3):
        wholes = [integers(*shape, dtype=dtype) for shape in [(2, 7, 5), (7, 4), (2, 5, 4)]]
        a, b, out = (x.conj() if flag else x for x, flag in zip(wholes, flags, strict=True))
        want = (a.mT.cpu() @ b.cpu()).to(a.device)
        assert torch.equal(call(a.mT, b), want)
        assert call(a.mT, b, out=out) is out
        assert torch.equal(out, want)
        assert views[-1] == [(x.data_ptr(), x.is_conj()) for x in (a, b, out)]


@pytest.mark.parametrize("of_out", PENDING)
@pytest.mark.parametrize("step", [1, 2])
def test_pending_changes_combine_with_each_other_and_with_copies(integers, of_out, step):
    a, b, out = (integers(*shape, dtype=torch.complex64) for shape in [(6, 8), (8, 4), (6, 4)])
    part = (slice(None, None, step),) * 2
    want, out = a[part] @ b[part], PENDING[of_out](out[part].contiguous())
    for of_a, of_b in itertools.product(PENDING.values(), repeat=2):
        assert torch.equal(matmul(of_a(a)[part], of_b(b)[part]), want)
        assert torch.equal(matmul(of_a(a)[part], of_b(b)[part], out=out.zero_()), want)


@pytest.mark.parametrize(
    "shapes", [((3, 4), (4, 2)), ((4,), (2, 4, 2)), ((2, 1, 3, 2), (3, 2, 2))], ids=str
)
@pytest.mark.parametrize(
    "function",
    [matmul, lambda a, b: matmul(a.conj(), b).conj(), lambda a, b: matmul(b.mH, b) * a.sum()],
    ids=["plain", "conjugated", "hermitian"],
)
def test_derivatives_have_the_right_conjugates(device, shapes, function):
    leaves = [torch.randn(x, dtype=TYPES[1], device=device, requires_grad=True) for x in shapes]
    assert torch.autograd.gradcheck(function, leaves, fast_mode=True)
    assert torch.autograd.gradgradcheck(function, leaves, fast_mode=True)


@pytest.mark.filterwarnings("ignore:Torchinductor does not support code generation for complex")
@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_the_compiler_keeps_the_conjugates(integers, backend):
    def both(call, a, b):
        return call(a.mH, b), call(b.mT, a.conj())

    torch.compiler.reset()
    compiled = torch.compile(both, fullgraph=True, backend=backend, dynamic=True)
    for k in (5, 6):
        a, b = (integers(k, side, dtype=TYPES[0]).requires_grad_() for side in (3, 4))
        got, want = compiled(matmul, a, b), both(torch.matmul, a, b)
        weights = [integers(*x.shape, dtype=x.dtype) for x in want]
        gradients = [torch.autograd.grad(x, (a, b), weights) for x in (got, want)]
        torch.testing.assert_close([got, gradients[0]], [want, gradients[1]], rtol=0, atol=0)


@pytest.mark.filterwarnings("ignore:Torchinductor does not support code generation for complex")
@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
@pytest.mark.parametrize("pending", ["none", "conj"])
def test_the_compiler_writes_to_a_complex_output(integers, backend, pending):
    torch.compiler.reset()
    a, b, out = (PENDING[pending](integers(4, 4, dtype=TYPES[0])) for _ in range(3))
    torch.compile(matmul, fullgraph=True, backend=backend)(a, b, out=out)
    assert torch.equal(out, a @ b)


def test_transforms_take_complex_tensors(integers, device):
    a, b = integers(2, 4, 3, dtype=TYPES[0]), integers(4, 2, dtype=TYPES[0])
    assert torch.equal(torch.vmap(lambda x: matmul(x.mH, b))(a), a.mH @ b)
    with torch.autocast(device, torch.bfloat16):
        assert torch.equal(matmul(a.mH, b), a.mH @ b)
    fake = matmul(a.to("meta").mH, b.to("meta"))
    assert (fake.shape, fake.dtype, fake.is_conj()) == ((2, 3, 2), TYPES[0], False)
    arguments = (a.requires_grad_().mH, b, None, None)
    assert {*torch.library.opcheck(torch.ops.gemm_ladder.matmul, arguments).values()} == {"SUCCESS"}


@pytest.mark.parametrize(
    ("dtype", "rung"),
    [
        (torch.float64, "modular-int8"),
        (torch.complex128, "modular-int8"),
        (torch.complex64, "split-fp16"),
    ],
)
def test_split_keeps_the_bound_of_its_type(device, on_gpu, dtype, rung):
    torch.manual_seed(0)
    m, k = (4096, 4096) if on_gpu else (24, 256)
    a, b = torch.randn(2, k, m, dtype=dtype, device=device)
    want = a.mH.to(torch.complex128) @ b.to(torch.complex128)
    bound = k * torch.finfo(dtype).eps * (a.mT.abs() @ b.abs())
    for settings in ({"precision": "split"}, {"rung": rung}):
        got = matmul(a.mH, b, **settings)
        assert ((got - want).abs() <= bound).all()
        assert (got - want).norm() <= k**0.5 * torch.finfo(dtype).eps * want.norm()
        # On the emulator the product is too small for the planner to leave plain arithmetic.
        if on_gpu or "rung" in settings:
            assert not torch.equal(got, matmul(a.mH, b))
