"""Time one function on the arrays in a folder: ``peers.py FOLDER FUNCTION KEYWORDS SECONDS CALLS``.

Prints the seconds of each call as JSON, and leaves the result in ``answer.npy``. Each function here
takes the arrays and returns the call to be timed, so that imports stay outside of it.
"""

import json
import os
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import scipy.optimize
import scipy.sparse

THREADS = int(os.environ["OMP_NUM_THREADS"])


def conefit_nnls(a, b, **keywords):
    import conefit

    return partial(conefit.nnls, a, b, threads=THREADS, **keywords)


def conefit_sparse(a, b, **keywords):
    import conefit

    return partial(conefit.sparse_nnls, a, b, threads=THREADS, **keywords)


def conefit_extract(a, b, **keywords):
    import conefit

    return partial(conefit.extract, b, a.shape[1], threads=THREADS, **keywords)


def spams_nnls(a, b):
    import spams

    return partial(spams.lasso, b, D=a, lambda1=0, pos=True, mode=2, numThreads=THREADS)


def spams_simplex(a, b):
    import spams

    return partial(spams.decompSimplex, b, a, numThreads=THREADS)


def scipy_nnls(a, b):
    # SciPy works on rows, and would otherwise be charged for a copy.
    a = np.ascontiguousarray(a)
    if b.ndim == 1:
        return partial(scipy.optimize.nnls, a, b)
    return lambda: np.column_stack([scipy.optimize.nnls(a, column)[0] for column in b.T])


def adelie_bvls(a, b):
    import adelie

    bounds = np.zeros(a.shape[1]), np.full(a.shape[1], np.inf)
    calls = [partial(adelie.solver.bvls, a, b, *bounds, n_threads=n) for n in (1, THREADS)]
    return min(calls, key=lambda call: min(measure(call, 0, 2)))


def numpy_spa(a, b):
    def call():
        scores = np.einsum("ij,ij->j", b, b)
        basis = np.empty((len(b), 0))
        picks = []
        for _ in range(a.shape[1]):
            picks.append(np.argmax(scores))
            direction = b[:, picks[-1]] - basis @ (basis.T @ b[:, picks[-1]])
            basis = np.column_stack([basis, direction / np.linalg.norm(direction)])
            scores -= (basis[:, -1] @ b) ** 2
        return picks

    return call


def measure(call, seconds, calls):
    times, begun = [], time.perf_counter()
    while time.perf_counter() - begun < seconds or len(times) < calls:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return times


def as_array(result):
    """The coefficients, vertices or picks in any function's result."""
    if scipy.sparse.issparse(result):
        return result.toarray()
    fields = (getattr(result, name) for name in ("x", "W", "beta") if hasattr(result, name))
    return np.asarray(next(fields, result[0] if isinstance(result, tuple) else result), dtype=float)


def main():
    folder, function, keywords = Path(sys.argv[1]), globals()[sys.argv[2]], json.loads(sys.argv[3])
    a, b = np.load(folder / "a.npy"), np.load(folder / "b.npy")
    keywords = {name: value for name, value in keywords.items() if value is not None}
    call = function(a, b[:, 0] if b.shape[1] == 1 else b, **keywords)
    np.save(folder / "answer.npy", as_array(call()))
    print(json.dumps(measure(call, float(sys.argv[4]), int(sys.argv[5]))))


if __name__ == "__main__":
    main()
