"""Two Dask workers beside the local call. Run it through ``cargo xtask bench dask``."""

import statistics
from functools import partial

import dask.array as da
from distributed import Client, LocalCluster, wait
from pages import duration, header, row
from study import THREADS, np, publish, timed

import conefit

BANDS, WIDTH, CHUNKS, RANK = 192, 83_000, 8, 40
LIBRARY = conefit.make_scene(height=8, width=8, bands=BANDS, materials=RANK).W


def chunk(seed, width=WIDTH):
    """Mixes of a few of the library's spectra, under noise."""
    rng = np.random.default_rng(seed)
    shares = rng.random((width, RANK)) * (rng.random((width, RANK)) < 0.1)
    return (shares @ LIBRARY.T + 0.02 * rng.standard_normal((width, BANDS))).T


def spread(count, width):
    """Such chunks, made on the workers."""

    def make(block_id):
        return chunk(block_id[1], width)

    data = da.map_blocks(make, chunks=((BANDS,), (width,) * count), meta=np.empty((0, 0))).persist()
    wait(data)
    return data


def solved(fit):
    """The error of a fit, whose coefficients are then in memory."""
    return (fit.persist() if hasattr(fit, "persist") else fit).relative_error


def factored(X, iterations, **keywords):
    rng = np.random.default_rng(0)
    H = (da if isinstance(X, da.Array) else np).ones((RANK, X.shape[1]))
    start = (rng.random((BANDS, RANK)), H)
    return conefit.nmf(X, RANK, init=start, max_iter=iterations, tol=0, **keywords).relative_error


WORK = {
    "`sparse_nnls`, 40 atoms, k = 5": lambda X, **it: solved(
        conefit.sparse_nnls(LIBRARY, X, 5, **it)
    ),
    "Salmon, 40 atoms, 3 per sample": lambda X, **it: solved(
        conefit.sparse_nnls(LIBRARY, X, mean_k=3, **it)
    ),
    "`nmf`, rank 40, 100 iterations": lambda X, **it: factored(X, 100, **it),
    "`nnls`, 40 atoms": lambda X, **it: solved(conefit.nnls(LIBRARY, X, **it)),
    "`extract` by SPA, rank 12": lambda X, **it: conefit.extract(X, 12, method="spa", **it).W.sum(),
}


def table():
    yield f"{CHUNKS} chunks of 128 MB ({BANDS} x {WIDTH:,}, float64) lie on two workers of one thread each, in a `LocalCluster`."
    yield "The local call has the same array and two threads. The scheduler and the client share those two cores."
    yield "Work of ten seconds or more may take 1.3 times as long."
    yield ""
    yield from header("Work", "Local", "Dask", "Ratio")
    X, data = (
        np.asfortranarray(np.hstack([chunk(at) for at in range(CHUNKS)])),
        spread(CHUNKS, WIDTH),
    )
    for name, work in WORK.items():
        expected, local = timed(partial(work, X, threads=THREADS))
        found, seconds = timed(partial(work, data))
        assert abs(found / expected - 1) < 0.02 if "nmf" in name else np.isclose(found, expected), (
            name,
            found,
            expected,
        )
        is_missed = local >= 10 and seconds > 1.3 * local
        yield row(
            name,
            duration(local),
            duration(seconds),
            f"{seconds / local:.2f}" + ", missed" * is_missed,
        )


def overheads():
    yield "The overhead, from 8 and from 256 chunks that are too small to take any time:"
    yield ""
    yield from header("Step", "Fixed", "Per chunk")
    steps = {
        "A lazy `nnls`, solved and kept": lambda data: timed(
            lambda: solved(conefit.nnls(LIBRARY, data))
        )[1],
        "An iteration of `nmf`, rank 40": lambda data: (
            (timed(lambda: factored(data, 12))[1] - timed(lambda: factored(data, 2))[1]) / 10
        ),
    }
    few, many = spread(8, 16), spread(256, 16)
    for name, step in steps.items():
        short, long = (statistics.median(step(data) for _ in range(3)) for data in (few, many))
        each = (long - short) / (256 - 8)
        yield row(name, duration(max(short - 8 * each, 0)), duration(each))


if __name__ == "__main__":
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster):
        publish("dask", "Dask", [table, overheads])
