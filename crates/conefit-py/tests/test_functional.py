"""Smooth components, against NumPy's polynomials and SciPy's splines."""

import pickle

import numpy as np
import pytest
import scipy.interpolate
from numpy.testing import assert_allclose

import conefit

RNG = np.random.default_rng(0)
T = RNG.uniform(400, 900, 200)
W = np.exp(-(((T[:, None] - [520, 650, 780]) / 70) ** 2))
H = np.maximum(RNG.normal(size=(3, 50)), 0)
Y = W @ H + 0.02 * RNG.normal(size=(200, 50))


@pytest.mark.parametrize(
    "basis", [{}, {"knots": 12}, {"degree": "auto"}, {"degree": 14, "method": "ls"}], ids=str
)
def test_curves_are_those_of_numpy_and_scipy_and_transform_new_signals(basis):
    fit = pickle.loads(pickle.dumps(conefit.functional_nmf(conefit.Dataset(Y, axis=T), 3, **basis)))
    curves, t = fit.curves, np.linspace(T.min(), T.max(), 777)
    if curves.knots is None:
        theirs = [np.polynomial.Chebyshev(it, curves.domain)(t) for it in curves.coefficients.T]
    else:
        knots = np.pad(curves.knots, 3, "edge")
        theirs = scipy.interpolate.BSpline(knots, curves.coefficients, 3)(t).T
    assert_allclose(fit.evaluate(t).T, theirs, atol=1e-14)
    assert_allclose(fit.evaluate(T), fit.W, atol=1e-14)
    assert conefit.recovery(fit.W, W, fit.H, H).residual < 0.02
    assert_allclose(fit.transform(Y), fit.H, atol=1e-9)
    assert_allclose(fit.transform(fit.evaluate(t) @ H, t), H, atol=1e-9)
    with pytest.raises(ValueError, match="outside the fitted range"):
        fit.evaluate(1000)


def test_bad_bands_at_an_end_are_nan_and_inner_ones_are_interpolated():
    order, torn = np.argsort(T), Y.astype(np.float32)
    torn[order[[0, 100]]] = 1e9
    fit = conefit.functional_nmf(conefit.Dataset(torn, bad_bands=list(order[[0, 100]])), 3, t=T)
    assert fit.W.dtype == np.float32
    assert np.flatnonzero(np.isnan(fit.W[:, 0])) == order[0]
    assert_allclose((fit.W @ fit.H)[order[100]], (W @ H)[order[100]], atol=0.03)
    assert_allclose(fit.transform(Y), fit.H, atol=0.5)


def test_signals_may_be_chebyshev_series():
    series = np.array([[1, 1, 0], [1, 0, 1]]).T @ H[:2]
    fit = conefit.functional_nmf(series, 2, t="chebyshev")
    assert_allclose(fit.W @ fit.H, series, atol=1e-6)


def test_projections_keep_their_shape_and_carry_their_certificate():
    series = RNG.normal(size=(9, 4))
    exact = conefit.project_nonnegative(series, full_output=True)
    assert exact.status == "optimal"
    assert_allclose(exact.distance, exact.lower_bound, atol=1e-7)
    assert_allclose(conefit.project_nonnegative(series[:, 2]), exact.coefficients[:, 2], atol=1e-4)
    assert all(
        conefit.project_nonnegative(series, "h1", full_output=True).distance > exact.distance
    )
    assert conefit.project_nonnegative(series, "coefficients", knots=range(7)).min() >= 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"degree": 3, "knots": 3}, "not both"),
        ({"degree": 199}, "do not determine a polynomial of degree 199"),
        ({"knots": 5, "method": "ls"}, "cannot be combined with splines"),
        ({"t": T[1:]}, "199 sample points"),
        ({"weights": np.ones(Y.shape)}, "one for each row"),
    ],
)
def test_bad_settings_are_named(options, words):
    with pytest.raises(ValueError, match=words):
        conefit.functional_nmf(Y, 3, **options)
