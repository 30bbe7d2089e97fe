"""Every option of NNLS, against the optimality conditions and SciPy."""

import json
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
import scipy.optimize
from numpy.testing import assert_allclose, assert_array_equal
from support import check_optimal, problem

import conefit

CASES = sorted((Path(__file__).parents[3] / "tests/cases/nnls").iterdir())
OPTIONS = [
    {},
    {"sum": "eq"},
    {"sum": "le"},
    {"lower": -0.1, "upper": 0.2},
    {"lower": [0, -np.inf, 0.1, 0, -1], "upper": np.array([1, 0, 0.2, np.inf, 0.1])},
    {"l1": 0.7},
    {"l2": 3},
    {"sum": "eq", "upper": 0.4, "l2": 0.5},
]


def test_one_sample_behaves_like_scipys_tuple():
    A, B = problem()
    expected = scipy.optimize.nnls(A, B[:, 0])
    fit = conefit.nnls(A, B[:, 0], maxiter=100)
    x, rnorm = fit
    assert x.shape == (5,) and type(rnorm) is float and len(fit) == 2
    assert fit[0] is x and fit[-1] == rnorm and fit[:1][0] is x
    assert_allclose(x, expected[0], atol=1e-13)
    assert rnorm == pytest.approx(expected[1], rel=1e-12)
    assert fit.status == fit.column_status == "optimal"


@pytest.mark.parametrize("shape", [(12, 5), (5, 12), (80, 40), (1, 1)])
def test_many_samples_match_a_loop_over_scipy(shape):
    A, B = problem(*shape)
    fit = conefit.nnls(A, B)
    assert_allclose(fit.residual_norm, [scipy.optimize.nnls(A, b)[1] for b in B.T], atol=1e-10)
    assert fit.relative_error == pytest.approx(np.linalg.norm(A @ fit.x - B) / np.linalg.norm(B))
    assert fit.nonzeros == np.count_nonzero(fit.x)
    assert fit.column_status.tolist() == ["optimal"] * 40


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_hard_cases_reach_their_known_optimum(case):
    A, b = np.load(case / "A.npy"), np.load(case / "b.npy")
    known = json.loads((case / "expected.json").read_text())
    x, _ = conefit.nnls(A, b)
    allowed = known["optimal_residual_norm"] + known["tolerance"] * known["norm_b"]
    assert np.all(x >= 0) and scipy.linalg.norm(A @ x - b) <= allowed


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_every_entry_point_satisfies_the_optimality_conditions(options):
    A, B = problem()
    for fit in [
        conefit.nnls(A, B, **options),
        conefit.Dictionary(A, **options).solve(B),
        conefit.nnls_gram(A.T @ A, A.T @ B, norms=np.linalg.norm(B, axis=0), **options),
    ]:
        check_optimal(A, B, fit.x, **options)
        assert_allclose(fit.residual_norm, np.linalg.norm(A @ fit.x - B, axis=0), rtol=1e-8)


@pytest.mark.parametrize("method", ["block_pivoting", "gram_active_set", "qr_active_set"])
def test_the_named_method_runs(method):
    A, B = problem()
    fit = conefit.nnls(A, B, method=method)
    assert fit.method == method
    check_optimal(A, B, fit.x)


def test_shade_is_a_last_atom_of_zeros():
    A, B = problem()
    fit = conefit.nnls(A, B, shade=True)
    check_optimal(np.column_stack([A, np.zeros(12)]), B, fit.x, sum="eq")


def test_gram_input_without_norms_measures_residuals_in_the_range():
    A, B = problem()
    b = B[:, 0]
    _, rnorm = conefit.nnls_gram(A.T @ A, A.T @ b)
    assert rnorm == pytest.approx(scipy.optimize.nnls(A, A @ np.linalg.pinv(A) @ b)[1])
    _, rnorm = conefit.nnls_gram(A.T @ A, A.T @ b, norms=np.linalg.norm(b))
    assert rnorm == pytest.approx(scipy.optimize.nnls(A, b)[1])


