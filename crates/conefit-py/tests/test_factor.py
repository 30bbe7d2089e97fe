"""Products of sparse factors, against NumPy and SciPy."""

import pickle

import numpy as np
import pytest
import scipy.io
import scipy.linalg
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.linalg import LinearOperator, lsqr, svds

import conefit
from conefit import constraints

RNG = np.random.default_rng(0)
M = RNG.normal(size=(30, 4)) @ RNG.normal(size=(4, 12))


def factors(dtype):
    sparse = scipy.sparse.random(20, 12, 0.2, "csr", random_state=0) + scipy.sparse.eye(20, 12)
    return [sparse, RNG.normal(size=(12, 9)) * (1 + 2j if dtype is complex else 1)]


@pytest.mark.parametrize("dtype", [float, complex])
def test_an_operator_acts_like_its_matrix_in_scipy(dtype):
    left, right = factors(dtype)
    F, A = pickle.loads(pickle.dumps(conefit.Operator([left, right]))), left @ right
    assert isinstance(F, LinearOperator)
    assert (F.dtype, F.nnz) == (A.dtype, left.nnz + 108)
    x = RNG.normal(size=(9, 10))
    for given in (x, x[:, 0], x[:, ::2], x.astype("f4"), x * 1j, np.asfortranarray(x), x.tolist()):
        assert_allclose(F @ given, A @ given, atol=1e-12)
    y = RNG.normal(size=(3, 20))
    for found, expected in [
        (y @ F, y @ A),
        (F.H @ y[0], A.conj().T @ y[0]),
        (F.T @ y.T, A.T @ y.T),
    ]:
        assert_allclose(found, expected, atol=1e-12)
    assert_allclose((F.H @ F).toarray(), A.conj().T @ A, atol=1e-11)
    assert_allclose((2 * F + F) @ x, 3 * A @ x, atol=1e-11)
    assert_allclose(
        lsqr(F, A @ x[:, 0], atol=1e-12, btol=1e-12, iter_lim=99)[0], x[:, 0], atol=1e-7
    )
    assert_allclose(svds(F, 2, random_state=0)[1].max(), np.linalg.norm(A, 2))
    for kind in ("fro", 1, 2, np.inf):
        assert F.norm(kind) == pytest.approx(np.linalg.norm(A, kind))
    with pytest.raises(ValueError, match="20 x 9"):
        F @ y[0]


@pytest.mark.parametrize("dtype", [float, complex])
def test_files_have_pyfausts_layout(dtype, tmp_path):
    path, given = tmp_path / "f.mat", factors(dtype)
    conefit.Operator(given).save(path)
    cells = scipy.io.loadmat(path)["faust_factors"]
    assert cells.shape == (1, 2)
    assert_array_equal(cells[0, 0].toarray(), given[0].toarray())
    assert_array_equal(cells[0, 1], given[1])

    bsr = scipy.sparse.bsr_array(
        np.kron([[1, 0], [0, 0], [2, 3]], given[1][:3, :2]), blocksize=(3, 2)
    )
    indices = (np.int32([it]) for it in ([9, 4, 3], bsr.indices, bsr.indptr))
    blocks, cells = np.empty((1, 5), object), np.empty((1, 3), object)
    blocks[0] = ["bsr", *indices, bsr.data.transpose(0, 2, 1).reshape(1, -1)]
    cells[0, 0], cells[0, 1], cells[0, 2] = *given, blocks
    scipy.io.savemat(path, {"faust_factors": cells}, do_compression=True)
    assert_allclose(conefit.Operator.load(path).toarray(), given[0] @ given[1] @ bsr, atol=1e-12)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(ValueError, match=r"f\.mat"):
        conefit.Operator.load(path)


