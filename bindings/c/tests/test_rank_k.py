"""What the reference testers leave out of SYRK and HERK: 16 bits, NaN, scalars on the device."""

import numpy as np
import pytest
from operands import PAIRS, TYPES, drawn, integers, mixed, scalars, stored

N, K = 37, 21
ROUTINES = ["Ssyrk", "Dsyrk", "Csyrk", "Zsyrk", "Cherk", "Zherk"]


def written(api, uplo):
    """Which elements of a padded C, as NumPy sees it: transposed."""
    cols, rows = np.indices((N, N + 2))
    return (rows >= cols) & (rows < N) if uplo == api.FILL_MODE_LOWER else rows <= cols


def padded(square):
    return np.pad(square, [(0, 0), (0, 2)])


@pytest.mark.parametrize("name", ROUTINES)
@pytest.mark.parametrize("is_on_device", [False, True])
@pytest.mark.parametrize(("alpha", "beta"), [(2, -1), (0, 3), (2, 0)])
def test_only_one_triangle_is_read_and_written(api, name, is_on_device, alpha, beta):
    """What a zero multiplies holds NaN, and so does the other triangle."""
    dtype, is_herk = TYPES[name[0]], "herk" in name
    of_scalars = np.finfo(dtype).dtype if is_herk else dtype
    factor = 1j if np.dtype(of_scalars).kind == "c" else 1
    both = np.array([alpha * factor, beta * factor], of_scalars)
    placed = api.put(both) if is_on_device else both
    assert api.SetPointerMode(is_on_device) == 0
    transposed = api.OP_C if is_herk else api.OP_T
    for uplo, trans in [(api.FILL_MODE_LOWER, api.OP_N), (api.FILL_MODE_UPPER, transposed)]:
        x, c, mask = (
            integers(N, K, dtype=dtype),
            integers(N, N + 2, dtype=dtype),
            written(api, uplo),
        )
        other = x.conj() if is_herk else x
        want = np.where(mask, both[0] * padded(other @ x.T) + both[1] * c, np.nan)
        if is_herk:
            np.fill_diagonal(want, want.diagonal().real)
        a = (x.T if trans == api.OP_N else other) * (1 if alpha else np.nan)
        out = api.put(np.where(mask & (beta != 0), c, np.nan).astype(dtype))
        rest = (placed[:1], api.put(a.astype(dtype)), a.shape[1], placed[1:], out, N + 2)
        assert getattr(api, name)(uplo, trans, N, K, *rest) == 0, api.error
        assert np.array_equal(api.fetch(out), want, equal_nan=True)


@pytest.mark.parametrize("pair", PAIRS)
@pytest.mark.parametrize("uplo", [0, 1])
def test_syrk_ex(api, pair, uplo):
    (inner, outer), ((of_a, of_c), of_scalars, _) = pair.split(), mixed(api, pair)
    a, c = integers(N, K, dtype=drawn(inner)), integers(N, N + 2, dtype=drawn(inner))
    alpha, beta = scalars(of_scalars)
    want = np.where(written(api, uplo), alpha * padded(a @ a.T) + beta * c, c)
    a, c = api.put(stored(a, inner)), api.put(stored(c, outer))
    status = api.SyrkEx(uplo, api.OP_T, N, K, alpha, a, of_a, K, beta, c, of_c, N + 2)
    assert status == 0, api.error
    assert np.array_equal(api.fetch(c), stored(want, outer))


def test_a_refusal_names_its_cause_and_leaves_the_output(api):
    a, c = api.put(np.ones((4, 4), np.complex64)), api.put(np.full((4, 4), 7, np.complex64))
    alpha, beta = scalars(np.complex64)
    for name, uplo, trans, n, output, words in [
        ("Csyrk", 0, api.OP_C, 4, c, "`trans`: a complex SYRK takes N or T"),
        ("Cherk", 0, api.OP_T, 4, c, "`trans`: a HERK takes N or C"),
        ("Csyrk", 2, api.OP_N, 4, c, "`uplo`: it is 2"),
        ("Csyrk", 0, api.OP_N, -1, c, "`n`: it is -1"),
        ("Csyrk", 0, api.OP_N, 4, a, "`c`: it overlaps a"),
    ]:
        status = getattr(api, name)(uplo, trans, n, 4, alpha, a, 4, beta, output, 4)
        assert status == api.STATUS_INVALID_VALUE
        assert words in api.error
    tail = (alpha, a, api.R_32F, 4, beta, c, api.R_16F, 4)
    assert api.SyrkEx(0, api.OP_N, 4, 4, *tail) == api.STATUS_NOT_SUPPORTED
    assert "types [0, 2]" in api.error
    assert (api.fetch(a) == 1).all()
    assert (api.fetch(c) == 7).all()
