"""`matmul` on PyTorch's tensors: shapes, layouts, settings and refusals."""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from gemm_ladder import _operator, matmul

TYPES = [torch.float64, torch.float32, torch.float16, torch.bfloat16]


def exact(a, b):
    wide = torch.promote_types(a.dtype, torch.float64)
    return (a.to("cpu", wide) @ b.to("cpu", wide)).to(a.device, a.dtype)


@pytest.mark.usefixtures("no_copies")
@pytest.mark.parametrize("dtype", [*TYPES, torch.complex128, torch.complex64])
@pytest.mark.parametrize(
    "shapes",
    [
        ((33, 17), (17, 9)),
        ((17,), (17, 9)),
        ((33, 17), (17,)),
        ((17,), (17,)),
        ((3, 5, 7), (3, 7, 4)),
        ((3, 5, 7), (7, 4)),
        ((5, 7), (3, 7, 4)),
        ((7,), (2, 3, 7, 4)),
        ((2, 3, 5, 7), (7,)),
        ((2, 1, 5, 7), (3, 7, 4)),
        ((1, 1, 1), (1, 1)),
        ((0, 7), (7, 4)),
        ((5, 0), (0, 4)),
        ((0,), (0,)),
        ((2, 5, 0), (2, 0, 1)),
        ((0, 5, 7), (1, 7, 4)),
        ((2, 5, 7), (7, 0)),
    ],
    ids=str,
)
def test_shapes_are_numpys(integers, shapes, dtype):
    a, b = (integers(*shape, dtype=dtype) for shape in shapes)
    want = exact(a, b)
    assert torch.equal(matmul(a, b), want)
    out = torch.full_like(want, torch.nan)
    assert matmul(a, b, out=out) is out
    assert torch.equal(out, want)


@pytest.mark.usefixtures("no_copies")
@pytest.mark.parametrize("flips", list(itertools.product([False, True], repeat=3)), ids=str)
def test_blocks_and_transposes_are_taken_as_they_lie(integers, flips):
    wholes = [integers(40, 40) for _ in flips]
    a, b, out = (x.T if flip else x for x, flip in zip(wholes, flips, strict=True))
    want = out.clone()
    want[3:23, 1:12] = exact(a[1:21, 2:9], b[5:12, 3:14])
    matmul(a[1:21, 2:9], b[5:12, 3:14], out=out[3:23, 1:12])
    assert torch.equal(out, want)


@pytest.mark.usefixtures("no_copies")
def test_heads_side_by_side_need_no_copy(integers):
    q, k = (integers(2, 6, 3, 4).transpose(1, 2) for _ in "qk")
    assert torch.equal(matmul(q, k.mT), exact(q, k.mT))


def test_any_view_gives_the_product(integers):
    draw = random.Random(1)

    def view(*shape):
        order = draw.sample(range(len(shape)), len(shape))
        steps = [draw.choice([1, 1, 2]) for _ in shape]
        whole = integers(*(shape[i] * steps[i] + 1 for i in order))
        whole = whole.permute(*np.argsort(order).tolist())
        part = whole[tuple(slice(1, None, step) for step in steps)]
        return (
            part.narrow(draw.randrange(len(shape)), 0, 1).expand(shape)
            if draw.random() < 0.2
            else part
        )

    for _ in range(150):
        m, n, k, *batch = (draw.randint(1, 4) for _ in range(draw.randint(3, 6)))
        of_a, of_b = ([draw.choice([size, size, 1]) for size in batch] for _ in "ab")
        a, b = view(*of_a, m, k), view(*of_b[draw.randint(0, 1) :], k, n)
        assert torch.equal(matmul(a, b), exact(a, b)), (a.shape, a.stride(), b.shape, b.stride())


def test_a_view_with_a_pending_negation_is_resolved(integers):
    a, b = torch.complex(integers(3, 1), integers(3, 1)).conj().imag, integers(1, 5)
    assert a.is_neg()
    assert torch.equal(matmul(a, b), exact(a, b))


@pytest.mark.parametrize("negated", ["out", "a and out", "a"])
def test_an_output_may_have_a_pending_negation(integers, negated):
    a, b, out = integers(3, 4), integers(4, 5), integers(3, 5)
    a, out = (
        x._neg_view() if name in negated.split() else x for name, x in [("a", a), ("out", out)]
    )
    assert matmul(a, b, out=out) is out
    assert torch.equal(out, exact(a, b))


