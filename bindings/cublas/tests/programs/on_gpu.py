"""Programs that use what only a GPU has: streams, graphs, contexts and little memory."""

import threading
from concurrent.futures import ThreadPoolExecutor

import cupy
import numpy as np
from cublas import Product, call, made, new_handle, run_named
from cuda.bindings import driver, runtime

# Large enough to be taken by default, with a workspace.
SIZES = (2048, 2048, 2048)
MIB = 1 << 20


def checked(result):
    status, *values = result
    assert status == 0, status
    return values[0] if len(values) == 1 else values


def new_product(**changes):
    product = Product(**{"sizes": SIZES, **changes})
    cupy.cuda.Device().synchronize()
    return product


def free_bytes():
    return checked(runtime.cudaMemGetInfo())[0]


class Gate:
    """Holds a stream until it is opened."""

    def __init__(self, stream):
        self.flag = np.frombuffer(cupy.cuda.alloc_pinned_memory(4), np.uint32, 1)
        self.flag[0] = 0
        checked(driver.cuStreamWaitValue32(stream.ptr, self.flag.ctypes.data, 1, 0))

    def open(self):
        self.flag[0] = 1


def stream_order():
    """A call waits in its stream, and neither the host nor another stream waits with it."""
    streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(2)]
    handles = [new_handle(Stream_v2=stream.ptr) for stream in streams]
    held, free, lt = new_product(), new_product(), made("cublasLtCreate")
    assert new_product().gemm(handles[0]) == new_product().matmul(lt) == 0
    cupy.cuda.Device().synchronize()
    gate = Gate(streams[0])
    for _ in range(40):
        assert held.gemm(handles[0]) == held.matmul(lt, stream=streams[0].ptr) == 0
    assert free.gemm(handles[1]) == 0
    streams[1].synchronize()
    with streams[1]:
        assert free.c.holds(free.want())
        assert held.c.holds(held.c.values())
    gate.open()
    streams[0].synchronize()
    # The second of each two took away what the first had added.
    assert held.c.holds(held.c.values())
    assert held.gemm(handles[0]) == 0
    streams[0].synchronize()
    assert held.c.holds(held.want())


