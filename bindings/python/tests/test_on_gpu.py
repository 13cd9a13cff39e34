"""What only a GPU shows: streams, graphs, CuPy, and what is loaded."""

import copy
import gc
import weakref

import numpy as np
import pytest
import torch
from torch import nn

import gemm_ladder.torch
from gemm_ladder import _gain, _operator, matmul

pytestmark = pytest.mark.gpu
# Clock cycles that keep a stream busy for about 0.1 s.
A_WHILE = 200_000_000


@pytest.fixture
def cupy():
    return __import__("cupy")


@pytest.mark.parametrize("precision", ["ieee", "split"])
def test_a_call_waits_in_its_stream_and_the_host_does_not(integers, precision):
    source, b, side = integers(2048, 2048), integers(2048, 2048), torch.cuda.Stream()
    with torch.cuda.stream(side):
        torch.cuda.synchronize()
        a = torch.zeros_like(source)
        matmul(a, b, precision=precision).add_(a)
        torch.cuda._sleep(A_WHILE)
        got = matmul(a.add_(source), b, precision=precision)
        assert not side.query()
        assert torch.equal(got, source @ b)


@pytest.mark.parametrize("precision", ["ieee", "split"])
def test_a_graph_replays_on_new_values(integers, precision):
    a, b, graph = integers(2048, 1031), integers(1031, 2048), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        product = matmul(a, b, precision=precision)
    for _ in range(3):
        a.copy_(integers(*a.shape))
        graph.replay()
        assert torch.equal(product, a @ b)


@pytest.mark.parametrize("precision", ["ieee", "split"])
def test_a_graph_replays_on_a_new_bias(integers, precision):
    a, b, bias = integers(2048, 1031), integers(1031, 2048), integers(2048)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = matmul(a, b, bias=bias, activation="relu", precision=precision)
    for _ in range(3):
        bias.copy_(integers(2048))
        graph.replay()
        assert torch.equal(result, (a @ b + bias).relu())


def test_the_first_call_of_a_process_may_be_captured(python):
    program = """
import torch, gemm_ladder
a, graph = torch.ones(2048, 2048, device="cuda"), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    product = gemm_ladder.matmul(a, a, precision="split")
graph.replay()
print(product.unique().tolist())
"""
    assert python("-c", program) == "[2048.0]\n"


@pytest.mark.usefixtures("always_gains")
def test_a_model_trains_under_the_compilers_graphs():
    torch.compiler.reset()
    stock = nn.Sequential(nn.Linear(1024, 2048), nn.GELU(), nn.Linear(2048, 1024)).cuda()
    ours = gemm_ladder.torch.convert(copy.deepcopy(stock), precision="split")
    ours.compile(fullgraph=True, mode="reduce-overhead")
    for _ in range(4):
        x = torch.randn(2048, 1024, device="cuda")
        for model in (stock, ours):
            model.zero_grad()
            model(x).square().sum().backward()
        for got, want in zip(ours.parameters(), stock.parameters(), strict=True):
            assert (got.grad - want.grad).norm() < 1e-5 * want.grad.norm()
    assert not torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]


@pytest.mark.parametrize(
    ("dtype", "sizes", "has_bias", "is_ours"),
    [
        (torch.float32, (8192, 768, 768), True, True),
        (torch.float32, (1024, 768, 768), True, False),
        (torch.float32, (1, 8192, 8192), True, False),
        (torch.bfloat16, (8192, 4096, 4096), False, False),
        (torch.bfloat16, (8192, 50257, 768), False, True),
        (torch.bfloat16, (8192, 50257, 768), True, True),
    ],
    ids=str,
)
def test_a_layer_takes_the_kernels_where_they_gain(monkeypatch, dtype, sizes, has_bias, is_ours):
    (rows, n, k), calls, multiply = sizes, [], _operator._multiply
    monkeypatch.setattr(_operator, "_multiply", lambda *args: calls.append(multiply(*args)))
    stock, x = nn.Linear(k, n, has_bias, "cuda"), torch.randn(rows, k, device="cuda")
    ours = gemm_ladder.torch.convert(copy.deepcopy(stock), "split")
    with torch.autocast("cuda", torch.bfloat16, enabled=dtype == torch.bfloat16):
        got, want = ours(x), stock(x)
    assert (got.dtype, len(calls)) == (dtype, is_ours)
    assert (got - want).float().norm() < (1e-6 if dtype == torch.float32 else 4e-3) * want.norm()


def test_a_layers_first_call_may_be_under_a_transform():
    stock, x = nn.Linear(768, 768, device="cuda"), torch.randn(8192, 768, device="cuda")
    ours = gemm_ladder.torch.convert(copy.deepcopy(stock), "split")
    _gain.least_rows.cache_clear()
    got, want = (
        torch.func.grad(lambda x, layer=layer: layer(x).sum())(x) for layer in (ours, stock)
    )
    assert torch.equal(got, want)
    with torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True):
        assert ours(x).shape == x.shape