@pytest.mark.parametrize("shape", [(12,), (12, 1), (12, 40)])
def test_weights_multiply_squared_errors(shape):
    A, B = problem()
    weights = np.random.default_rng(1).random(shape)
    check_optimal(A, B, conefit.nnls(A, B, weights=weights).x, weights=weights.reshape(12, -1))


def test_a_warm_start_reaches_the_same_optimum():
    A, B = problem()
    check_optimal(A, B, conefit.nnls(A, B, warm_start=np.ones((5, 40))).x)
    with pytest.raises(ValueError, match="warm start"):
        conefit.nnls(A, B, warm_start=np.ones((4, 40)))


def test_missing_entries_are_left_out_and_counted(tmp_path):
    A, B = problem()
    gaps = np.random.default_rng(1).random(B.shape) < 0.2
    gaps[:, 0] = True
    holed = np.where(gaps, np.nan, B)
    np.save(tmp_path / "b.npy", holed)
    for fit in [
        conefit.nnls(A, holed, missing="omit"),
        conefit.nnls(A, np.ma.array(B, mask=gaps)),
        conefit.nnls(A, conefit.read(tmp_path / "b.npy")),
    ]:
        assert (fit.missing, fit.empty_columns) == (gaps.sum(), 1)
        assert np.isnan(fit.x[:, 0]).all()
        check_optimal(A, B[:, 1:], fit.x[:, 1:], weights=~gaps[:, 1:])


def test_a_mask_does_not_excuse_a_nan_outside_it():
    A, b = np.ones((4, 1)), np.ma.array([np.nan, 2, np.nan, 4], mask=[1, 0, 0, 0])
    with pytest.raises(ValueError, match=r"b\[2\] is NaN"):
        conefit.nnls(A, b)
    assert_allclose(conefit.nnls(A, b, missing="omit").x, [3])
    assert_allclose(conefit.nnls(A, np.ma.masked_equal([-99, 2, 3, 4], -99)).x, [3])


def test_a_prepared_dictionary_keeps_its_own_atoms():
    A, B = problem()
    changing = A.copy()
    dictionary = conefit.Dictionary(changing)
    changing[:] = 0
    assert_array_equal(dictionary.solve(B).x, conefit.nnls(A, B).x)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"b": [1, np.nan]}, ValueError, r'b\[1\] is NaN; pass missing="omit"'),
        ({"b": [[1, 1], [np.inf, 1]], "missing": "omit"}, ValueError, r"b\[1, 0\] is inf$"),
        ({"A": [[1, np.nan], [0, 1]], "missing": "omit"}, ValueError, "dictionary has NaN"),
        ({"A": np.ma.masked_equal([[1, 0], [2, 1]], 2)}, ValueError, "dictionary has NaN"),
        ({"b": [1, 2, 3]}, ValueError, "2 rows, but the data has 3"),
        ({"A": [1, 2]}, ValueError, "A has 1 dimension"),
        ({"A": np.empty((2, 0))}, ValueError, "empty"),
        ({"A": [[1, 2], [3]]}, ValueError, "A is not an array"),
        ({"b": 1.0}, ValueError, "b has 0 dimensions"),
        ({"b": None}, TypeError, "not NoneType"),
        ({"b": [1j, 2]}, TypeError, "not complex128"),
        ({"b": ["1", "2"]}, TypeError, "real numbers"),
        ({"sum": "one"}, ValueError, '"eq" or "le"'),
        ({"sum": "le", "shade": True}, ValueError, "shade"),
        ({"sum": "eq", "upper": 0.1}, ValueError, "no coefficients satisfy"),
        ({"lower": [0, 0, 0]}, ValueError, "3 lower bounds"),
        ({"lower": "0"}, TypeError, "float"),
        ({"l1": -1}, ValueError, "l1 is -1"),
        ({"weights": [1, -1]}, ValueError, "weight"),
        ({"threads": 0}, ValueError, "threads is 0"),
        ({"maxiter": -1}, ValueError, "maxiter is -1"),
        ({"time_limit": np.nan}, ValueError, "time_limit is NaN"),
        ({"progress": True}, TypeError, "progress"),
    ],
)
def test_bad_input_is_named(change, error, message):
    with pytest.raises(error, match=message):
        conefit.nnls(**{"A": np.eye(2), "b": np.ones(2)} | change)
