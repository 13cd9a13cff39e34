"""`ladderGemmFusedEx`. NumPy sees each matrix transposed."""

import math

import numpy as np
import pytest
from operands import REAL_PAIRS, integers, mixed, stored

M, N, K, COUNT = 35, 19, 21, 2
ACTIVATIONS = {
    "NONE": lambda x: x,
    "RELU": lambda x: np.maximum(x, 0),
    "GELU": lambda x: x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2))),
    "GELU_TANH": lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
}


def fused(api, a, b, d, /, pair="32F 32F", **changes):
    """Calls it for the batch D = A B, but for the changes."""
    (of_inputs, of_c), of_scalars, tail = mixed(api, pair)
    (count, k, m), n = a.shape, b.shape[1]
    arguments = {
        **dict(transa=api.OP_N, transb=api.OP_N, m=m, n=n, k=k, alpha=np.array(1, of_scalars)),
        **dict(a=a, type_a=of_inputs, lda=m, stride_a=m * k),
        **dict(b=b, type_b=of_inputs, ldb=k, stride_b=k * n),
        **dict(beta=np.array(0, of_scalars), c=None, type_c=of_c, ldc=0, stride_c=0),
        **dict(d=d, ldd=m, stride_d=m * n),
        **dict(bias=None, bias_mode=api.BIAS_NONE, stride_bias=0),
        **dict(activation=api.ACTIVATION_NONE, count=count),
    }
    return api.GemmFusedEx(*(arguments | changes).values(), *tail)


@pytest.mark.parametrize("pair", REAL_PAIRS)
@pytest.mark.parametrize("mode", ["PER_ROW", "PER_COLUMN"])
@pytest.mark.parametrize("biases", [1, COUNT])
def test_a_bias_at_an_odd_address_runs_either_way(api, pair, mode, biases):
    (inner, outer), length = pair.split(), M if mode == "PER_ROW" else N
    a, b, bias = integers(COUNT, K, M), integers(COUNT, N, K), integers(1 + biases * length)
    want = np.maximum(b @ a + bias[1:].reshape(biases, *((1, M) if length == M else (N, 1))), 0)
    a, b, bias = api.put(stored(a, inner)), api.put(stored(b, inner)), api.put(stored(bias, outer))
    d, relu = api.put(stored(want * np.nan, outer)), api.ACTIVATION_RELU
    form = dict(bias_mode=getattr(api, f"BIAS_{mode}"), stride_bias=length * (biases - 1))
    assert fused(api, a, b, d, pair, bias=bias[1:], activation=relu, **form) == 0, api.error
    assert np.array_equal(api.fetch(d), stored(want, outer))


@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.parametrize("is_in_place", [False, True])
@pytest.mark.parametrize("is_on_device", [False, True])
def test_the_activation_comes_after_beta_times_c(api, name, is_in_place, is_on_device):
    a, b, bias = integers(COUNT, K, M), integers(COUNT, N, K), integers(M)
    before = integers(COUNT, N, M) if is_in_place else integers(1, N, M + 3)
    before[0, 1, 2] = np.nan
    want = ACTIVATIONS[name]((b @ a / 8 - before[..., :M] + bias).astype(float))
    c = api.put(before)
    d = c if is_in_place else api.put(np.zeros_like(want, np.float32))
    place = api.put if is_on_device else np.array
    assert api.SetPointerMode(is_on_device) == 0
    changes = {
        **dict(alpha=place(np.float32(1 / 8)), beta=place(np.float32(-1))),
        **dict(c=c, ldc=before.shape[-1], stride_c=M * N * is_in_place),
        **dict(bias=api.put(bias), bias_mode=api.BIAS_PER_ROW),
        "activation": getattr(api, f"ACTIVATION_{name}"),
    }
    assert fused(api, api.put(a), api.put(b), d, **changes) == 0, api.error
    np.testing.assert_allclose(api.fetch(d), want, rtol=1e-6, atol=1e-6)
    assert is_in_place or np.array_equal(api.fetch(c), before, equal_nan=True)


def test_the_result_is_rounded_once(api):
    a, b = (api.put(stored(np.ones(shape), "16BF")) for shape in [(1, 257, M), (1, N, 257)])
    bias, d = (api.put(stored(np.full(shape, -256), "16BF")) for shape in [M, (N, M)])
    assert fused(api, a, b, d, "16BF 16BF", bias=bias, bias_mode=api.BIAS_PER_ROW) == 0
    assert np.array_equal(api.fetch(d), stored(np.ones((N, M)), "16BF"))


@pytest.mark.parametrize("changes", [{"k": 0}, {"alpha": np.array(0, np.float32)}], ids=str)
def test_with_no_product_the_bias_and_the_activation_remain(api, changes):
    a, b, bias, d = integers(1, K, M), integers(1, N, K), integers(M), api.put(integers(N, M))
    epilogue = dict(bias=api.put(bias), bias_mode=api.BIAS_PER_ROW, activation=api.ACTIVATION_RELU)
    assert fused(api, a, b, d, a=None, b=None, **epilogue, **changes) == 0, api.error
    assert (api.fetch(d) == np.maximum(bias, 0)).all()


@pytest.mark.parametrize("side", ["m", "n", "count"])
def test_an_empty_product_touches_nothing(api, side):
    changes = {side: 0, "a": None, "b": None, "bias_mode": api.BIAS_PER_ROW}
    assert fused(api, integers(1, K, M), integers(1, N, K), None, **changes) == 0, api.error


def test_a_refusal_names_its_argument_and_leaves_the_output(api):
    x, d = api.put(np.ones((2, 4, 4), np.float32)), api.put(np.full((3, 4, 4), 7, np.float32))
    one, per_row = np.array(1, np.float32), api.BIAS_PER_ROW
    for changes, words in [
        (dict(activation=4), "`activation`: it is 4, but must be one of 0, 1, 2, 3"),
        (dict(bias_mode=3), "`bias_mode`: it is 3"),
        (dict(bias_mode=per_row), "`bias`: it is null"),
        (dict(bias_mode=per_row, bias=api.address(x) + 2), "not a multiple of the element size"),
        (dict(bias_mode=per_row, bias=x, stride_bias=-4), "`stride_bias`: it is -4"),
        (dict(bias_mode=per_row, bias=d[1]), "`d`: it overlaps bias"),
        (dict(beta=one, ldc=4), "`c`: it is null"),
        (dict(beta=one, c=x, ldc=3), "`ldc`: it is 3"),
        (dict(beta=one, c=d[1], ldc=4, stride_c=16), "`d`: it overlaps c"),
        (dict(a=d), "`d`: it overlaps a"),
        (dict(d=None), "`d`: it is null"),
        (dict(ldd=3), "`ldd`: it is 3"),
        (dict(stride_d=15), "`d`: its matrices overlap each other"),
    ]:
        assert fused(api, x, x, d, **changes) == api.STATUS_INVALID_VALUE, words
        assert words in api.error
    assert fused(api, x, x, d, type_c=api.R_16F) == api.STATUS_NOT_SUPPORTED
    assert (api.fetch(d) == 7).all()
