"""Limits, progress, signals, threads and other processes."""

import _thread
import multiprocessing
import os
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import endless, problem

import conefit

# Ends an endless run whose test has failed.
PATIENCE = 60


def check_stopped(A, B, fit, status):
    assert fit.status == status and status in fit.column_status
    assert np.all(fit.x >= 0)
    assert_allclose(fit.residual_norm, np.linalg.norm(A @ fit.x - B, axis=0), rtol=1e-8)


@pytest.mark.parametrize(
    ("limit", "status"), [({"maxiter": 1}, "iteration_limit"), ({"time_limit": 0}, "time_limit")]
)
def test_a_limit_warns_its_caller_and_returns_a_feasible_point(limit, status):
    A, B = problem(80, 40)
    with pytest.warns(conefit.ConvergenceWarning, match=status) as caught:
        fit = conefit.nnls(A, B, **limit)
    assert [warning.filename for warning in caught] == [__file__]
    check_stopped(A, B, fit, status)


def test_an_infinite_time_limit_is_none():
    assert conefit.nnls(*problem(), time_limit=np.inf).status == "optimal"


def test_progress_comes_on_the_calling_thread_and_can_stop_the_run():
    (A, B), seen = endless(), []

    def watch(progress):
        seen.append((threading.get_ident(), progress.total))
        if len(seen) == 2:
            raise StopIteration

    with pytest.warns(conefit.ConvergenceWarning):
        fit = conefit.sparse_nnls(A, B, k=8, progress=watch, time_limit=PATIENCE)
    assert seen == [(threading.get_ident(), B.shape[1])] * 2
    check_stopped(A, B, fit, "cancelled")


def test_an_exception_in_progress_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        conefit.sparse_nnls(*endless(), k=8, progress=lambda _: 1 / 0, time_limit=PATIENCE)


def test_another_thread_runs_meanwhile_and_its_ctrl_c_interrupts():
    seen, done = [], threading.Event()

    def interrupt():
        while not done.wait(0.01):
            if seen:
                return _thread.interrupt_main()

    # Python now takes the GIL from nobody, so the other thread can get it from the solver alone.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(PATIENCE)
    thread = threading.Thread(target=interrupt)
    thread.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            conefit.sparse_nnls(*endless(), k=8, progress=seen.append, time_limit=PATIENCE)
    finally:
        done.set()
        thread.join()
        sys.setswitchinterval(interval)
    assert seen[-1].elapsed < PATIENCE / 2


def test_threads_change_nothing():
    A, B = problem(60, 20, 5000)
    expected, dictionary = conefit.nnls(A, B, threads=1).x, conefit.Dictionary(A)
    with ThreadPoolExecutor(4) as pool:
        for fit in pool.map(lambda n: dictionary.solve(B, threads=n), [None, 2, 3, 100]):
            assert_array_equal(fit.x, expected)


def test_results_pickle():
    A, B = problem()
    scene = conefit.make_scene(height=9, width=9, bands=20, materials=3)
    for result in [
        conefit.nnls(A, B),
        conefit.nnls(A, B[:, 0]),
        conefit.extract(scene.X, 3),
        conefit.unmix(scene.cube, 3),
        conefit.compare(A, B),
        scene,
    ]:
        assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_joblib_takes_functions_and_prepared_dictionaries(backend):
    A, B = problem()
    settings = {"sum": "eq", "upper": [0.5, 0.4, 0.3, 0.2, 0.1]}
    calls = [
        joblib.delayed(conefit.nnls)(A, B, **settings),
        joblib.delayed(conefit.Dictionary(A, **settings).solve)(B),
    ]
    # The arrays reach other processes as read-only memory maps.
    for fit in joblib.Parallel(2, backend=backend, max_nbytes=0)(calls):
        assert_array_equal(fit.x, conefit.nnls(A, B, **settings).x)
        assert fit.column_status.tolist() == ["optimal"] * 40


def solve_on_two_threads(seed):
    return conefit.nnls(*problem(60, 20, 5000, seed), threads=2).x


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_forked_worker_solves_after_its_parent_has():
    expected = [solve_on_two_threads(seed) for seed in range(3)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert_array_equal(pool.map_async(solve_on_two_threads, range(3)).get(PATIENCE), expected)