def test_generators_and_their_factorizations():
    H = scipy.linalg.hadamard(32)
    assert_array_equal(conefit.hadamard(32).toarray(), H)
    assert_allclose(conefit.dft(32) @ H, np.fft.fft(H, axis=0), atol=1e-12)
    rows = RNG.permutation(32)
    given = conefit.butterfly(H[rows], (np.argsort(rows), range(32)))
    listed = conefit.hierarchical(H, [constraints.regular(2)] * 5)
    assert [(F.nnz, F.status) for F in (given, listed)] == [(320, "converged")] * 2


def test_constraints_with_arrays_shape_the_factors():
    mask, C = RNG.random((30, 5)) < 0.7, RNG.normal(size=(5, 6)) * 1j
    sets = [
        constraints.support(mask, nonnegative=True),
        constraints.constant(C),
        constraints.free(),
    ]
    F = conefit.bhtp(M, sets, sweeps=20)
    first, second, _ = (it.toarray() for it in F.factors)
    assert_array_equal(first, np.abs(first) * mask)
    assert_array_equal(second, C)
    assert F.relative_error == pytest.approx(np.linalg.norm(F.toarray() - M) / np.linalg.norm(M))
    assert conefit.palm(M, sets, init=F, sweeps=5).relative_error < F.relative_error


def test_a_gain_is_reached_and_a_limit_warns():
    F = conefit.compress(M, 2)
    assert F.gain >= 2
    assert F.relative_error < 1e-12
    with pytest.warns(conefit.ConvergenceWarning):
        assert conefit.palm(M, [constraints.rows(2)] * 2, time_limit=0).status == "time_limit"
    with pytest.raises(ValueError, match="power of two"):
        conefit.butterfly(M)


def test_indices_that_the_usual_start_leaves_unused_are_put_to_use():
    T, P = RNG.normal(size=(8, 30)), np.roll(np.eye(12), 1, 0)
    free, dead = [constraints.free()] * 2, np.c_[np.zeros((8, 3)), T]
    assert conefit.palm(dead, free).relative_error < 1e-8
    assert conefit.palm(dead, free, order="left").relative_error < 1e-8
    assert conefit.palm(P, map(constraints.support, [np.eye(12), P])).relative_error < 1e-8
    signs = [constraints.rows(6, nonnegative=True), constraints.free()]
    assert conefit.palm(-abs(RNG.normal(size=(12, 12))), signs).relative_error < 0.3
    A, limits = RNG.normal(size=(20, 12)), [constraints.rows(4), constraints.rows(6)]
    narrow, wide = (conefit.palm(A, limits, inner=[side]).relative_error for side in (12, 24))
    assert wide < 0.97 * narrow


def test_factors_of_a_fixed_scale_do_not_depend_on_units():
    limits = [constraints.rows(4, normalized=True), constraints.rows(6, normalized=True)]
    errors = [conefit.palm(M * it, limits, sweeps=20).relative_error for it in (1, 1.7, 3e-5)]
    assert_allclose(errors, errors[0], rtol=1e-8)


def test_compression_matches_the_svd_of_a_smooth_kernel():
    K = 1 / np.add.outer(np.linspace(1, 50, 300), np.linspace(0, 9, 200))
    values = np.linalg.svd(K, compute_uv=False)
    tail = np.linalg.norm(values[K.size // 8 // 500 :]) / np.linalg.norm(K)
    assert conefit.compress(K, 8, sweeps=1).relative_error < tail + 1e-14


def test_wrong_arguments_are_named():
    for call, words in [
        (lambda: constraints.rows(2.5), "k must be an integer"),
        (lambda: conefit.palm(M, constraints.rows(2)), "constraints must be a sequence"),
        (lambda: conefit.palm(M, [constraints.free()] * 2, inner=5), "inner must be a sequence"),
        (lambda: conefit.butterfly(np.eye(4), None), "permutation must be a sequence"),
        (lambda: conefit.compress(M, 2, order="left"), "no keyword 'order'"),
    ]:
        with pytest.raises(TypeError, match=words):
            call()
