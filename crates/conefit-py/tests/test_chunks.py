"""Dask arrays and xarray cubes in this process, against the same calls on NumPy arrays."""

import pickle

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.sparse
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import conefit

SCENE = conefit.make_scene(height=30, width=40, bands=24, materials=4)
W, X, CUBE = SCENE.W, SCENE.X, SCENE.cube
RNG = np.random.default_rng(0)
START = (RNG.random((24, 4)), RNG.random((4, 1200)))
# Uneven, empty and single-sample chunks, split along the bands too.
CUTS = ((10, 0, 14), (500, 0, 1, 299, 400))
GAPS = np.where(RNG.random(X.shape) < 0.01, np.nan, X)
GAPS[5], GAPS[7, :500], GAPS[:, 500] = np.nan, np.nan, np.nan


def chunked(values, chunks=CUTS):
    return da.from_array(values, chunks, asarray=False)


def refuse(*_, **__):
    raise AssertionError("something was computed")


def check_same_fit(lazy, expected):
    for fit in (lazy, lazy.compute()):
        assert_allclose(fit.x, expected.x, atol=1e-6 if fit.x.dtype == "f4" else 1e-9)
        assert_allclose(fit.residual_norm, expected.residual_norm, rtol=1e-6)
        assert_allclose(fit.relative_error, expected.relative_error, rtol=1e-6)
        assert_array_equal(fit.column_status, expected.column_status)
        for name in ("status", "nonzeros", "missing", "empty_columns"):
            assert getattr(fit, name) == getattr(expected, name)
        assert fit.x.dtype == expected.x.dtype


@pytest.mark.parametrize(
    ("solve", "values", "chunks", "keywords"),
    [
        (conefit.nnls, X, CUTS, {"sum": "eq"}),
        (conefit.nnls, CUBE, (7, 25, 9), {"shade": True}),
        (conefit.nnls, GAPS, CUTS, {"missing": "omit", "weights": RNG.random(X.shape)}),
        (conefit.nnls, np.ma.masked_invalid(GAPS), CUTS, {"weights": np.arange(24.0)}),
        (conefit.nnls, abs(X), CUTS, {"loss": "kl"}),
        (conefit.nnls, scipy.sparse.csr_matrix(X * (X > 0.3)), (10, 333), {}),
        (conefit.sparse_nnls, CUBE, (7, 25, -1), {"k": 2}),
    ],
)
def test_a_fit_is_lazy_and_then_the_same(solve, values, chunks, keywords):
    data = chunked(values, chunks)
    with dask.config.set(scheduler=refuse):
        lazy = solve(W, data, **keywords)
        assert isinstance(lazy.x, da.Array) and "Dask" in repr(lazy)
    check_same_fit(lazy, solve(W, values, **keywords))


@pytest.mark.parametrize("method", ["walk", "arborescent", "homotopy"])
@pytest.mark.parametrize("mean_k", [0, 0.3, 1.7, 9])
def test_one_budget_is_shared_as_on_one_machine(method, mean_k):
    keywords = {"mean_k": mean_k, "method": method, "missing": "omit"}
    expected = conefit.sparse_nnls(W, GAPS, **keywords)
    check_same_fit(conefit.sparse_nnls(W, chunked(GAPS), **keywords), expected)


def test_equal_samples_share_a_budget_to_the_last_nonzero():
    B = np.tile(X[:, [3, 700]], 3000)
    for nonzeros in (6000, 7001, 8999, 11_111):
        expected = conefit.sparse_nnls(W, B, nonzeros=nonzeros, sum="eq")
        found = conefit.sparse_nnls(W, chunked(B, (-1, 170)), nonzeros=nonzeros, sum="eq")
        assert found.nonzeros == expected.nonzeros and found.status == "optimal"
        assert_allclose(found.relative_error, expected.relative_error, rtol=1e-12)


@pytest.mark.parametrize("method", ["auto", "spa", "snpa", "sspa", "svca"])
def test_extraction_picks_the_same_pixels(method):
    found, expected = (conefit.extract(it, 4, method=method) for it in (chunked(CUBE, 11), CUBE))
    assert_array_equal(found.indices, expected.indices)
    assert_allclose(found.W, expected.W, atol=1e-9)


def test_unmixing_takes_gaps_sparse_chunks_and_no_rank():
    few = np.r_[GAPS[:7], GAPS[8:]]
    for gaps in (few, np.where(RNG.random(X.shape) < 0.2, np.nan, X)):
        found, expected = (
            conefit.unmix(it, 4, method="spa", missing="omit", k=2)
            for it in (chunked(gaps, (10, 333)), gaps)
        )
        assert_array_equal(found.W, expected.W)
        assert_allclose(found.H, expected.H, atol=1e-9)
    thin = scipy.sparse.csc_matrix(X * (X > 0.3))
    found, expected = (
        conefit.unmix(it, 3, method="spa") for it in (chunked(thin, (-1, 250)), thin)
    )
    assert_allclose(found.relative_error, expected.relative_error)
    assert conefit.extract(chunked(X), "auto").W.shape == (24, 4)


