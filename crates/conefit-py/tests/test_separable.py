"""Extraction, unmixing, comparison and scenes."""

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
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
    with pytest.raises(ValueError, match="needs k"):
        conefit.extract(SCENE.X, method="brassens")
    with pytest.raises(ValueError, match='a number or "auto"'):
        conefit.extract(SCENE.X, "best")


@pytest.mark.parametrize("method", ["auto", "snpa", "vca", "alls", "svca"])
def test_every_method_repeats_with_its_seed_on_dense_and_sparse_data(method):
    found = conefit.extract(SCENE.X, 3, method=method, seed=5)
    again = conefit.extract(scipy.sparse.csr_array(SCENE.X), 3, method=method, seed=5)
    assert found.method == method
    assert (found.choice is not None) == (method == "auto")
    assert conefit.compare(found.W, SCENE.W).sad_degrees.mean < 5
    assert conefit.compare(found.W, again.W).sad_degrees.mean < 1e-6


def test_the_rank_is_estimated_with_the_errors_around_it():
    fit = conefit.unmix(SCENE.cube, "auto")
    assert (fit.W.shape[1], list(fit.estimate.errors)) == (3, [1, 2, 3, 4, 5])
    assert fit.estimate.errors[2] == conefit.unmix(SCENE.cube, 2).relative_error
    values = np.linalg.svd(SCENE.X, compute_uv=False)
    least = np.linalg.norm(values[3:]) / np.linalg.norm(values)
    assert fit.estimate.least_errors[3] == pytest.approx(least)


def test_brassens_unmixes_more_components_than_bands():
    truth = conefit.make_sparse_separable(bands=4, samples=60, rank=7, k=2, seed=1)
    fit = conefit.unmix(truth.X, method="brassens", k=2)
    assert_allclose(fit.H[np.argsort(fit.indices)], truth.H, atol=1e-9)


def test_fixed_components_and_a_library_are_matched_by_wavelength():
    scene = conefit.Dataset(SCENE.cube, axis=SCENE.wavelengths, axis_unit="nm")
    axis = {"axis": SCENE.wavelengths[:1:-1] / 1000, "axis_unit": "um"}
    library = conefit.Dataset(SCENE.W[:1:-1], sample_names=["a", "b", "c"], **axis)
    fixed = conefit.Dataset(SCENE.W[:1:-1, 2:], **axis)
    fit = conefit.unmix(scene, 3, fixed=fixed, library=library)
    assert np.isnan(fit.W[:2]).all()
    assert_array_equal(fit.W[2:, 0], SCENE.W[2:, 2])
    assert fit.indices[0] == -1
    assert sorted(entries[0].name for entries in fit.nearest) == ["a", "b", "c"]
    assert max(entries[0].angle for entries in fit.nearest) < 1
    assert_array_equal(conefit.extract(SCENE.X, 3, fixed=SCENE.W[:, 1]).W[:, 0], SCENE.W[:, 1])


@pytest.mark.parametrize("order", "CF")
def test_gaps_and_bad_bands_are_left_out_of_the_search_and_stay_marked(order):
    cube = SCENE.cube.copy(order)
    cube[:, :, 4], cube[:20, :, 7], cube[0], cube[5, 6, 9] = 1e6, np.nan, np.nan, np.nan
    fit = conefit.unmix(conefit.Dataset(cube, bad_bands=[4]), 3, method="spa")
    good = ~np.isnan(fit.W[:, 0])
    assert list(np.flatnonzero(~good)) == [4, 7]
    assert_array_equal(fit.W[good], SCENE.X[good][:, fit.indices])
    assert np.isnan(fit.H[0]).all()
    assert np.isfinite(fit.H[1:]).all()
    with pytest.raises(ValueError, match='missing="omit"'):
        conefit.unmix(cube, 3)
    cube[8, 3, 11] = np.inf
    with pytest.raises(ValueError, match=r"X\[8, 3, 11\] is inf"):
        conefit.extract(cube, 3, missing="omit")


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


def test_scattered_gaps_are_filled_for_the_search():
    X = np.ma.masked_where(np.random.default_rng(0).random(SCENE.X.shape) < 0.2, SCENE.X)
    fit = conefit.unmix(X, 3)
    assert fit.choice.sampled > 1100
    assert conefit.compare(fit.W, SCENE.W).sad_degrees.mean < 1
