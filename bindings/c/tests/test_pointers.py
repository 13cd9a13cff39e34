"""Alpha and beta in device memory, and batches that are arrays of pointers."""

import ctypes

import numpy as np
import pytest
from operands import PAIRS, TYPES, drawn, integers, mixed, scalars, stored

M, N, K, COUNT = 35, 19, 21, 3


@pytest.fixture
def on_device(api):
    """Sets that pointer mode, and puts numbers there."""
    assert api.SetPointerMode(api.POINTER_MODE_DEVICE) == 0
    return lambda dtype, *values: [api.put(np.array([value], dtype)) for value in values]


def pointers(api, matrices):
    return api.put(np.array([api.address(matrix) for matrix in matrices], np.uint64))


def test_the_pointer_mode_is_that_of_the_handle(api):
    assert api.get("PointerMode", ctypes.c_int) == api.POINTER_MODE_HOST == 0
    assert api.SetPointerMode(api.POINTER_MODE_DEVICE) == 0
    assert api.SetPointerMode(2) == api.STATUS_INVALID_VALUE
    assert "`mode`: it is 2, but must be one of 0, 1" in api.error
    assert api.SetStream(None) == 0
    assert api.get("PointerMode", ctypes.c_int) == api.POINTER_MODE_DEVICE == 1
    assert api.GetPointerMode(None) == api.STATUS_INVALID_VALUE
    assert api.library.ladderSetPointerMode(None, 0) == api.STATUS_NOT_INITIALIZED


@pytest.mark.parametrize("kind", "SDHCZ")
@pytest.mark.parametrize("form", ["", "StridedBatched", "Batched"])
@pytest.mark.parametrize(("alpha", "beta"), [(2, -1), (0, 3), (2, 0), (0, 0)])
def test_a_gemm_reads_its_scalars_on_the_device(api, on_device, kind, form, alpha, beta):
    """What a zero multiplies holds NaN."""
    dtype, count = TYPES[kind], COUNT if form else 1
    a, b, c = (integers(count, *sides, dtype=dtype) for sides in [(K, M), (N, K), (N, M)])
    want = alpha * b @ a + beta * c
    a, b, c = (api.put(x if by else x * np.nan) for x, by in [(a, alpha), (b, alpha), (c, beta)])
    alpha, beta = on_device(dtype, alpha, beta)
    if form == "StridedBatched":
        rest = (a, M, M * K, b, K, K * N, beta, c, M, M * N, count)
    elif form == "Batched":
        rest = (pointers(api, a), M, pointers(api, b), K, beta, pointers(api, c), M, count)
    else:
        rest = (a, M, b, K, beta, c, M)
    status = getattr(api, f"{kind}gemm{form}")(api.OP_N, api.OP_N, M, N, K, alpha, *rest)
    assert status == 0, api.error
    assert np.array_equal(api.fetch(c), want)


@pytest.mark.parametrize(
    "name", [*(f"{kind}{op}" for kind in "SDCZ" for op in ("gemv", "symv")), "Chemv", "Zhemv"]
)
def test_a_product_with_a_vector_reads_its_scalars_on_the_device(api, on_device, name):
    dtype = TYPES[name[0]]
    a, x, y = integers(M, M, dtype=dtype), integers(M, dtype=dtype), integers(M, dtype=dtype)
    a += a.conj().T if "hemv" in name else a.T
    values = integers(2, dtype=dtype) + 3
    (alpha, beta), out = on_device(dtype, *values), api.put(y)
    head = (api.OP_N, M, M) if "gemv" in name else (api.FILL_MODE_UPPER, M)
    rest = (api.put(a), M, api.put(x), 1, beta, out, 1)
    assert getattr(api, name)(*head, alpha, *rest) == 0, api.error
    assert np.array_equal(api.fetch(out), values[0] * a.T @ x + values[1] * y)


def test_bad_scalars_on_the_device_are_refused(api, on_device):
    ones, c = api.put(np.ones(4, np.float32)), api.put(np.full(4, 7, np.float32))
    one, zero = on_device(np.float32, 1, 0)
    for alpha, a, beta, words in [
        (None, ones, one, "`alpha`: it is null"),
        (one, ones, api.address(ones) + 2, "not a multiple of the element size"),
        (one, ones, c[3:], "`c`: it overlaps beta"),
        (zero, None, one, "`a`: it is null"),
    ]:
        status = api.Sgemm(api.OP_N, api.OP_N, 2, 2, 2, alpha, a, 2, ones, 2, beta, c, 2)
        assert status == api.STATUS_INVALID_VALUE
        assert words in api.error
    assert (api.fetch(c) == 7).all()