@pytest.mark.parametrize(
    ("values", "keywords"),
    [
        (X, {}),
        (1e-200 * np.c_[np.zeros((24, 500)), X[:, 500:]], {}),
        (GAPS, {"missing": "omit"}),
        (X, {"k": 2}),
        (X, {"weights": RNG.random(X.shape)}),
        (X, {"l1": 0.01, "l2": 0.1, "fixed": W[:, :1]}),
        (np.round(30 * abs(X)), {"loss": "kl"}),
        (scipy.sparse.csc_matrix(X * (X > 0.3)), {}),
    ],
)
def test_nmf_takes_the_same_steps_from_the_same_start(values, keywords):
    data = chunked(values, (-1, 333) if scipy.sparse.issparse(values) else CUTS)
    steps = keywords if "loss" in keywords else keywords | {"sweeps": 3}
    with pytest.warns(conefit.ConvergenceWarning):
        found, expected = (
            conefit.nmf(it, 4, init=START, max_iter=12, **steps) for it in (data, values)
        )
    assert_allclose(found.history.error, expected.history.error, rtol=1e-6)
    assert_allclose(found.W, expected.W, atol=1e-6 * np.nanmax(expected.W))
    fit = np.nan_to_num(found.W) @ found.H.compute()
    if "loss" in keywords:
        assert_allclose(found.divergence, expected.divergence)
    elif not keywords:
        dense = values.toarray() if scipy.sparse.issparse(values) else values
        error = np.linalg.norm((fit - dense) / dense.max()) / np.linalg.norm(dense / dense.max())
        assert_allclose(found.relative_error, error)
    assert_allclose(found.relative_error, expected.relative_error, rtol=1e-6)


@pytest.mark.parametrize("share", [0.5, 0])
def test_nmf_finds_its_own_start_whether_or_not_the_data_is_kept(monkeypatch, share):
    monkeypatch.setattr("conefit._chunks.grid.KEPT_SHARE", share)
    monkeypatch.setattr("conefit._chunks.nmf.SAMPLE", (0, 200))
    found, expected = (conefit.nmf(it, "auto") for it in (chunked(CUBE, (3, 10, -1)), CUBE))
    assert found.status == "converged" and found.H.shape == (30, 40, 4)
    assert_allclose(found.relative_error, expected.relative_error, rtol=2e-3)
    assert_allclose(found.explained.sum(), expected.explained.sum(), rtol=1e-4)


@pytest.mark.parametrize("chunks", [None, {"y": 7, "band": 5}])
def test_a_cube_comes_back_with_its_coordinates(chunks):
    coords = {"y": 5.0 * np.arange(30), "x": np.arange(40), "band": SCENE.wavelengths, "crs": 7}
    cube = xr.DataArray(CUBE, coords, ["y", "x", "band"]).transpose("band", "y", "x")
    cube = xr.concat([cube, 2 * cube], "time")
    cube = cube if chunks is None else cube.chunk(chunks)
    spectra = xr.DataArray(W.T, {"material": list("abcd"), "band": SCENE.wavelengths})
    fit = conefit.nnls(spectra.isel(band=slice(None, None, -1)), cube)
    fit = fit if chunks is None else fit.persist().compute()
    assert fit.x.dims == ("time", "component", "y", "x") and fit.x.crs == 7
    expected = conefit.nnls(W, 2 * CUBE)
    assert_allclose(fit.x.isel(time=1).sel(component="c", y=10), expected.x[2, :, 2], atol=1e-9)
    assert_allclose(fit.residual_norm.isel(time=1), expected.residual_norm)
    for found in (conefit.unmix(cube, 4), conefit.nmf(cube, 4)):
        assert_array_equal(found.W.band, SCENE.wavelengths)
        assert float(abs(found.W @ found.H - cube).mean()) < 0.02
    assert fit.column_status.dims == ("time", "y", "x")
    with pytest.raises(ValueError, match="which another argument lacks"):
        conefit.nnls(spectra, cube, weights=spectra[0, 1:])


