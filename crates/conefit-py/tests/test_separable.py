"""Extraction, unmixing, comparison and scenes."""

import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose, assert_array_equal
from support import check_optimal

import conefit

SCENE = conefit.make_scene(height=30, width=40, bands=25, materials=3, seed=2)


def test_spa_finds_planted_columns():
    rng = np.random.default_rng(0)
    H = rng.dirichlet(np.ones(4), 100).T
    H[:, [7, 20, 55, 99]] = np.eye(4)
    X = rng.random((10, 4)) @ H
    found = conefit.extract(X, 4, method="spa")
    assert sorted(found.indices) == [7, 20, 55, 99]
    assert_array_equal(found.W, X[:, found.indices])
    assert (found.method, found.status, found.shortfall) == ("spa", "heuristic", None)
    assert conefit.extract(X, 5, method="spa").shortfall == "rank_deficient"
    with pytest.raises(ValueError, match="only 4 independent"):
        conefit.unmix(X, 5, method="spa")


@pytest.mark.parametrize("aggregate", ["median", "mean"])
@pytest.mark.parametrize("order", "CF")
def test_sspa_aggregates_pixels_that_count_row_by_row(aggregate, order):
    found = conefit.extract(SCENE.cube.copy(order), 3, method="sspa", p=9, aggregate=aggregate)
    groups = np.array(found.groups)
    assert groups.shape == (3, 9)
    assert_array_equal(found.indices, groups[:, 0])
    assert_allclose(found.W, getattr(np, aggregate)(SCENE.X[:, groups], axis=2))


@pytest.mark.parametrize("options", [{}, {"sum": "eq"}])
def test_unmixing_recovers_a_scene_with_optimal_abundances(options):
    fit = conefit.unmix(SCENE.X, 3, **options)
    assert conefit.compare(fit.W, SCENE.W).sad_degrees.mean < 3
    check_optimal(fit.W, SCENE.X, fit.H, **options)
    error = np.linalg.norm(fit.W @ fit.H - SCENE.X) / np.linalg.norm(SCENE.X)
    assert fit.relative_error == pytest.approx(error)


def test_a_float32_cube_gives_float32_maps():
    fit = conefit.unmix(SCENE.cube.astype(np.float32), 3, k=2)
    assert fit.W.dtype == fit.H.dtype == np.float32
    assert np.count_nonzero(fit.H, axis=2).max() == 2
    residual = np.linalg.norm(fit.H @ fit.W.T - SCENE.cube, axis=2)
    assert_allclose(fit.residual_norm, residual, rtol=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {"k": 2, "sum": "eq", "node_limit": 1000},
        {"mean_k": 1.5, "shade": True},
        {"nonzeros": 700, "always": [1]},
        {"groups": ["a", "b", "a"]},
    ],
    ids=str,
)
def test_sparse_abundances_are_those_of_sparse_nnls(options):
    fit = conefit.unmix(SCENE.X, 3, **options)
    expected = conefit.sparse_nnls(conefit.extract(SCENE.X, 3).W, SCENE.X, **options)
    assert_array_equal(fit.H, expected.x)
    assert_array_equal(fit.abundances.lower_bound, expected.lower_bound)


def test_options_that_exclude_each_other_are_refused():
    with pytest.raises(ValueError, match="only to method"):
        conefit.extract(SCENE.X, 3, method="spa", p=4)
    with pytest.raises(ValueError, match="exclude each other"):
        conefit.unmix(SCENE.X, 3, k=2, mean_k=1.5)
    with pytest.raises(ValueError, match="need k"):
        conefit.unmix(SCENE.X, 3, always=[0])
    with pytest.raises(ValueError, match="missing entries"):
        conefit.unmix(np.ma.masked_greater(SCENE.X, 0.5), 3)


def test_comparison_matches_scipys_assignment():
    rng = np.random.default_rng(0)
    W, reference = rng.random((8, 4)), rng.random((8, 6))
    found = conefit.compare(W, reference)
    for matching, centre, half_turn in [(found.sad_degrees, 0, 180), (found.mrsa, 1, 100)]:
        a, b = (M - centre * M.mean(axis=0) for M in [W, reference])
        cosines = (a / np.linalg.norm(a, axis=0)).T @ (b / np.linalg.norm(b, axis=0))
        angles = np.arccos(cosines) / np.pi * half_turn
        pairs = scipy.optimize.linear_sum_assignment(angles)
        assert_array_equal((matching.component, matching.reference), pairs)
        assert_allclose(matching.angle, angles[pairs])
        assert matching.mean == pytest.approx(angles[pairs].mean())


def test_a_scene_is_its_truth_plus_the_stated_noise():
    scene = conefit.make_scene(height=30, width=40, bands=25, materials=3, snr_db=20)
    signal = scene.W @ scene.H
    assert np.linalg.norm(scene.X - signal) / np.linalg.norm(signal) == pytest.approx(0.1, rel=0.05)
    assert not np.array_equal(scene.W, SCENE.W)
