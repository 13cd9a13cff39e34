"""Programs that call cuBLAS, with or without a GPU. Each checks its own results."""

import itertools
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from cublas import (
    BF16,
    C32,
    C64,
    COMPUTE_16F,
    F16,
    F32,
    F64,
    FAST_TF32,
    ON_GPU,
    PEDANTIC_32F,
    PEDANTIC_64F,
    RANDOM,
    Matrices,
    Product,
    address,
    call,
    made,
    new_handle,
    run_named,
    xp,
)

PAIRS = [(F32, F32), (F64, F64), (F16, F16), (F16, F32), (BF16, BF16), (BF16, F32)]
PAIRS += [(C32, C32), (C64, C64)]
TYPED = {"S": F32, "D": F64, "H": F16, "C": C32, "Z": C64}
OPERATIONS = itertools.cycle([(0, 0), (1, 0), (0, 1), (2, 2), (1, 1), (2, 0), (1, 2)])
BATCHES = ("", "StridedBatched", "Batched")
# Of cuBLASLt.
EPILOGUE, BIAS_POINTER, BIAS_STRIDE = 7, 8, 10
RELU, BIAS, GELU = 2, 4, 32


def spellings():
    for suffix, batch in itertools.product(("", "_64"), BATCHES):
        for letter, dtype in TYPED.items():
            version = "" if batch or letter == "H" else "_v2"
            yield f"cublas{letter}gemm{batch}{version}{suffix}", (dtype, dtype)
        for pair in PAIRS:
            yield f"cublasGemm{batch}Ex{suffix}", pair
            if not batch and pair[0] not in (F64, C64):
                yield f"cublas{'C' if pair[0] == C32 else 'S'}gemmEx{suffix}", pair


def every_spelling(wanted="all"):
    """The stand-in itself computes only `wide` types."""
    handles = [new_handle(), new_handle(PointerMode_v2=1)]
    for index, (name, types) in enumerate(spellings()):
        if wanted == "wide" and types[0] in (F16, BF16):
            continue
        count = 3 if "Batched" in name else 1
        product = Product(types, (24, 16, 8), next(OPERATIONS), count, scalars_on_device=index % 2)
        if "Hgemm" in name:
            product.scale = F16
        if types[0] in (C32, C64):
            product.alpha, product.beta = 2j, -1j
        status = product.gemm(handles[index % 2], name)
        assert (status, product.c.holds(product.want())) == (0, True), (name, types)
        print(name)
    routines = ["Ssyrk", "Dsyrk", "Csyrk", "Zsyrk", "Cherk", "Zherk"]
    for routine, suffix, uplo in itertools.product(routines, ("", "_64"), (0, 1)):
        name, on_device = f"cublas{routine}_v2{suffix}", int(bool(suffix))
        trans = (uplo ^ on_device) * (2 if "herk" in name else 1)
        types = (TYPED[routine[0]],) * 2
        product = Product(types, (24, 24, 8), (trans, 0), scalars_on_device=on_device)
        if routine in ("Csyrk", "Zsyrk"):
            product.alpha, product.beta = 2j, -1j
        status, want = product.rank_k(handles[on_device], name, uplo)
        assert (status, product.c.holds(want)) == (0, True), (name, uplo)
        print(name)


def one_of_each():
    handle = new_handle()
    assert Product((C64, C64)).gemm(handle, "cublasZgemm_v2") == 0
    assert Product(sizes=(24, 24, 8)).rank_k(handle, "cublasSsyrk_v2", 1)[0] == 0
    assert Product().gemm(handle, "cublasGemmEx", type_b=F16) != 0


def complex_layouts():
    """Prints the outcome that each is to have. Only cuBLASLt can conjugate without transposing."""
    handle, orders = made("cublasLtCreate"), (False, True)
    for dtype, of_a, of_d, transa in itertools.product((C32, C64), orders, orders, (0, 1, 2)):
        product = Product((dtype, dtype), operations=(transa, 2), orders=(of_a, of_d, of_d))
        product.alpha, product.beta = 2j, -1j
        status = product.matmul(handle)
        assert product.c.holds(product.c.values() if status else product.want())
        print("attribute" if transa == 2 and of_a != of_d else "invalid" if status else "taken")


