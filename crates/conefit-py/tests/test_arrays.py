"""Every type and layout gives the answer of a plain float64 array, mostly without a copy."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from support import check_optimal, problem

import conefit


def unaligned(values):
    copy = np.empty(values.nbytes + 1, np.uint8)[1:].view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


def field(values):
    records = np.zeros(values.shape, [("value", values.dtype), ("flag", np.uint8)])
    records["value"] = values
    return records["value"]


def read_only(values):
    copy = values.copy()
    copy.flags.writeable = False
    return copy


IN_PLACE = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda values: np.repeat(values, 3, axis=-1)[..., ::3],
    "reversed": lambda values: np.flip(np.flip(values).copy()),
    "upside down": lambda values: values[::-1].copy()[::-1],
    "mirrored": lambda values: values[..., ::-1].copy(order="F")[..., ::-1],
    "read-only": read_only,
    "unmasked": np.ma.array,
    "pandas": lambda values: pd.DataFrame(values) if values.ndim == 2 else pd.Series(values),
    **{name: lambda values, name=name: values.astype(name) for name in "fbBhHiIlLqQ"},
}
FORMS = IN_PLACE | {
    "list": np.ndarray.tolist,
    "unaligned": unaligned,
    "field": field,
    "nullable": lambda values: IN_PLACE["pandas"](values).astype("Int64"),
    **{name: lambda values, name=name: values.astype(name) for name in [">f8", ">i2", *"egO"]},
}


def whole_numbers(*shape):
    return np.random.default_rng(shape).integers(0, 100, shape).astype(float)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(19,), (19, 1), (19, 300)], ids=str)
def test_storage_does_not_change_the_answer(form, shape):
    A, b, store = whole_numbers(19, 4), whole_numbers(*shape), FORMS[form]
    expected = conefit.nnls(A, b).x
    assert_allclose(conefit.nnls(store(A), b).x, expected, atol=1e-12)
    assert_allclose(conefit.nnls(A, store(b)).x, expected, atol=1e-12)


def test_booleans_broadcasts_and_no_samples():
    A, B = problem()
    check_optimal(A, B > 0, conefit.nnls(A, B > 0).x)
    for repeated in [np.broadcast_to(B[:, :1], B.shape), np.broadcast_to(B[:1], B.shape)]:
        check_optimal(A, repeated, conefit.nnls(A, repeated).x)
    assert conefit.nnls(A, B[:, :0]).x.shape == (5, 0)


def test_the_missing_value_of_pandas_is_nan():
    frame = pd.DataFrame({"a": [1, None, 3], "b": [2, 2, 2]}, dtype="Int64")
    assert_allclose(conefit.nnls(np.ones((3, 1)), frame, missing="omit").x, [[2, 2]])


@pytest.mark.parametrize("form", IN_PLACE)
def test_numpy_copies_neither_the_data_nor_the_result(form):
    A, B = whole_numbers(50, 4), IN_PLACE[form](whole_numbers(50, 20_000))
    conefit.nnls(A, B)
    tracemalloc.start()
    fit = conefit.nnls(A, B)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < fit.x.nbytes / 2
    assert fit.x.flags.writeable and not fit.x.flags.owndata


def test_the_solver_reads_the_callers_memory():
    rng = np.random.default_rng(0)
    A, B = rng.random((40, 18)), rng.random((40, 20_000))

    def spoil_the_last_sample(progress):
        B[3, -1] = np.inf

    with pytest.raises(ValueError, match=r"b\[3, 19999\] is inf"):
        conefit.sparse_nnls(A, B, k=6, threads=1, progress=spoil_the_last_sample)


@pytest.mark.parametrize(
    ("atoms", "data", "result"), ["fff", "fdd", "dfd", "fHd", (">f4", ">f4", "f")]
)
def test_results_are_float32_if_both_arguments_are(atoms, data, result):
    A, B = whole_numbers(9, 3), whole_numbers(9, 20)
    a, b = A.astype(atoms), B.astype(data)
    for fit in [conefit.nnls(a, b), conefit.sparse_nnls(a, b, 3)]:
        assert fit.x.dtype == result
        assert_allclose(fit.x, conefit.nnls(A, B).x, atol=1e-6)


@pytest.mark.parametrize("form", ["csc_array", "csr_matrix", "coo_array", "lil_array"])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i2"])
def test_sparse_matrices_match_dense_ones(form, dtype):
    A, B = (np.where(M > 50, M, 0) for M in [whole_numbers(19, 4), whole_numbers(19, 30)])
    a, b = (getattr(scipy.sparse, form)(M.astype(dtype)) for M in [A, B])
    expected = conefit.nnls(A, B).x
    for fit in [conefit.nnls(a, B), conefit.nnls(A, b), conefit.Dictionary(a).solve(b)]:
        assert_allclose(fit.x, expected, atol=1e-6)


@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_duplicate_sparse_entries_add_up_and_stay_as_they_are(index):
    parts = np.array([1.0, 2, 4]), np.array([1, 0, 1], index), np.array([0, 3], index)
    b = scipy.sparse.csc_array(parts, shape=(2, 1))
    assert_allclose(conefit.nnls(np.eye(2), b).x, [[2], [5]])
    assert_array_equal(b.indices, [1, 0, 1])


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 1, 0), (2, 0, 1), (0, 2, 1), (1, 0, 2)])
def test_a_cube_in_any_order_gives_maps(axes):
    A, cube, weights = whole_numbers(9, 3), whole_numbers(4, 6, 9), 1 + whole_numbers(4, 6, 9) % 7
    stored = cube.transpose(axes).copy().transpose(np.argsort(axes))
    fit = conefit.nnls(A, stored, weights=weights)
    flat = conefit.nnls(A, cube.reshape(24, 9).T, weights=weights.reshape(24, 9).T)
    assert_allclose(fit.x, flat.x.T.reshape(4, 6, 3), atol=1e-12)
    assert_allclose(fit.residual_norm, flat.residual_norm.reshape(4, 6))
    assert fit.column_status.shape == (4, 6)
    with pytest.raises(ValueError, match="same pixels"):
        conefit.nnls(A, stored, weights=weights.reshape(6, 4, 9))
    stored[1, 4, 7] = np.nan
    with pytest.raises(ValueError, match=r"b\[1, 4, 7\] is NaN"):
        conefit.nnls(A, stored)


def test_data_frames_with_the_same_labels_are_matched_by_them():
    A, B = (pd.DataFrame(it, list("abcdefghijkl")) for it in problem())
    for solve in (conefit.nnls, lambda *it, **rule: conefit.sparse_nnls(*it, 2, **rule)):
        np.testing.assert_allclose(solve(A, B[::-1]).x, solve(A, B).x, atol=1e-12)
        by_place = solve(A, B[::-1], match="position").x
        np.testing.assert_array_equal(by_place, solve(A.values, B.values[::-1]).x)
