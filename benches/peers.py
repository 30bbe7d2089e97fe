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

THREADS = 2

# Set before NumPy loads. The last two would hold the peers' BLAS to an older processor's kernels.
os.environ.update(OMP_NUM_THREADS=str(THREADS), OPENBLAS_NUM_THREADS=str(THREADS))
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import numpy as np  # noqa: E402
import scipy.optimize  # noqa: E402
import scipy.sparse  # noqa: E402


def conefit_nnls(a, b, **keywords):
    import conefit

    return partial(conefit.nnls, a, b, threads=THREADS, **keywords)


def conefit_sparse(a, b, **keywords):
    import conefit

    return partial(conefit.sparse_nnls, a, b, threads=THREADS, **keywords)


def conefit_extract(a, b, **keywords):
    import conefit

    return partial(conefit.extract, b, a.shape[1], threads=THREADS, **keywords)


def conefit_unmix(a, b):
    import conefit

    return lambda: conefit.unmix(b, a.shape[1], threads=THREADS).W


def spams_archetypes(a, b):
    import spams

    def call():
        # It reports its progress on standard output, which carries the times.
        kept = os.dup(1)
        with open(os.devnull, "w") as sink:
            os.dup2(sink.fileno(), 1)
            archetypes = spams.archetypalAnalysis(b, p=a.shape[1], numThreads=THREADS)
            os.dup2(kept, 1)
        return archetypes

    return call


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


def scip_miqp(a, b, k):
    """The usual big-M model, on columns of norm 1, where no coefficient can exceed 1."""
    from pyscipopt import Model, quicksum

    norms = np.linalg.norm(a, axis=0)
    q, r = np.linalg.qr(a / norms)

    def solve(column):
        size, model = np.linalg.norm(column), Model()
        x = [model.addVar(ub=1) for _ in norms]
        used = [model.addVar(vtype="B") for _ in norms]
        # In percent, so that SCIP's absolute tolerance can tell supports apart.
        residual, error = [model.addVar(lb=None) for _ in r], model.addVar()
        for row, target, entry in zip(r, q.T @ column / size, residual, strict=True):
            model.addCons(
                quicksum(v * y for v, y in zip(row, x, strict=True)) - entry / 100 == target
            )
        for value, is_used in zip(x, used, strict=True):
            model.addCons(value <= is_used)
        model.addCons(quicksum(used) <= k)
        model.addCons(quicksum(entry * entry for entry in residual) <= error)
        model.setObjective(error)
        model.hideOutput()
        model.setParam("limits/time", 10)
        model.optimize()
        chosen = np.array([model.getVal(is_used) > 0.5 for is_used in used])
        return np.array([max(model.getVal(value), 0) for value in x]) * chosen * size / norms

    return lambda: np.column_stack([solve(column) for column in b.T])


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


def timed(call, seconds, calls, enough):
    """The result of a first call and the times of the next, unless the first took long enough."""
    results = []
    first = measure(lambda: results.append(call()), 0, 1)
    return as_array(results[0]), first if first[0] > enough else measure(call, seconds, calls)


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
    answer, times = timed(call, float(sys.argv[4]), int(sys.argv[5]), enough=5)
    np.save(folder / "answer.npy", answer)
    print(json.dumps(times))


if __name__ == "__main__":
    main()