def many_streams():
    """All are busy at once. Prints the MiB that the calls took."""
    streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(24)]
    handles = [new_handle(Stream_v2=stream.ptr) for stream in streams]
    product = new_product(beta=0)
    outputs = [product.c.memory.copy() for _ in streams]
    # cuBLAS and the kernels are loaded by the first calls, whose plans differ with the room.
    assert product.gemm(new_handle(MathMode=3)) == 0
    cupy.cuda.Device().synchronize()
    before, least = free_bytes(), free_bytes()
    for _ in range(20):
        for handle, output in zip(handles, outputs, strict=True):
            assert product.gemm(handle, c=output) == 0
        least = min(least, free_bytes())
    cupy.cuda.Device().synchronize()
    assert product.c.holds(product.want())
    assert all(cupy.array_equal(output, product.c.memory) for output in outputs)
    print((before - least) // MIB)


def threads_and_contexts():
    """Half the threads have a context of their own, which CuPy would leave."""
    products, ready = [new_product(alpha=1, beta=1) for _ in range(6)], threading.Barrier(6)
    device = checked(driver.cuDeviceGet(0))

    def work(index):
        if index % 2:
            checked(driver.cuCtxCreate(None, 0, device))
        product, handle = products[index], new_handle()
        context, copies = checked(driver.cuCtxGetCurrent()), {}
        for name in "abc":
            memory = getattr(product, name).memory
            copies[name] = int(checked(driver.cuMemAlloc(memory.nbytes)))
            checked(driver.cuMemcpy(copies[name], memory.data.ptr, memory.nbytes))
        ready.wait(60)
        assert [product.gemm(handle, **copies) for _ in range(10)] == [0] * 10
        assert int(checked(driver.cuCtxGetCurrent())) == int(context)
        checked(driver.cuMemcpy(memory.data.ptr, copies["c"], memory.nbytes))
        checked(driver.cuCtxSynchronize())

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
    for product in products:
        product.alpha = 10
        assert product.c.holds(product.want())


def growing():
    """Each call needs more than the last, and the last nearly all. The card is always behind."""
    handle, room = new_handle(), cupy.ones(3 << 26, np.float32)
    product = new_product(beta=0, operations=(0, 0))
    for side in [2048, 4096, 5120, 6144, 7168, 7936] * 3:
        matrices = dict(zip("abc", room.reshape(3, -1), strict=True))
        sides = dict.fromkeys(["m", "n", "k", "lda", "ldb", "ldc"], side)
        assert product.gemm(handle, **matrices, **sides) == 0
    assert (matrices["c"][: side * side] == 2 * side).all()


def queued():
    """All run through one graph, whose arguments change while its earlier runs still wait."""
    stream, product = cupy.cuda.Stream(non_blocking=True), new_product(beta=0)
    handle, outputs = new_handle(Stream_v2=stream.ptr), [product.c.memory.copy() for _ in range(50)]
    cupy.cuda.Device().synchronize()
    assert product.gemm(handle) == 0
    gate = Gate(stream)
    for product.alpha, output in enumerate(outputs, 1):
        assert product.gemm(handle, c=output) == 0
    gate.open()
    stream.synchronize()
    product.alpha = 2
    assert product.c.holds(product.want())
    twice = product.c.within(product.c.memory)
    for alpha, output in enumerate(outputs, 1):
        assert cupy.array_equal(product.c.within(output), twice * alpha / 2)


def managed_memory():
    cupy.cuda.set_allocator(cupy.cuda.malloc_managed)
    product = new_product()
    assert product.gemm(new_handle()) == 0
    assert product.c.holds(product.want())


def captured(stream, work):
    checked(runtime.cudaStreamBeginCapture(stream.ptr, runtime.cudaStreamCaptureMode(0)))
    work()
    return checked(runtime.cudaStreamEndCapture(stream.ptr))


def graphs():
    """The first call is captured. Its graph is nested in another, and runs beside further calls."""
    stream, beside = (cupy.cuda.Stream(non_blocking=True) for _ in range(2))
    handle, other = new_handle(Stream_v2=stream.ptr), new_handle(Stream_v2=beside.ptr)
    product, eager = new_product(alpha=1, beta=1), new_product(beta=0)

    def twice():
        assert product.gemm(handle) == product.gemm(handle) == 0

    inner, outer = captured(stream, twice), checked(runtime.cudaGraphCreate(0))
    assert product.c.holds(product.c.values())
    checked(runtime.cudaGraphAddChildGraphNode(outer, None, 0, inner))
    runs = [checked(runtime.cudaGraphInstantiate(outer, 0)) for _ in range(2)]
    checked(runtime.cudaGraphDestroy(inner))
    checked(runtime.cudaGraphDestroy(outer))
    for run in runs * 5:
        checked(runtime.cudaGraphLaunch(run, stream.ptr))
        assert eager.gemm(other) == 0
    cupy.cuda.Device().synchronize()
    product.alpha = 20
    assert product.c.holds(product.want())
    assert eager.c.holds(eager.want())


def many_graphs():
    """Far more than the cap could hold, one after another."""
    stream, product = cupy.cuda.Stream(non_blocking=True), new_product(beta=0)
    handle = new_handle(Stream_v2=stream.ptr)
    for _ in range(60):
        graph = captured(stream, lambda: product.gemm(handle))
        run = checked(runtime.cudaGraphInstantiate(graph, 0))
        checked(runtime.cudaGraphLaunch(run, stream.ptr))
        stream.synchronize()
        checked(runtime.cudaGraphExecDestroy(run))
        checked(runtime.cudaGraphDestroy(graph))
    assert product.c.holds(product.want())


def own_workspace():
    """The handle's workspace is cuBLAS's alone."""
    handle, workspace, product = new_handle(), cupy.full(256 * MIB, 7, np.uint8), new_product()
    assert call("cublasSetWorkspace_v2", handle, workspace, workspace.size) == 0
    assert product.gemm(handle) == 0
    assert product.c.holds(product.want())
    assert (workspace == 7).all()


def full_card():
    """The program gets back what a call took, and the next call does without."""
    handle, product = new_handle(), new_product(sizes=(4096, 4096, 4096), beta=0)
    assert new_product(sizes=(1024, 1024, 1024)).gemm(handle) == 0
    cupy.cuda.Device().synchronize()
    room = free_bytes()
    assert product.gemm(handle) == 0
    cupy.cuda.Device().synchronize()
    assert free_bytes() < room - 128 * MIB
    everything = checked(runtime.cudaMalloc(room - 24 * MIB))
    product.alpha = 1
    assert product.gemm(handle) == 0
    checked(runtime.cudaFree(everything))
    assert product.c.holds(product.want())


if __name__ == "__main__":
    run_named(globals())
