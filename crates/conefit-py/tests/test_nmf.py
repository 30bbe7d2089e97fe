"""Factorization, the KL loss, and the replacement for scikit-learn's NMF."""

import inspect
import pickle

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
import scipy.special
import sklearn.decomposition
import sklearn.exceptions
from numpy.testing import assert_array_equal

import conefit

RNG = np.random.default_rng(0)
W, H = RNG.random((30, 4)) ** 3, RNG.random((4, 80)) ** 3
X = RNG.poisson(20 * W @ H).astype(float)


@pytest.mark.parametrize("loss", ["frobenius", "kl"])
@pytest.mark.parametrize("store", [np.asarray, np.float32, np.int16, scipy.sparse.csr_array])
def test_results_tell_the_truth_for_every_storage(loss, store):
    fit = pickle.loads(pickle.dumps(conefit.nmf(store(X), 4, loss=loss)))
    product = fit.W.astype(float) @ fit.H
    assert fit.W.dtype == fit.H.dtype == (np.float32 if store is np.float32 else np.float64)
    assert fit.relative_error == pytest.approx(np.linalg.norm(product - X) / np.linalg.norm(X))
    error = scipy.special.kl_div(X, product).sum() / X.sum() if loss == "kl" else fit.relative_error
    assert min(fit.history.error) == pytest.approx(error, rel=1e-4)
    assert (fit.status, fit.stability.shape) == ("converged", (4,))


def test_a_given_start_runs_to_a_target_or_warns_at_a_limit():
    start = RNG.random(W.shape), RNG.random(H.shape)
    fit = conefit.nmf(X, 4, init=start, target_error=0.27)
    assert fit.history[-1] <= 0.27 < fit.history[-2]
    with pytest.warns(conefit.ConvergenceWarning):
        assert len(conefit.nmf(X, 4, init=start, max_iter=2).history) == 2
    with pytest.raises(ValueError, match="a pair"):
        conefit.nmf(X, 4, init=W)


def test_a_cube_with_a_bad_band_a_gap_and_a_fixed_component():
    scene = conefit.make_scene(height=9, width=12, bands=20, materials=3, snr_db=60)
    cube = scene.cube.copy()
    cube[..., 5], cube[2, 3] = 1e9, np.nan
    fit = conefit.nmf(conefit.Dataset(cube, bad_bands=[5]), "auto", fixed=scene.W[:, 0])
    assert fit.H.shape == (9, 12, 3)
    assert np.isnan(fit.W[5]).all()
    assert np.isnan(fit.H[2, 3]).all()
    assert_array_equal(fit.W[:5, 0], scene.W[:5, 0])
    assert fit.relative_error < 2e-3
    assert fit.rank_curve[3] < 0.1 * fit.rank_curve[2]


def test_kl_coefficients_are_no_worse_than_scipys():
    fit = conefit.nnls(W, X[:, :5], loss="kl")
    theirs = [
        scipy.optimize.minimize(
            lambda x, b=b: scipy.special.kl_div(b, W @ x).sum(),
            np.ones(4),
            bounds=[(1e-12, None)] * 4,
        ).fun
        for b in X[:, :5].T
    ]
    assert fit.divergence == pytest.approx(scipy.special.kl_div(X[:, :5], W @ fit.x).sum())
    assert sum(theirs) - 1e-3 < fit.divergence <= sum(theirs) + 1e-7
    with pytest.raises(ValueError, match="takes no sum"):
        conefit.nnls(W, X, loss="kl", sum="eq")


def test_the_estimator_has_the_parameters_and_attributes_of_scikit_learns():
    theirs, ours = sklearn.decomposition.NMF(4, max_iter=1000).fit(X.T), conefit.NMF(4).fit(X.T)
    assert set(inspect.signature(type(theirs)).parameters) <= set(ours.get_params())
    assert {name for name in vars(theirs) if name.endswith("_")} <= set(vars(ours))
    assert ours.reconstruction_err_ <= theirs.reconstruction_err_ * (1 + 1e-4)
    with pytest.raises(ValueError, match="itakura-saito"):
        conefit.NMF(2, beta_loss=0).fit(X.T)
    with pytest.warns(sklearn.exceptions.ConvergenceWarning):
        conefit.NMF(4, max_iter=1).fit(X.T)


@pytest.mark.parametrize("loss", [{}, {"solver": "mu", "beta_loss": "kullback-leibler"}], ids=str)
def test_penalties_mean_what_they_do_in_scikit_learn(loss):
    options = {"alpha_W": 0.05, "alpha_H": 0.01, "l1_ratio": 0.3, "tol": 1e-10, "max_iter": 20_000}
    models = [
        kind(4, init="custom", **options, **loss)
        for kind in (sklearn.decomposition.NMF, conefit.NMF)
    ]
    codes = [model.fit_transform(X.T, W=4 * H.T, H=4 * W.T) for model in models]

    def objective(model, codes):
        fit, total = codes @ model.components_, 0
        for factor, weight in ((codes, 0.05 * len(X)), (model.components_, 0.01 * len(X.T))):
            total += weight * (0.3 * factor.sum() + 0.35 * (factor**2).sum())
        return total + (scipy.special.kl_div(X.T, fit) if loss else 0.5 * (X.T - fit) ** 2).sum()

    theirs, ours = map(objective, models, codes)
    # Its multiplicative updates stop a little short.
    assert theirs * (1 - (1e-3 if loss else 1e-6)) <= ours <= theirs * (1 + 1e-6)
    assert models[1].reconstruction_err_ == pytest.approx(models[0].reconstruction_err_, rel=1e-3)
