"""What only a GPU shows: streams, graphs, CuPy, and what is loaded."""

import copy

import pytest
import torch
from torch import nn

import gemm_ladder.torch
from gemm_ladder import matmul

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


def test_a_tensor_on_the_host_is_refused(integers):
    with pytest.raises(ValueError, match="b is on cpu, but a is on cuda:0"):
        matmul(integers(2, 2), torch.ones(2, 2))
    with pytest.raises(ValueError, match="a is not on a CUDA device"):
        matmul(torch.ones(2, 2), torch.ones(2, 2))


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
print(gemm_ladder.matmul(a, a, precision="split").get()[0, 0], *loaded() - before)
"""
    assert python("-c", program).split() == ["2048.0", "_native.abi3.so"]