def peak_bytes(work):
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    work()
    return torch.cuda.max_memory_allocated() - before


def test_a_broadcast_weight_and_thin_batches_take_little_memory():
    x = torch.ones(4096, 1, 1024, device="cuda", requires_grad=True)
    weight = torch.ones(1, 1024, 1024, device="cuda", requires_grad=True)
    assert peak_bytes(lambda: matmul(x, weight).sum().backward()) < 100 << 20
    assert (weight.grad == 4096).all()
    rows = torch.ones(256, 1, 2**20, device="cuda", dtype=torch.bfloat16)
    assert peak_bytes(lambda: matmul(rows, rows.view(256, -1, 1))) < 1 << 20


@pytest.mark.parametrize("precision", ["ieee", "split"])
def test_a_product_with_over_half_the_card_in_one_operand(precision):
    torch.cuda.empty_cache()
    total, n, k = torch.cuda.mem_get_info()[1], 2048, 8192
    numbers = torch.arange(total * 54 // 100 // (4 * k), device="cuda")[:, None] % 1000.0
    a, b = numbers.expand(-1, k).contiguous(), torch.ones(k, n, device="cuda")
    out = torch.full((len(a), n), torch.nan, device="cuda")
    assert peak_bytes(lambda: matmul(a, b, precision=precision, out=out)) <= total // 16
    assert torch.equal(out.amin(1), k * numbers[:, 0])
    assert torch.equal(out.amax(1), k * numbers[:, 0])


def test_work_runs_in_the_green_context_that_is_current(python):
    program = """
import torch, gemm_ladder
from torch.cuda.green_contexts import GreenContext
a = torch.ones(4096, 4096, device="cuda")
def milliseconds():
    gemm_ladder.matmul(a, a)
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    product = gemm_ladder.matmul(a, a)
    end.record()
    assert (product == 4096).all()
    return start.elapsed_time(end)
whole = milliseconds()
for _ in range(2):
    green = GreenContext.create(num_sms=8, device_id=0)
    green.set_context()
    print(milliseconds() > 3 * whole)
    green.pop_context()
    del green
print(milliseconds() < 2 * whole)
"""
    assert python("-c", program).split() == ["True"] * 3


def test_a_tensor_on_the_host_is_refused(integers):
    with pytest.raises(ValueError, match="b is on cpu, but a is on cuda:0"):
        matmul(integers(2, 2), torch.ones(2, 2))
    with pytest.raises(ValueError, match="a is not on a CUDA device"):
        matmul(torch.ones(2, 2), torch.ones(2, 2))
    with pytest.raises(ValueError, match="bias is on cpu, but a is on cuda:0"):
        matmul(integers(2, 2), integers(2, 2), bias=torch.ones(2))


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16"])
def test_cupy_arrays_of_any_layout(cupy, dtype):
    a, b = cupy.random.RandomState(0).randint(-3, 4, (2, 3, 40, 40)).astype(dtype)
    pairs = [(a, b), (a[0].T, b), (a[::-1, ::-1], b[0, :, ::-2]), (a[0, 0], b[0]), (a[:, :0], b)]
    for x, y in [*pairs, (a[0, 0], b[0, 0])]:
        got = matmul(x, y)
        assert (type(got), got.dtype) == (cupy.ndarray, dtype)
        assert got.get().tolist() == (x.get() @ y.get()).tolist()
    with pytest.raises(ValueError, match="`out`"):
        matmul(a, b, out=cupy.empty_like(a)[::-1])
    with pytest.raises(TypeError, match="all be PyTorch tensors or all CuPy"):
        matmul(a, torch.from_dlpack(b))


@pytest.mark.parametrize("dtype", ["complex128", "complex64"])
def test_complex_cupy_arrays_of_any_layout(cupy, dtype):
    real, imaginary = np.random.default_rng(0).integers(-3, 4, (2, 2, 3, 40, 40))
    a, b = cupy.asarray((real + 1j * imaginary).astype(dtype))
    for x, y in [(a, b), (a[0].T, b), (a[::-1, ::-1], b[0, :, ::-2]), (a[0, 0], b[0])]:
        got = matmul(x, y)
        assert (got.dtype, got.get().tolist()) == (dtype, (x.get() @ y.get()).tolist())


@pytest.mark.parametrize("step", [1, 2, -1])
def test_a_cupy_array_and_its_transpose_are_one_matrix(cupy, views, step):
    x = cupy.asarray(np.random.default_rng(0).standard_normal((3000, 600)))[::step, ::step]
    got, want = matmul(x.T, x).get(), x.get().T @ x.get()
    (of_a, _), (of_b, _), _ = views[-1]
    assert of_a == of_b
    assert (got == got.T).all()
    assert np.linalg.norm(got - want) < 1e-14 * np.linalg.norm(want)


@pytest.mark.parametrize("precision", ["ieee", "split"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex64, torch.complex128])
def test_a_large_hermitian_product_is_exact_in_a_graph(dtype, precision):
    x, graph = torch.zeros(4099, 4100, dtype=dtype, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        got = matmul(x.mH, x, precision=precision)
    for _ in range(2):
        wide = x.normal_().to(torch.promote_types(dtype, torch.float64))
        graph.replay()
        want = wide.mH @ wide
        assert torch.equal(got, got.mH)
        assert (got - want).norm() < 64 * torch.finfo(dtype).eps * want.norm()


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16"])
def test_cupy_arrays_with_a_bias_and_an_activation(cupy, dtype):
    a, b, c = cupy.random.RandomState(0).randint(-3, 4, (3, 3, 40, 40)).astype(dtype)
    row = c[0, 1]
    cases = [(a, b, bias) for bias in (row, row[::-1], row[0], c[0, :, :1], c[:, :1])]
    for x, y, bias in [*cases, (a[0, 0], b[0], row), (a[0, 0], b[0], row[None]), (a, b[0, 0], row)]:
        want = (x.get() @ y.get() + bias.get()).clip(0)
        out = matmul(x, y, bias=bias, activation="relu")
        assert (out.dtype, out.get().tolist()) == (dtype, want.tolist())
        assert matmul(x, y, bias=bias, out=out) is out
        assert out.get().tolist() == (x.get() @ y.get() + bias.get()).tolist()
    with pytest.raises(TypeError, match="all be PyTorch tensors or all CuPy"):
        matmul(a, b, bias=torch.from_dlpack(row))


def test_a_cupy_graph_keeps_its_bias(cupy):
    a, bias = cupy.ones((128, 128), "float32"), cupy.ones(128, "float32")
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        product, is_kept = matmul(a, a, bias=bias), weakref.ref(bias)
        del bias
        graph = stream.end_capture()
        graph.launch()
        assert is_kept() is not None
        assert (product == 129).all()


def test_a_cupy_array_with_misaligned_elements_is_refused(cupy):
    whole, one = cupy.ones(8, "float32"), cupy.ones((1, 1), "float32")
    odd = cupy.ndarray((2, 1), "float32", whole.data, strides=(6, 4))
    with pytest.raises(ValueError, match=r"a has misaligned elements.*\(6, 4\)"):
        matmul(odd, one)
    with pytest.raises(ValueError, match="out has misaligned elements"):
        matmul(cupy.zeros((2, 1), "float32"), one, out=odd)
    assert (whole == 1).all()


def test_a_cupy_graph_keeps_the_memory_that_it_uses(cupy):
    """There are partial sums, a copy of `a`, and a product that the program drops."""
    a, b = cupy.ones((256, 2048), "float32")[::2, ::2], cupy.ones((1024, 128), "float32")
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        between = matmul(a, b)
        product, is_kept = matmul(between, b[:128]), weakref.ref(between)
        del between
        graph = stream.end_capture()
        others = [cupy.zeros(size, "float32") for size in (1000, 2**14, 2**17, 2**19) * 4]
        for _ in range(2):
            graph.launch()
        assert (product == 1024 * 128).all()
        assert not any(array.any() for array in others)
        assert is_kept() is not None
        del graph
        gc.collect()
        for _ in range(100):
            matmul(b.T, b).get()
        assert is_kept() is None


def test_cupy_calls_wait_in_their_stream(cupy):
    a, b = cupy.zeros((2048, 2048), "float32"), cupy.ones((2048, 2048), "float32")
    out = matmul(a, b, precision="split")
    a += a
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as side:
        with torch.cuda.stream(torch.cuda.ExternalStream(side.ptr)):
            torch.cuda._sleep(A_WHILE)
        a += b
        assert matmul(a, b, precision="split", out=out) is out
        assert not side.done
        assert (out.get() == 2048).all()


def test_a_product_loads_no_library_but_the_driver(python):
    program = """
import cupy, numpy
def loaded():
    return {line.split("/")[-1].strip() for line in open("/proc/self/maps") if ".so" in line}
a = cupy.asarray(numpy.ones((2048, 2048), "float32"))
before = loaded()
import gemm_ladder
print(gemm_ladder.matmul(a, a, precision="split").get()[0, 0], *sorted(loaded() - before))
"""
    own = ["_native.abi3.so", "libgemm_ladder_cublas.so"]
    assert python("-c", program).split() == ["2048.0", *own]