def test_a_repeated_input_is_copied_once(integers, monkeypatch):
    copied = []
    dense = _operator._Torch.dense
    monkeypatch.setattr(
        _operator._Torch, "dense", lambda self, x: copied.append(x.shape) or dense(self, x)
    )
    a, b = integers(6, 8)[::2, ::2].expand(50, 3, 4), integers(50, 4, 2)
    assert torch.equal(matmul(a, b), exact(a, b))
    assert copied == [(1, 3, 4)]


@pytest.mark.parametrize("dtype", TYPES[2:])
def test_sixteen_bits_may_give_float32(integers, dtype):
    a, b = integers(5, 9, dtype=dtype) * 32, integers(9, 4, dtype=dtype) * 1024
    assert torch.equal(matmul(a, b, out=integers(5, 4)), exact(a.float(), b.float()))


@pytest.mark.parametrize(
    ("settings", "is_tf32"),
    [
        ({}, False),
        ({"rung": "cp-async"}, False),
        ({"rung": "tf32"}, True),
        ({"rung": "tf32", "precision": "tf32"}, True),
        pytest.param({"precision": "tf32"}, True, marks=pytest.mark.gpu),
    ],
    ids=str,
)
def test_settings_choose_the_arithmetic(device, on_gpu, settings, is_tf32):
    a, b = torch.randn(2, *[2048 if on_gpu else 40] * 2, device=device)
    want = a.double() @ b.double()
    error = (matmul(a, b, **settings) - want).norm() / want.norm()
    assert 1e-4 < error < 1e-3 if is_tf32 else error < 2e-6


@pytest.mark.parametrize(
    ("settings", "is_split"),
    [({}, False), ({"precision": "split"}, True), ({"rung": "split-fp16"}, True)],
    ids=str,
)
def test_split_keeps_a_promise_that_ieee_does_not(device, on_gpu, settings, is_split):
    """On equal terms every addition of plain f32 rounds the same way."""
    m, n, k = (4096, 4096, 4096) if on_gpu else (256, 384, 1024)
    a, b = torch.full((m, k), 0.1, device=device), torch.full((k, n), 0.1, device=device)
    error = (matmul(a, b, **settings).double() / (k * a[0, 0].double() ** 2) - 1).abs().max()
    assert error <= 2e-6 if is_split else 2e-6 < error < 1e-4


@pytest.mark.parametrize(("dtype", "limit"), [(torch.float32, 1.8e-7), (torch.float16, 5e-4)])
def test_a_batch_of_dot_products_is_as_accurate_as_a_loop(device, on_gpu, dtype, limit):
    torch.manual_seed(0)
    shape = (256, 1, 2**22) if on_gpu else (6, 1, 2**17)
    x = torch.rand(shape, device=device, dtype=dtype).div_(8)
    want = torch.stack([row.double().square().sum() for row in x])
    got = matmul(x, x.mT).flatten()
    assert (got / want - 1).abs().max() <= limit
    assert torch.equal(got, torch.cat([matmul(row, row.T)[0] for row in x]))


def scratch_sizes(monkeypatch, most):
    """Those that are asked for, of an allocator that is full beyond `most`."""
    sizes, scratch = [], _operator._Torch.scratch

    def limited(self, beside, size):
        sizes.append(size)
        if size > most:
            raise torch.OutOfMemoryError("it is full")
        return scratch(self, beside, size)

    monkeypatch.setattr(_operator._Torch, "scratch", limited)
    return sizes


def test_the_workspace_keeps_to_its_budget(integers, budget, monkeypatch):
    a, b, sizes = integers(8, 30000), integers(30000, 8), scratch_sizes(monkeypatch, 2**40)
    assert torch.equal(matmul(a, b), exact(a, b))
    budget(sizes[0] - 1)
    assert torch.equal(matmul(a, b), exact(a, b))
    assert all(size < sizes[0] for size in sizes[1:])
    for bad, kind in [(-1, ValueError), (2**70, ValueError), (1e9, TypeError), ("1", TypeError)]:
        with pytest.raises(kind):
            budget(bad)


def test_a_full_allocator_gets_a_plan_that_needs_less(integers, monkeypatch):
    a, b, sizes = integers(8, 30000), integers(30000, 8), scratch_sizes(monkeypatch, 0)
    assert torch.equal(matmul(a, b), exact(a, b))
    assert sizes
    with pytest.raises(torch.OutOfMemoryError, match="it is full"):
        matmul(a[:, :64], b[:64], rung="stream-k")