def gram():
    """B is A, and C is not symmetric. Then the same call has another B."""
    handle = new_handle()
    for dtype, operations in itertools.product((F32, F64, C32, C64), [(1, 0), (0, 2)]):
        product = Product((dtype, dtype), (40, 40, 24), operations, count=2)
        for b in (product.a, product.b):
            product.b = b
            product.c.reset()
            assert product.gemm(handle, "cublasGemmStridedBatchedEx") == 0
            assert product.c.holds(product.want()), (dtype, operations)
        product.b, product.beta = product.a, 0
        product.a.fill(RANDOM.random)
        assert product.gemm(handle, "cublasGemmStridedBatchedEx") == 0
        got = product.c.within(product.c.memory)
        assert (got == (got.conj() if operations[1] == 2 else got).swapaxes(1, 2)).all()


def activated(epilogue, x):
    if epilogue & GELU:
        return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
    return np.maximum(x, 0) if epilogue & RELU else x


def epilogues():
    handle = made("cublasLtCreate")
    every = (1, BIAS, RELU, GELU, BIAS | RELU, BIAS | GELU)
    for index, (epilogue, dtype, count) in enumerate(
        itertools.product(every, (F32, F16, BF16), (1, 2))
    ):
        product = Product((dtype, dtype), operations=next(OPERATIONS), count=count, alpha=0.25)
        product.scalars_on_device = index % 3 == 0
        bias = Matrices(dtype, 24, 1)
        d = Matrices(dtype, 24, 16, count, gap=16) if index % 4 < 2 else product.c
        pointer = np.int64(address(bias.memory) if epilogue & BIAS else 0)
        attributes = {EPILOGUE: np.int32(epilogue), BIAS_POINTER: pointer}
        assert (status := product.matmul(handle, attributes, d=d)) == 0, (
            status,
            epilogue,
            dtype,
            count,
        )
        want = activated(epilogue, product.want() + (bias.values() if epilogue & BIAS else 0))
        tolerance = {F32: 1e-3, F16: 2e-3, BF16: 1e-2}[dtype] if epilogue & GELU else 0
        assert d.holds(want, tolerance), (epilogue, dtype, count)
        assert d is product.c or product.c.holds(product.c.values())


def batch_of_biases():
    """Prints the status, since cuBLASLt need not have a kernel for it."""
    product, bias = Product(count=2), Matrices(F32, 24, 1, 2)
    attributes = {BIAS_POINTER: np.int64(address(bias.memory)), BIAS_STRIDE: np.int64(bias.stride)}
    status = product.matmul(made("cublasLtCreate"), attributes | {EPILOGUE: np.int32(BIAS)})
    assert product.c.holds(product.c.values() if status else product.want() + bias.values())
    print(status)


def layouts():
    handle = made("cublasLtCreate")
    for orders in itertools.product((False, True), repeat=3):
        for operations in itertools.product((0, 1), repeat=2):
            product = Product(operations=operations, orders=orders, count=2)
            assert product.matmul(handle) == 0
            assert product.c.holds(product.want()), (orders, operations)
    product = Product(beta=0)
    d = Matrices(F32, 24, 16)
    assert product.matmul(handle, d=d, c=0) == 0
    assert d.holds(product.want())


def pointer_arrays():
    product = Product(count=3)
    assert product.matmul(made("cublasLtCreate"), of_layouts={8: np.int32(1)}) == 0
    assert product.c.holds(product.want())


