"""A matrix times its own transpose."""

import pytest
import torch

from gemm_ladder import _operator, matmul

TYPES = [torch.float64, torch.float32, torch.bfloat16, torch.complex128, torch.complex64]
# Each gives a matrix or a batch from an array of 2 x 3 x 40 x 24.
PARTS = {
    "a matrix": lambda x: x[0, 0],
    "a block": lambda x: x[0, 0, 1:, 2:21],
    "a batch": lambda x: x[0],
    "a batch of one": lambda x: x[:1, :1],
    "batches that do not merge": lambda x: x[:, :2],
    "a repeated matrix": lambda x: x[0, 0].expand(3, -1, -1),
    "rows": lambda x: x[0, :, :1],
    "a column": lambda x: x[0, 0, :, :1],
    "every other element": lambda x: x[0, :, ::2, ::2],
    "a repeated copy": lambda x: x[0, 0, ::2, ::2].expand(3, -1, -1),
    "a conjugated copy": lambda x: x.conj()[0, 0, ::2, ::2],
    "a negated matrix": lambda x: x[0, 0]._neg_view(),
}


@pytest.fixture
def normal(device):
    torch.manual_seed(0)
    return lambda *shape, dtype: torch.randn(shape, dtype=dtype, device=device)


def assert_product(got, a, b):
    a, b = (x.detach().to(torch.complex128) for x in (a, b))
    assert (got - a @ b).norm() <= 4 * torch.finfo(got.dtype).eps * (a @ b).norm()


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("dtype", TYPES)
def test_it_is_exactly_symmetric_or_hermitian(normal, views, dtype, part):
    x = PARTS[part](normal(2, 3, 40, 24, dtype=dtype))
    for turn in (lambda x: x.mT, lambda x: x.mH):
        for a, b in [(turn(x), x), (x, turn(x))]:
            got = matmul(a, b)
            assert_product(got, a, b)
            assert torch.equal(got, turn(got))
            (of_a, _), (of_b, _), _ = views[-1]
            assert of_a == of_b


@pytest.mark.parametrize("size", [None, 0])
@pytest.mark.parametrize("shape", [(3,), (3001,), (5, 1, 3), (5, 1, 301)], ids=str)
@pytest.mark.parametrize("dtype", [torch.complex128, torch.complex64])
def test_a_squared_norm_is_exactly_real(normal, budget, dtype, shape, size):
    budget(size)
    x = normal(*shape, dtype=dtype)
    column = x.mT if x.ndim > 1 else x
    for a, b in [(x.conj(), column), (x, column.conj())]:
        got, want = matmul(a, b), (a.to(torch.complex128) @ b.to(torch.complex128)).real
        assert ((got.real - want).abs() <= 2 * shape[-1] * torch.finfo(dtype).eps * want).all()
        assert not got.imag.any()


@pytest.mark.parametrize("step", [1, 2])
def test_the_output_may_be_transposed_and_conjugated(normal, step):
    x = normal(40, 24, dtype=torch.complex64)[::step, ::step]
    out = x.new_empty(2 * [x.shape[1]]).mH
    matmul(x.mH, x, out=out)
    assert_product(out, x.mH, x)
    assert torch.equal(out, out.mH)


def test_views_that_only_start_alike_are_two_matrices(integers):
    x = integers(3, 12, 12)
    for a, b in [
        (x[0], x[0]),
        (x[0, ::2, ::2], x[0, ::2, ::2]),
        (x[0, ::2, ::2].T, x[0, :6, ::2]),
        (x[0, ::2, ::2].T, x[0, ::2, :8:2]),
        (x.mT, x[0]),
        (x[:, ::2, ::2].mT, x[0, ::2, ::2]),
        (x[:, None, ::2, ::2].mT, x[:, ::2, ::2]),
        (x[:, None].mT, x),
        (x[0].T._neg_view(), x[0]),
    ]:
        assert torch.equal(matmul(a, b), a @ b), (a.stride(), b.stride())


def test_one_copy_serves_both(integers, monkeypatch):
    copied, dense = [], _operator._Torch.dense
    monkeypatch.setattr(
        _operator._Torch, "dense", lambda self, x: copied.append(x.shape) or dense(self, x)
    )
    x = integers(6, 8)[::2, ::2]
    assert torch.equal(matmul(x.T, x[None]), x.T @ x[None])
    assert copied == [(1, 3, 4)]


@pytest.mark.parametrize("shape", [(5,), (5, 1), (2, 1, 5)], ids=str)
def test_a_bias_is_added_to_the_symmetric_sums(integers, shape):
    x, bias = integers(2, 9, 5), integers(*shape)
    assert torch.equal(matmul(x.mT, x, bias=bias, activation="relu"), (x.mT @ x + bias).relu())


def test_autocast_keeps_one_matrix_and_each_gradient(integers, views, device):
    x = integers(9, 5).requires_grad_()
    twin = x.detach().T.requires_grad_()
    with torch.autocast(device, torch.bfloat16):
        got, want = matmul(twin, x), twin @ x
    (of_a, _), (of_b, _), _ = views[-1]
    assert of_a == of_b
    weights = integers(5, 5, dtype=torch.bfloat16)
    gradients = [torch.autograd.grad(y, (twin, x), weights) for y in (got, want)]
    torch.testing.assert_close([got, gradients[0]], [want, gradients[1]], rtol=0, atol=0)


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_the_compiler_keeps_one_matrix(integers, views, backend):
    x = integers(9, 5)
    gram = torch.compile(lambda x: matmul((y := x + 1).T, y), fullgraph=True, backend=backend)
    assert torch.equal(gram(x), (x + 1).T @ (x + 1))
    (of_a, _), (of_b, _), _ = views[-1]
    assert of_a == of_b


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (0, 3, 2), (1, 1)], ids=str)
def test_sides_may_be_empty(integers, shape):
    x = integers(*shape, dtype=torch.complex64)
    assert torch.equal(matmul(x.mH, x), x.mH @ x)


def test_a_named_rung_needs_no_workspace_for_it(integers, budget):
    x = integers(9, 5)
    budget(0)
    assert torch.equal(matmul(x.T, x, rung="naive"), x.T @ x)