REFUSALS = [
    (ValueError, "a has 4 columns, but b has 3 rows", lambda a, b, out: dict(b=b[:3])),
    (ValueError, "a scalar is no matrix", lambda a, b, out: dict(a=a[0, 0])),
    (
        ValueError,
        "batches of 2 and 3",
        lambda a, b, out: dict(a=a.expand(2, 4, 4), b=b.expand(3, 4, 4)),
    ),
    (ValueError, r"out has shape \(3, 4\)", lambda a, b, out: dict(out=out[:3])),
    (ValueError, "`out`", lambda a, b, out: dict(a=out)),
    (ValueError, "`out`", lambda a, b, out: dict(b=out.T)),
    (ValueError, "`out`", lambda a, b, out: dict(out=out[:1].expand(4, 4))),
    (ValueError, "`out`", lambda a, b, out: dict(a=a[:2], b=b[:, :2], out=out[::2, ::2])),
    (ValueError, "`out`", lambda a, b, out: dict(a=a.expand(2, 4, 4), out=out.expand(2, 4, 4))),
    (ValueError, "the precisions are ieee, split", lambda a, b, out: dict(precision="fast")),
    (ValueError, "cp-async", lambda a, b, out: dict(rung="fastest")),
    (ValueError, "tf32", lambda a, b, out: dict(rung="tf32", precision="ieee")),
    (ValueError, "f32", lambda a, b, out: dict(rung="mma")),
    (ValueError, "has no gradient", lambda a, b, out: dict(a=a.requires_grad_())),
    (ValueError, "meta", lambda a, b, out: dict(b=b.to("meta"))),
    (TypeError, "b is f64, but a is f32", lambda a, b, out: dict(b=b.double())),
    (TypeError, "out is f32, but a is f64", lambda a, b, out: dict(a=a.double(), b=b.double())),
    (TypeError, "a must be of float64", lambda a, b, out: dict(a=a.int(), b=b.int())),
    (TypeError, "or complex64", lambda a, b, out: dict(a=a.chalf(), b=b.chalf())),
    (TypeError, "out is f32, but a is c32", lambda a, b, out: dict(a=a.cfloat(), b=b.cfloat())),
    (TypeError, "b is c32, but a is f32", lambda a, b, out: dict(b=b.cfloat())),
    (
        ValueError,
        "`bias`: a product of c32 takes none",
        lambda a, b, out: dict(a=a.cfloat(), b=b.cfloat(), out=None, bias=b[0].cfloat()),
    ),
    (
        ValueError,
        "`activation`: a product of c64 takes none",
        lambda a, b, out: dict(a=a.cdouble(), b=b.cdouble(), out=None, activation="relu"),
    ),
    (TypeError, "sparse", lambda a, b, out: dict(a=a.to_sparse())),
    (TypeError, "numpy.ndarray and torch.Tensor", lambda a, b, out: dict(a=np.eye(4))),
    (TypeError, "nested", lambda a, b, out: dict(a=torch.nested.nested_tensor([a, b]))),
    (TypeError, "torch.Tensor and builtins.NoneType", lambda a, b, out: dict(b=None)),
    (TypeError, "rung must be a str", lambda a, b, out: dict(rung=8)),
]


@pytest.mark.parametrize(("kind", "words", "change"), REFUSALS)
def test_a_refusal_names_its_cause_and_writes_nothing(integers, kind, words, change):
    good = {name: integers(4, 4) for name in ("a", "b", "out")}
    before = good["out"].clone()
    with pytest.raises(kind, match=words):
        matmul(**good | change(**good))
    assert torch.equal(good["out"], before)


def test_an_output_among_a_later_input_is_refused(integers):
    whole, b = integers(3, 3, 4, 4), integers(2, 2, 4, 4)
    before = whole.clone()
    with pytest.raises(ValueError, match="among the elements of a"):
        matmul(whole[1:, :2], b, out=whole[:2, :2])
    assert torch.equal(whole, before)


def test_a_side_past_the_limit_is_refused_without_a_copy(integers):
    one = integers(1, 1)
    with pytest.raises(ValueError, match="2147483647"):
        matmul(one.expand(1, 2**40), one.expand(2**40, 1))


def test_threads_share_the_device(integers):
    pairs = [(integers(9 + i, 8), integers(8, 7)) for i in range(16)]
    with ThreadPoolExecutor(4) as pool:
        products = list(pool.map(lambda pair: matmul(*pair), pairs))
    assert all(torch.equal(got, exact(*pair)) for got, pair in zip(products, pairs, strict=True))