def odd_calls():
    """Prints the status of each, and whether it gave the product."""
    handle, lt = new_handle(), made("cublasLtCreate")
    scale, room = xp.ones(1, np.float32), xp.zeros(1024, np.uint8)

    def like(product, dtype):
        return Product((dtype, dtype), product.sizes)

    def square(product, dtype):
        return Product((dtype, dtype), (product.sizes[1], *product.sizes[1:]))

    odd = {
        "tf32 handle": lambda x: x.gemm(new_handle(MathMode=3)),
        "tf32 handle, with a flag": lambda x: x.gemm(new_handle(MathMode=3 | 16), "cublasGemmEx"),
        "tf32 type": lambda x: x.gemm(handle, "cublasGemmEx", compute=FAST_TF32),
        "tf32 descriptor": lambda x: x.matmul(lt, {0: np.int32(FAST_TF32)}),
        "types of two kinds": lambda x: x.gemm(handle, "cublasGemmEx", type_b=F16),
        "types, with sums of f16": lambda x: x.gemm(handle, "cublasGemmEx", compute=COMPUTE_16F),
        "tf32 handle, for c32": lambda x: like(x, C32).gemm(
            new_handle(MathMode=3), "cublasCgemm_v2"
        ),
        "types that are not the function's": lambda x: like(x, C32).gemm(handle, "cublasSgemmEx"),
        "types that are real": lambda x: x.gemm(
            handle, "cublasCgemmEx", alpha=np.ones(2, "f"), beta=np.ones(2, "f")
        ),
        "attribute: emulated f64": lambda x: like(x, F64).gemm(
            new_handle(MathMode=8), "cublasGemmEx"
        ),
        "invalid triangle": lambda x: square(x, F32).rank_k(handle, "cublasSsyrk_v2", 5)[0],
        "invalid transpose": lambda x: square(x, C32).rank_k(handle, "cublasCherk_v2", 0)[0],
        "attribute: an algorithm": lambda x: x.gemm(handle, "cublasGemmEx", algorithm=3),
        "attribute: fewer SMs": lambda x: x.gemm(new_handle(SmCountTarget=8)),
        "attribute: fewer SMs, in a descriptor": lambda x: x.matmul(lt, {15: np.int32(8)}),
        "attribute: a scale": lambda x: x.matmul(lt, {17: np.int64(address(scale))}),
        "attribute: a triangle": lambda x: x.matmul(lt, {6: np.int32(0)}),
        "attribute: a gradient": lambda x: x.matmul(lt, {EPILOGUE: np.int32(256)}),
        "attribute: tiles of 32": lambda x: x.matmul(lt, of_layouts={1: np.int32(2)}),
        "invalid handle": lambda x: x.gemm(0),
        "invalid operation": lambda x: x.gemm(handle, transa=7),
        "invalid m": lambda x: x.gemm(handle, m=-1),
        "invalid lda": lambda x: x.gemm(handle, lda=7),
        "invalid ldc": lambda x: x.gemm(handle, ldc=23),
        "invalid alpha": lambda x: x.gemm(handle, alpha=0),
        "invalid count": lambda x: x.gemm(handle, "cublasSgemmStridedBatched", count=-1),
        "invalid descriptor": lambda x: x.matmul(lt, of_b=0),
        "invalid bias, with no epilogue": lambda x: x.matmul(
            lt, {BIAS_POINTER: np.int64(address(room))}
        ),
        "invalid k": lambda x: x.matmul(lt, {3: np.int32(0)}),
        "invalid workspace": lambda x: x.matmul(lt, workspace=address(room) | 4, bytes=256),
        "invalid algorithm": lambda x: x.matmul(lt, algorithm=np.full(8, -1)),
    }
    if not ON_GPU:
        odd["attribute of a later release"] = lambda x: x.matmul(lt, {50: np.int32(1)})
        odd["attribute of a later layout"] = lambda x: x.matmul(lt, of_layouts={50: np.int64(1)})
        odd["invalid, with no algorithm"] = lambda _: Product(sizes=(24, 99, 13)).matmul(lt)
        odd["invalid room for an algorithm"] = lambda x: x.matmul(lt, algorithm=np.full(8, 64))
    for index, (name, make) in enumerate(odd.items()):
        # Its n tells each in the log.
        product = Product(sizes=(24, 1 + index, 8))
        print(name, make(product), product.c.holds(product.want()), sep=";")


