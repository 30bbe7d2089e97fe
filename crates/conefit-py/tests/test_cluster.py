"""Workers that are processes on this machine, some of which are killed."""

import os
import signal
from contextlib import contextmanager

import dask.array as da
import numpy as np
import pytest
import zarr
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import conefit
from conefit._chunks.grid import Grid

SCENE = conefit.make_scene(height=60, width=100, bands=40, materials=5)
W, X = SCENE.W, SCENE.X
START = tuple(map(np.random.default_rng(0).random, [(40, 5), (5, 6000)]))


@contextmanager
def cluster(**keywords):
    keywords |= {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **keywords) as it, Client(it) as client:
        yield client


@pytest.fixture(scope="module")
def client():
    with cluster() as client:
        yield client


@pytest.fixture
def data(client, tmp_path):
    client.wait_for_workers(2)
    zarr.create_array(tmp_path / "x", data=X, chunks=(40, 1100))
    return da.from_zarr(tmp_path / "x")


@pytest.fixture(params=[False, True], ids=["whole", "killed"])
def kill_at(request, client, monkeypatch):
    """Has the worker with the most results killed before the question of this number."""
    ask, asked, wanted = Grid.ask, [], []

    def kill():
        if request.param:
            holdings = client.has_what()
            victim = max(holdings, key=lambda worker: len(holdings[worker]))
            assert holdings[victim]
            os.kill(client.run(os.getpid)[victim], getattr(signal, "SIGKILL", signal.SIGTERM))

    def counting(*arguments):
        asked.append(client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
        if len(asked) in wanted:
            kill()
        return ask(*arguments)

    monkeypatch.setattr(Grid, "ask", counting)
    yield lambda number: (wanted.append(number), asked)[1] if number else kill()
    assert len(asked) >= max(wanted, default=0)


def test_nnls(data, kill_at):
    fit, expected = conefit.nnls(W, data, sum="eq").persist(), conefit.nnls(W, X, sum="eq")
    assert_allclose(fit.relative_error, expected.relative_error)
    kill_at(0)
    assert_allclose(fit.x.compute(), expected.x, atol=1e-10)


@pytest.mark.parametrize("method", ["walk", "arborescent"])
def test_salmon(data, kill_at, method):
    kill_at(3)
    found, expected = (conefit.sparse_nnls(W, it, mean_k=1.8, method=method) for it in (data, X))
    assert_allclose(found.x.compute(), expected.x, atol=1e-10)


def test_spa(data, kill_at):
    kill_at(3)
    found, expected = (conefit.extract(it, 5, method="spa") for it in (data, X))
    assert_array_equal(found.W, expected.W)
    assert_array_equal(found.indices, expected.indices)


def test_nmf(data, kill_at):
    tasks = kill_at(20)
    found, expected = (conefit.nmf(it, 5, init=START) for it in (data, X))
    assert found.status == "converged" and isinstance(found.H, da.Array)
    assert_allclose(found.relative_error, expected.relative_error, rtol=1e-3)
    assert max(tasks) < 100 < 6 * len(tasks)


def test_a_zarr_array_four_times_the_memory_is_unmixed_into_another(tmp_path):
    limit, strip = 400_000_000, np.tile(SCENE.cube, (1, 8, 1))
    repeats = -(-4 * 2 * limit // strip.nbytes)
    shape = (60 * repeats, *strip.shape[1:])
    scene = zarr.create_array(tmp_path / "in", shape=shape, chunks=strip.shape, dtype=float)
    scene[:60] = strip
    # Every chunk is the same file.
    first = tmp_path / "in/c/0/0/0"
    for at in range(1, repeats):
        (first.parents[2] / f"{at}/0").mkdir(parents=True)
        os.link(first, first.parents[2] / f"{at}/0/0")
    with cluster(memory_limit=limit) as client:
        workers = client.run(os.getpid)
        found = conefit.unmix(da.from_zarr(tmp_path / "in"), 5)
        found.H.to_zarr(tmp_path / "out")
        assert client.run(os.getpid) == workers
    assert conefit.compare(found.W, W).sad_degrees.mean < 1
    assert_allclose(
        zarr.open_array(tmp_path / "out")[-60:], conefit.nnls(found.W, strip).x, atol=1e-9
    )