@pytest.mark.parametrize("chunks", [None, {"x": 9}])
def test_known_atoms_are_matched_to_a_cube_as_files_are(chunks):
    axis = SCENE.wavelengths
    cube = xr.DataArray(CUBE, {"band": axis}, ["y", "x", "band"])
    cube = cube if chunks is None else cube.chunk(chunks)
    spectra = xr.DataArray(W, {"wavelength": axis.astype("f4"), "mat": list("abcd")})[::-1]
    stored = conefit.Dataset(W[::-1], axis=axis[::-1], sample_names=list("abcd"))
    expected = conefit.nnls(W, CUBE)
    for A in (spectra, spectra.T, stored):
        fit = conefit.nnls(A, cube, weights=xr.ones_like(cube.isel(band=0)))
        assert_allclose(fit.x, expected.x, atol=1e-5)
        assert list(fit.x.component) == list("abcd") and "position" not in str(fit.notes)
        assert_allclose(
            conefit.nnls(A, cube[..., 3:]).x, conefit.nnls(W[3:], CUBE[..., 3:]).x, atol=1e-5
        )
    assert_allclose(
        conefit.nnls(spectra, conefit.Dataset(X, axis=axis)).x, conefit.nnls(W, X).x, atol=1e-5
    )
    assert_allclose(
        conefit.nnls(spectra[2:], cube).x, conefit.nnls(W[:-2], CUBE[..., :-2]).x, atol=1e-5
    )
    assert_allclose(
        conefit.nnls(spectra, cube, match="position").x, conefit.nnls(W[::-1], CUBE).x, atol=1e-9
    )
    found = conefit.sparse_nnls(spectra, cube, k=1, always="c")
    assert_allclose(found.x, conefit.sparse_nnls(W, CUBE, k=1, always=2).x, atol=1e-5)
    found = conefit.extract(cube, 4, library=spectra)
    assert sorted(it[0].name for it in found.nearest) == list("abcd")
    wider = conefit.Dataset(np.c_[np.full(24, np.nan), W], axis=axis, sample_names=list("-abcd"))
    with pytest.warns(UserWarning, match="used in part"):
        assert list(conefit.nnls(wider, cube).x.component) == list("abcd")
    # Numbered bands say nothing about wavelengths.
    counted = cube.assign_coords(band=np.arange(1, 25))
    assert_allclose(
        conefit.nnls(conefit.Dataset(W, axis=axis / 1000), counted).x, expected.x, atol=1e-9
    )
    genes = [f"g{at}" for at in range(24)]
    named, atoms = (
        cube.assign_coords(band=genes),
        xr.DataArray(W, {"gene": genes}, ["gene", "r"])[:1:-1],
    )
    with pytest.raises(ValueError, match="intersect"):
        conefit.nnls(atoms, named)
    assert_allclose(
        conefit.nnls(atoms, named, match="intersect").x,
        conefit.nnls(W[2:], CUBE[..., 2:]).x,
        atol=1e-9,
    )


def test_dask_computes_and_persists_whole_results():
    data = chunked(X)
    results = conefit.nnls(W, data), conefit.unmix(data, 4), conefit.nmf(data, 4)
    fit, *factored = pickle.loads(pickle.dumps(dask.compute(*dask.persist(*results))))
    assert type(fit) is conefit.Fit
    assert_allclose(fit.x, conefit.nnls(W, X).x, atol=1e-9)
    for found, lazy in zip(factored, results[1:], strict=True):
        assert type(found.H) is np.ndarray and found.relative_error == lazy.relative_error
        assert_array_equal(found.H, lazy.H)


def test_a_lazy_fit_keeps_its_own_arguments():
    atoms = W.copy()
    fit = conefit.sparse_nnls(atoms, chunked(X), k=2, groups=iter("aabc"))
    atoms[:] = 0
    check_same_fit(fit, conefit.sparse_nnls(W, X, k=2, groups=list("aabc")))
    check_same_fit(
        conefit.Dictionary(W, upper=0.5).solve(chunked(X)), conefit.nnls(W, X, upper=0.5)
    )


def test_unmixing_reads_data_that_fits_once():
    reads = []
    data = chunked(X, -1).map_blocks(lambda it: reads.append(1) or it, meta=X[:0, :0])
    found = conefit.unmix(data, 4, mean_k=2)
    assert found.H.compute().shape == (4, 1200) and found.relative_error < 0.1
    assert len(reads) == 1


def test_no_iteration_leaves_the_given_start():
    with pytest.warns(conefit.ConvergenceWarning):
        found = conefit.nmf(chunked(X), 4, init=START, max_iter=0)
    scale = found.W @ found.H.compute() / (START[0] @ START[1])
    assert_allclose(scale, scale.mean())
    with pytest.raises(ValueError, match="only start"):
        conefit.nmf(chunked(X), 4, init=START, starts=3)


def test_an_error_names_the_place_in_the_whole_array():
    bad = CUBE.copy()
    bad[17, 33, 2] = np.inf
    for call in (
        lambda data: conefit.nnls(W, data).compute(),
        lambda data: conefit.sparse_nnls(W, data, mean_k=1),
        lambda data: conefit.extract(data, 4),
        lambda data: conefit.nmf(data, 4),
    ):
        with pytest.raises(ValueError, match=r"\[17, 33, 2\] is inf"):
            call(chunked(bad, 11))
    with pytest.raises(ValueError, match="24"):
        conefit.nnls(W[1:], chunked(X))
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        conefit.nnls(W, chunked(X)[:, chunked(X)[0] > 0])
