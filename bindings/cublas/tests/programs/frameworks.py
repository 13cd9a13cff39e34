"""Programs of PyTorch, CuPy and JAX, for a GPU."""

import sys


def operator_samples():
    """PyTorch's own, against its products on the CPU in f64."""
    import torch
    from torch.testing._internal.common_methods_invocations import op_db

    def exact(x):
        if not isinstance(x, torch.Tensor):
            return x
        return x.cpu().to(torch.complex128 if x.is_complex() else torch.float64)

    names = {"mm", "addmm", "bmm", "baddbmm", "nn.functional.linear"}
    tolerances = {
        torch.float64: 1e-13,
        torch.complex128: 1e-13,
        torch.float32: 1e-5,
        torch.complex64: 1e-5,
        torch.float16: 4e-3,
        torch.bfloat16: 3e-2,
    }
    for operator in (each for each in op_db if each.name in names):
        for dtype, tolerance in tolerances.items():
            for given in operator.sample_inputs("cuda", dtype):
                for sample in (given, given.noncontiguous()):
                    got = operator(sample.input, *sample.args, **sample.kwargs)
                    want = operator(exact(sample.input), *map(exact, sample.args), **sample.kwargs)
                    scale = float(want.abs().nan_to_num().max()) if want.numel() else 0
                    torch.testing.assert_close(
                        exact(got), want, rtol=0, atol=tolerance * scale, equal_nan=True
                    )
        print(operator.name)


def large_products(framework, dtype, side):
    """A matrix with its own transpose, a plain product, and one with an adjoint. Some rows of each
    are compared with NumPy's."""
    import numpy as np

    xp, n = __import__(framework), int(side)
    parts = np.random.default_rng(0).standard_normal((2 if "complex" in dtype else 1, 2, n, n))
    given = (parts[0] + 1j * parts[1] if "complex" in dtype else parts[0]).astype(dtype)
    a, b = xp.asarray(given, **({"device": "cuda"} if framework == "torch" else {}))
    x, y = given.astype(np.result_type(given, np.float64))
    rows = slice(None, None, n // 8)
    gram = a.T @ a
    pairs = [(a @ b, x[rows] @ y), (a.conj().T @ b, x.T[rows].conj() @ y), (gram, x.T[rows] @ x)]
    for got, want in pairs:
        error = np.linalg.norm(np.array(got[rows].tolist()) - want) / np.linalg.norm(want)
        assert error <= (2e-6 if dtype == "complex64" else 1e-13), error
    assert (gram == gram.T).all()


def compiled():
    """With the compiler's graphs, and with workers that are forked once CUDA is in use."""
    import torch

    torch.manual_seed(0)
    layers = torch.nn.Linear(2048, 2048), torch.nn.Tanh(), torch.nn.Linear(2048, 2048)
    model = torch.nn.Sequential(*layers).cuda()
    model(torch.zeros(2048, 2048, device="cuda"))
    fast = torch.compile(model, mode="reduce-overhead")
    batches = torch.utils.data.DataLoader(
        torch.randn(5, 2048, 2048), batch_size=None, num_workers=2, multiprocessing_context="fork"
    )
    for x in batches:
        x = x.cuda().requires_grad_()
        (got,) = torch.autograd.grad(fast(x).square().sum(), x)
        weights = {name: weight.double() for name, weight in model.named_parameters()}
        exact = torch.func.functional_call(model, weights, x.double())
        (want,) = torch.autograd.grad(exact.square().sum(), x)
        assert (got - want).norm() <= 2e-6 * want.norm()


def jitted():
    """A chain long enough for XLA to put it into a graph."""
    import jax
    import numpy as np

    def chain(numbers, x, w):
        for _ in range(6):
            x = numbers.tanh(x @ w + w[0])
        return x

    x, w = np.random.default_rng(0).standard_normal((2, 2048, 2048), np.float32) / 64
    want = chain(np, x.astype(np.float64), w.astype(np.float64))
    with jax.default_matmul_precision("highest"):
        fast = jax.jit(lambda x, w: chain(jax.numpy, x, w))
        for _ in range(4):
            assert np.linalg.norm(fast(x, w) - want) <= 2e-6 * np.linalg.norm(want)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
