"""What the reference testers leave out: batches, 16 bits, the handle's settings, and refusals."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from operands import PAIRS, TYPES, drawn, integers, mixed, scalars, stored


def sgemm(api, a, b, c, /, **changes):
    """The arguments for C = A B, each of which NumPy sees transposed."""
    (k, m), (n, _) = a.shape, b.shape
    one, zero = np.array(1, np.float32), np.array(0, np.float32)
    arguments = dict(transa=api.OP_N, transb=api.OP_N, m=m, n=n, k=k, alpha=one, a=a, lda=m)
    return {**arguments, "b": b, "ldb": k, "beta": zero, "c": c, "ldc": m, **changes}.values()


@pytest.mark.parametrize("kind", "SDHCZ")
@pytest.mark.parametrize("count", [None, 0, 5])
def test_gemm_with_one_a_and_padded_columns(api, kind, count):
    (m, n, k), dtype, members = (35, 19, 21), TYPES[kind], 1 if count is None else count
    a, b = integers(m, k + 1, dtype=dtype), integers(members, n, k, dtype=dtype)
    c = integers(members, n, m + 2, dtype=dtype)
    want, (alpha, beta), out = c.copy(), scalars(dtype), api.put(c)
    want[..., :m] = alpha * b @ a[:, :k].T + beta * c[..., :m]
    head, a, b = (api.OP_T, api.OP_N, m, n, k, alpha), api.put(a), api.put(b)
    if count is None:
        status = getattr(api, f"{kind}gemm")(*head, a, k + 1, b, k, beta, out, m + 2)
    else:
        tail = (a, k + 1, 0, b, k, n * k, beta, out, m + 2, n * (m + 2), count)
        status = getattr(api, f"{kind}gemmStridedBatched")(*head, *tail)
    assert status == 0, api.error
    assert np.array_equal(api.fetch(out), want)


@pytest.mark.parametrize("count", [None, 3])
@pytest.mark.parametrize("types", PAIRS)
def test_gemm_ex(api, types, count):
    (m, n, k), (inner, outer), members = (17, 40, 24), types.split(), count or 1
    a, b, c = (integers(members, *sides, dtype=drawn(inner)) for sides in [(k, m), (k, n), (n, m)])
    (of_inputs, of_c), of_scalars, tail = mixed(api, types)
    alpha, beta = scalars(of_scalars)
    want = stored(alpha * b.mT.conj() @ a + beta * c, outer)
    a, b, c = api.put(stored(a, inner)), api.put(stored(b, inner)), api.put(stored(c, outer))
    head = (api.OP_N, api.OP_C, m, n, k, alpha, a, of_inputs, m)
    if count is None:
        status = api.GemmEx(*head, b, of_inputs, n, beta, c, of_c, m, *tail)
    else:
        rest = (m * k, b, of_inputs, n, n * k, beta, c, of_c, m, m * n, count)
        status = api.GemmStridedBatchedEx(*head, *rest, *tail)
    assert status == 0, api.error
    assert np.array_equal(api.fetch(c), want)


@pytest.mark.parametrize("kind", "CZ")
def test_complex_symv_does_not_conjugate(api, kind):
    n, dtype = 37, TYPES[kind]
    a, x, y = integers(n, n, dtype=dtype), integers(n, dtype=dtype), integers(n, dtype=dtype)
    whole, (alpha, beta), out = np.triu(a) + np.triu(a, 1).T, scalars(dtype), api.put(y)
    operands = (api.put(a), n, api.put(x), -1, beta, out, 1)
    assert getattr(api, f"{kind}symv")(api.FILL_MODE_LOWER, n, alpha, *operands) == 0
    assert np.array_equal(api.fetch(out), alpha * whole @ x[::-1] + beta * y)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"transb": 3}, "`transb`: it is 3, but must be one of 0, 1, 2"),
        ({"m": -1}, "`m`: it is -1"),
        ({"k": 2**31}, "`k`: 2147483648 is past the limit"),
        ({"n": 2**32 + 4}, "`n`: 4294967300 is past the limit"),
        ({"lda": 3}, "`lda`: it is 3, but must be at least 4"),
        ({"ldb": 2**63 - 1}, "`b`: the matrix runs past the end of the address space"),
        ({"alpha": None}, "`alpha`: it is null"),
        ({"a": None}, "`a`: it is null"),
        ({"b": 4098}, "`b`: 0x1002 is not a multiple of the element size"),
    ],
)
def test_a_refusal_names_its_argument_and_leaves_the_output(api, changes, words):
    ones, c = api.put(np.ones((4, 4), np.float32)), api.put(np.full((4, 4), 7, np.float32))
    assert api.Sgemm(*sgemm(api, ones, ones, c, **changes)) == api.STATUS_INVALID_VALUE
    assert words in api.error
    assert (api.fetch(c) == 7).all()


def test_overlaps_strides_and_types_are_refused(api):
    x, y = api.put(np.ones((2, 4, 4), np.float32)), api.put(np.ones((2, 4, 4), np.float32))
    assert api.Sgemm(*sgemm(api, x[0], x[1], x[0])) == api.STATUS_INVALID_VALUE
    assert "`c`: it overlaps a" in api.error
    head, (alpha, beta) = (api.OP_N, api.OP_N, 4, 4, 4), scalars()
    for strides, words in [((-16, 16), "`stride_a`: it is -16"), ((16, 15), "overlap each other")]:
        tail = (x, 4, strides[0], x, 4, 0, beta, y, 4, strides[1], 2)
        assert api.SgemmStridedBatched(*head, alpha, *tail) == api.STATUS_INVALID_VALUE
        assert words in api.error
    tail = (x, api.R_16F, 4, x, api.R_16BF, 4, beta, y, api.R_32F, 4, api.COMPUTE_32F, -1)
    assert api.GemmEx(*head, alpha, *tail) == api.STATUS_NOT_SUPPORTED
    assert "types [2, 14, 0]" in api.error
    tail = (x, api.C_32F, 4, x, api.C_32F, 4, beta, y, api.C_32F, 4, api.COMPUTE_64F, -1)
    assert api.GemmEx(*head, alpha, *tail) == api.STATUS_NOT_SUPPORTED
    assert (api.fetch(x) == 1).all()
    assert (api.fetch(y) == 1).all()


def test_what_is_not_read_may_be_null(api):
    c, zero, two = api.put(np.ones(4, np.float32)), np.array(0, np.float32), scalars()[0]
    assert api.Sgemm(api.OP_N, api.OP_N, 2, 2, 2, zero, None, 2, None, 2, two, c, 2) == 0
    assert api.Sgemm(api.OP_N, api.OP_N, 2, 2, 0, two, None, 2, None, 1, two, c, 2) == 0
    assert api.Sgemv(api.OP_N, 4, 4, zero, None, 4, None, 1, two, c, 1) == 0
    assert api.Sgemv(api.OP_N, 4, 0, two, None, 4, None, 1, two, None, 1) == 0
    assert (api.fetch(c) == 8).all()


def test_null_handles_and_results(api):
    library = api.library
    assert library.ladderDestroy(None) == api.STATUS_NOT_INITIALIZED
    assert library.ladderSetStream(None, None) == api.STATUS_NOT_INITIALIZED
    assert library.ladderSgemv(None, 0, 1, 1, *[1] * 8) == api.STATUS_NOT_INITIALIZED
    assert "the handle is NULL" in api.error
    assert library.ladderCreate(None) == api.STATUS_INVALID_VALUE
    assert api.GetStream(None) == api.STATUS_INVALID_VALUE
    assert api.SetWorkspace(None, 8) == api.STATUS_INVALID_VALUE


def test_each_status_has_words_of_its_own(api):
    statuses = [value for name, value in vars(api).items() if name.startswith("STATUS_")]
    words = {api.library.ladderGetStatusString(status) for status in [*statuses, -5]}
    assert len(words) == len(statuses) + 1 > 8


def test_the_precision_is_that_of_the_handle(api, on_gpu):
    n = 2048 if on_gpu else 256
    a, b = api.put(np.full((n, n), 1024.5, np.float32)), api.put(np.eye(n, dtype=np.float32))
    c = api.put(np.zeros((n, n), np.float32))
    assert api.get("Precision", ctypes.c_int) == api.PRECISION_IEEE
    for name, is_exact in [("TF32", False), ("SPLIT", True), ("IEEE", True)]:
        assert api.SetPrecision(getattr(api, f"PRECISION_{name}")) == 0
        assert api.SetPrecision(9) == api.STATUS_INVALID_VALUE
        assert api.get("Precision", ctypes.c_int) == getattr(api, f"PRECISION_{name}")
        assert api.Sgemm(*sgemm(api, a, b, c)) == 0
        assert (api.fetch(c) == 1024.5).all() == is_exact


def test_split_keeps_a_promise_that_ieee_does_not(api, on_gpu):
    """On equal terms every addition of plain f32 rounds the same way."""
    m, n, k = (4096, 4096, 4096) if on_gpu else (384, 256, 1024)
    a, b, c = (api.put(np.full(shape, 0.1, np.float32)) for shape in [(k, m), (n, k), (n, m)])
    errors = []
    for precision in (api.PRECISION_SPLIT, api.PRECISION_IEEE):
        assert api.SetPrecision(precision) == api.Sgemm(*sgemm(api, a, b, c)) == 0
        errors.append(abs(api.fetch(c).astype(float) / (k * float(np.float32(0.1)) ** 2) - 1).max())
    assert errors[0] <= 2e-6 < errors[1]


@pytest.mark.gpu
@pytest.mark.parametrize("kind", "DCZ")
def test_split_applies_to_f64_and_the_complex_types(api, kind):
    """It changes the last bits, and no others."""
    n, dtype, outputs = 4096, np.dtype(TYPES[kind]), []
    a = api.xp.random.default_rng(0).standard_normal((n, n, 2))
    a = (a[..., 0] + 1j * a[..., 1] if dtype.kind == "c" else a[..., 0]).astype(dtype, order="C")
    one, zero = np.array(1, dtype), np.array(0, dtype)
    for precision in (api.PRECISION_IEEE, api.PRECISION_SPLIT):
        outputs.append(api.xp.empty_like(a))
        arguments = sgemm(api, a, a, outputs[-1], alpha=one, beta=zero)
        assert api.SetPrecision(precision) == getattr(api, f"{kind}gemm")(*arguments) == 0
    distance, norm = (api.xp.linalg.norm(x) for x in (outputs[1] - outputs[0], outputs[0]))
    assert 0 < distance < (1e-5 if kind == "C" else 1e-13) * norm


def test_a_product_keeps_to_the_budget(api):
    a, b = api.put(np.ones((30000, 8), np.float32)), api.put(np.ones((8, 30000), np.float32))
    c = api.put(np.zeros((8, 8), np.float32))
    assert api.get("WorkspaceBudget", ctypes.c_size_t) > 1 << 27
    assert api.SetWorkspaceBudget(0) == api.get("WorkspaceBudget", ctypes.c_size_t) == 0
    assert api.Sgemm(*sgemm(api, a, b, c)) == api.get("WorkspaceSize", ctypes.c_size_t) == 0
    assert (api.fetch(c) == 30000).all()


def test_a_workspace_of_any_size_serves_until_the_stream_changes(api):
    a, b = api.put(np.ones((30000, 8), np.float32)), api.put(np.ones((8, 30000), np.float32))
    c, room = api.put(np.zeros((8, 8), np.float32)), api.put(np.zeros(1 << 22, np.uint8))
    assert api.SetWorkspace(room, 1) == 0
    assert api.Sgemm(*sgemm(api, a, b, c)) == 0
    needed = api.get("WorkspaceSize", ctypes.c_size_t)
    assert (api.fetch(c) == 30000).all()
    assert not api.fetch(room).any()

    c[:] = 0
    assert api.SetWorkspace(room[1:], needed) == 0
    assert api.Sgemm(*sgemm(api, a, b, c)) == 0
    assert (api.fetch(c) == 30000).all()
    assert api.fetch(room)[1 : 1 + needed].any()
    assert not api.fetch(room)[1 + needed :].any()

    room[:] = 0
    assert api.SetStream(None) == api.Sgemm(*sgemm(api, a, b, c)) == 0
    assert not api.fetch(room).any()


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["IEEE", "SPLIT"])
def test_a_large_product_does_with_the_workspace_that_cublas_recommends(api, precision):
    (a, c), room = api.xp.ones((2, 4096, 4096), np.float32), api.xp.zeros(4 << 20, np.uint8)
    assert api.SetPrecision(getattr(api, f"PRECISION_{precision}")) == 0
    assert api.SetWorkspace(room, room.size) == api.Sgemm(*sgemm(api, a, a, c)) == 0
    assert (c == 4096).all()


@pytest.mark.gpu
def test_no_call_breaks_another_threads_capture(api):
    cupy, runtime = api.xp, api.xp.cuda.runtime
    a, c = cupy.ones((4096, 64), np.float32), cupy.zeros((64, 64), np.float32)
    calling, other = (cupy.cuda.Stream(non_blocking=True) for _ in range(2))
    runtime.deviceSynchronize()

    def whole_life():
        statuses = [api.Destroy(), api.library.ladderCreate(ctypes.byref(api.handle))]
        statuses += [api.SetStream(calling.ptr), api.Sgemm(*sgemm(api, a, a.reshape(64, -1), c))]
        return [*statuses, api.Destroy(), api.library.ladderCreate(ctypes.byref(api.handle))]

    runtime.streamBeginCapture(other.ptr, runtime.streamCaptureModeGlobal)
    with ThreadPoolExecutor(1) as pool:
        statuses = pool.submit(whole_life).result()
    runtime.graphDestroy(runtime.streamEndCapture(other.ptr))
    assert statuses == [0] * 6
    assert (c == 4096).all()


@pytest.mark.gpu
def test_destroying_a_handle_waits_for_its_work(api):
    a, c = api.xp.ones((2, 8192, 8192), np.float32)
    stream = api.xp.cuda.Stream(non_blocking=True)
    assert api.SetStream(stream.ptr) == api.SetWorkspaceBudget(0) == 0
    assert [api.Sgemm(*sgemm(api, a, a, c)) for _ in range(10)] == [0] * 10
    assert not stream.done
    assert api.Destroy() == 0
    assert stream.done
    assert api.library.ladderCreate(ctypes.byref(api.handle)) == 0


@pytest.mark.gpu
def test_a_graph_outlives_its_handle_which_outlives_its_stream(api):
    cupy, runtime = api.xp, api.xp.cuda.runtime
    a, b = cupy.ones((30000, 8), cupy.float32), cupy.ones((8, 30000), cupy.float32)
    c, stream = cupy.zeros((8, 8), cupy.float32), runtime.streamCreate()
    assert api.SetStream(stream) == 0
    assert api.get("Stream", ctypes.c_void_p) == stream
    assert api.Sgemm(*sgemm(api, a, b, c)) == 0
    runtime.streamBeginCapture(stream)
    assert api.Sgemm(*sgemm(api, a, b, c)) == 0
    graph = runtime.graphInstantiate(runtime.streamEndCapture(stream))
    runtime.streamDestroy(stream)
    assert api.Destroy() == api.library.ladderCreate(ctypes.byref(api.handle)) == 0
    a *= 2
    runtime.graphLaunch(graph, 0)
    assert (c == 60000).all()


@pytest.mark.gpu
def test_a_call_leaves_the_threads_context_as_it_was(api):
    driver, one = api.xp.cuda.driver, api.put(np.ones((1, 1), np.float32))
    primary, c = driver.ctxGetCurrent(), one.copy()
    other = driver.ctxCreate(0)
    # That has pushed it onto the thread's stack, and setting none takes it off again.
    driver.ctxSetCurrent(0)
    for context in (0, other):
        driver.ctxSetCurrent(context)
        status, after = api.Sgemm(*sgemm(api, one, one, c)), driver.ctxGetCurrent()
        driver.ctxSetCurrent(primary)
        assert (status, after) == (0, context)


@pytest.mark.gpu
def test_handles_come_and_go_with_work_under_way(api):
    cupy, runtime = api.xp, api.xp.cuda.runtime
    # At this size the parts of A and B take a workspace.
    a, c = cupy.ones((2, 2048, 2048), cupy.float32)
    for _ in range(300):
        stream = runtime.streamCreate()
        assert api.SetStream(stream) == api.SetPrecision(api.PRECISION_SPLIT) == 0
        assert api.Sgemm(*sgemm(api, a, a, c)) == 0
        assert api.get("WorkspaceSize", ctypes.c_size_t) > 0
        runtime.streamDestroy(stream)
        assert api.Destroy() == api.library.ladderCreate(ctypes.byref(api.handle)) == 0
    assert (c == 2048).all()