@pytest.mark.parametrize("is_on_device", [False, True])
@pytest.mark.parametrize("pair", PAIRS)
def test_pointers_may_be_in_any_order_and_repeat_an_input(api, pair, is_on_device):
    """The matrices have odd sizes, so that most are aligned to an element only."""
    (inner, outer), ((of_inputs, of_c), of_scalars, tail) = pair.split(), mixed(api, pair)
    shapes, (alpha, beta) = (
        [(COUNT, M, K), (COUNT, N, K), (COUNT + 1, N, M + 2)],
        scalars(of_scalars),
    )
    a, b, c = (integers(*shape, dtype=drawn(inner)) for shape in shapes)
    in_a, in_b, in_c, want = [2, 0, 1], [1, 1, 0], [3, 0, 1], c.copy()
    want[in_c, :, :M] = alpha * b[in_b] @ a[in_a].mT + beta * c[in_c, :, :M]
    a, b, c = api.put(stored(a, inner)), api.put(stored(b, inner)), api.put(stored(c, outer))
    lists = [pointers(api, [x[i] for i in order]) for x, order in [(a, in_a), (b, in_b), (c, in_c)]]
    alpha, beta = map(api.put, (alpha, beta)) if is_on_device else (alpha, beta)
    assert api.SetPointerMode(is_on_device) == 0
    head = (api.OP_T, api.OP_N, M, N, K, alpha, lists[0], of_inputs, K, lists[1], of_inputs, K)
    assert api.GemmBatchedEx(*head, beta, lists[2], of_c, M + 2, COUNT, *tail) == 0, api.error
    assert np.array_equal(api.fetch(c), stored(want, outer))


def test_arrays_that_are_not_read_may_be_null(api):
    c, zero, two = api.put(np.ones((2, 4), np.float32)), np.array(0, np.float32), scalars()[0]
    head, listed = (api.OP_N, api.OP_N, 2, 2, 2), pointers(api, c)
    assert api.SgemmBatched(*head, two, None, 2, None, 2, two, None, 2, 0) == 0, api.error
    assert api.SgemmBatched(*head, zero, None, 2, None, 2, two, listed, 2, 2) == 0, api.error
    assert (api.fetch(c) == 2).all()


def test_bad_arrays_are_refused(api):
    ones, c = api.put(np.ones((2, 4), np.float32)), api.put(np.full((2, 4), 7, np.float32))
    inputs, outputs, (alpha, beta) = pointers(api, ones), pointers(api, c), scalars()
    for a, ldc, count, words in [
        (None, 2, 2, "`a`: it is null"),
        (api.address(inputs) + 4, 2, 2, "not a multiple of a pointer's size"),
        (outputs, 2, 2, "`c`: it overlaps a"),
        (inputs, 1, 2, "`ldc`: it is 1"),
        (inputs, 2, -1, "`count`: it is -1"),
    ]:
        rest = (alpha, a, 2, inputs, 2, beta, outputs, ldc, count)
        assert api.SgemmBatched(api.OP_N, api.OP_N, 2, 2, 2, *rest) == api.STATUS_INVALID_VALUE
        assert words in api.error
    assert (api.fetch(c) == 7).all()


@pytest.mark.gpu
def test_a_graph_reads_the_scalars_and_pointers_of_the_moment(api, on_device):
    cupy, runtime = api.xp, api.xp.cuda.runtime
    a, c = cupy.ones((1, 256, 256), np.float32), cupy.zeros((2, 256, 256), np.float32)
    inputs, outputs = pointers(api, a), pointers(api, c[:1])
    (alpha, beta), stream = on_device(np.float32, 1, 0), runtime.streamCreate()
    assert api.SetStream(stream) == 0
    runtime.streamBeginCapture(stream)
    rest = (alpha, inputs, 256, inputs, 256, beta, outputs, 256, 1)
    assert api.SgemmBatched(api.OP_N, api.OP_N, 256, 256, 256, *rest) == 0, api.error
    graph = runtime.graphInstantiate(runtime.streamEndCapture(stream))
    runtime.graphLaunch(graph, 0)
    alpha *= 3
    outputs[:] = pointers(api, c[1:])
    runtime.graphLaunch(graph, 0)
    assert (c[0] == 256).all()
    assert (c[1] == 768).all()
    runtime.streamDestroy(stream)