def overlap():
    """cuBLAS takes an output that is also an input, whatever comes of it."""
    product = Product(sizes=(8, 8, 8))
    assert product.gemm(new_handle(), c=product.a.memory) == 0


def long_sums(how="plain", letter="S"):
    """Of a kind whose bits tell the precision. It prints the error."""
    side = 1024 if ON_GPU else 128
    product = Product((TYPED[letter],) * 2, (side, side, 2048), beta=0.5)
    for x in (product.a, product.b):
        x.fill(RANDOM.random)
    is_double = letter in "DZ"
    if how == "pedantic type":
        product.compute = PEDANTIC_64F if is_double else PEDANTIC_32F
    handle = new_handle(MathMode={"pedantic": 2, "tf32": 3}.get(how, 0))
    assert product.gemm(handle, "cublasGemmEx") == 0
    assert product.c.holds(product.want(), 1e-13 if is_double else 1e-5)


def repeated(times="1", side="24"):
    handle, product = new_handle(), Product(sizes=(int(side),) * 3, alpha=1, beta=1)
    for _ in range(int(times)):
        assert product.gemm(handle) == 0
    product.alpha = int(times)
    assert product.c.holds(product.want())


def recurring():
    """Each call differs in one thing from one whose plan is remembered, and comes twice."""
    lt, product = made("cublasLtCreate"), Product(sizes=(16, 16, 4096), count=2, beta=0)
    d, biases = Matrices(F32, 16, 16, 2), [Matrices(F32, 16, 1, 2) for _ in range(2)]
    changes = [
        {},
        {"alpha": 3},
        {"beta": 1},
        {"a": Matrices(F32, 4096, 16, 2)},
        {"b": Matrices(F32, 4096, 16, 2)},
        {"c": Matrices(F32, 16, 16, 2)},
        {"bias": biases[1]},
        {"stride": 0},
        {"scalars_on_device": True},
        {"alpha": 1},
    ]
    product.bias, product.stride = biases[0], biases[0].stride
    for change in changes:
        vars(product).update(change)
        bias = {
            BIAS_POINTER: np.int64(address(product.bias.memory)),
            BIAS_STRIDE: np.int64(product.stride),
        }
        for _ in range(2):
            d.memory[...] = xp.asarray(d.initial)
            assert product.matmul(lt, {EPILOGUE: np.int32(BIAS)} | bias, d=d) == 0
            assert d.holds(product.want() + product.bias.values()[: 2 if product.stride else 1]), (
                change
            )


def passed_again():
    """Calls that ask for TF32 take turns with ones that differ from them in nothing else."""
    handle, lt = new_handle(), made("cublasLtCreate")
    for _, n, asks in itertools.product(range(3), (16, 17), (True, False)):
        product = Product(sizes=(24, n, 8), beta=0)
        assert call("cublasSetMathMode", handle, 3 * asks) == 0
        assert product.gemm(handle) == 0
        product.compute = FAST_TF32 if asks else product.compute
        assert product.matmul(lt) == 0
        assert product.c.holds(product.want())


def with_workspace():
    """Its k is so long that the planner splits it."""
    product = Product(sizes=(16, 16, 4096))
    assert product.gemm(new_handle()) == 0
    assert product.c.holds(product.want())


def threads():
    products = [Product(sizes=(16, 8 + i % 4, 4096)) for i in range(16)]

    def work(product):
        assert product.gemm(new_handle()) == 0

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, products))
    assert all(product.c.holds(product.want()) for product in products)


def forks(when):
    """The child ends as those of `multiprocessing` do, without exit handlers."""
    if when == "after":
        repeated()
    if (child := os.fork()) == 0:
        repeated("2")
        os._exit(0)
    assert os.wait() == (child, 0)
    repeated()


def through_lt():
    element = np.zeros(1, np.float32)
    assert (call("cublasThroughLt", new_handle(), element), element[0]) == (0, 27)


if __name__ == "__main__":
    run_named(globals())
