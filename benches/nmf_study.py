"""NMF beside scikit-learn: the time to its error from the same start, and both with their defaults.

Run it through ``cargo xtask bench nmf``. It needs the public data. ``--write`` puts the tables in
docs/performance.md.
"""

import warnings
from functools import partial

from pages import duration, header, row
from peers import THREADS, np, scipy
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning
from study import publish, read, timed

import conefit

nmf = partial(conefit.nmf, threads=THREADS)

# The file, whether its samples are rows, and the rank.
DATA = {
    "CBCL": ("faces/CBCL.mat", False, 49),
    "ORL": ("faces/ORL.mat:data", True, 25),
    "TDT2": ("counts/TDT2.mat:fea", True, 30),
    "classic": ("counts/classic.mat:X", True, 20),
    "Visium": ("counts/visium", False, 20),
}
# The data, its type, the loss, scikit-learn's iterations, and the ratio that is aimed for.
RACES = [
    ("CBCL", "float64", "frobenius", 200, 25),
    ("CBCL", "float32", "frobenius", 200, 25),
    ("ORL", "float64", "frobenius", 200, 12),
    ("ORL", "float32", "frobenius", 200, 12),
    ("TDT2", "float64", "frobenius", 40, 12),
    ("TDT2", "float32", "frobenius", 40, 12),
    ("Visium", "float64", "frobenius", 40, 8),
    ("Visium", "float32", "frobenius", 40, 8),
    ("TDT2", "float64", "kl", 20, 30),
]
STARTS = 5
# A start that has not reached scikit-learn's error by then lies in another basin.
MOST_ITERATIONS = 200


def load(name, dtype="float64"):
    """The data with a sample in each column, and the rank."""
    file, has_rows, rank = DATA[name]
    X = read(file).T if has_rows else read(file)
    X = X.tocsc() if scipy.sparse.issparse(X) else np.asfortranarray(X)
    return X.astype(dtype), rank


def error(X, W, H, loss="frobenius"):
    """As ``History.error``, worked out here in float64 from the stored entries."""
    X, W, H = scipy.sparse.coo_array(X).astype(float), W.astype(float), H.astype(float)
    fits = np.einsum("ik,ik->i", W[X.row], H.T[X.col])
    if loss == "kl":
        return (
            X.data @ np.log(X.data / np.maximum(fits, 1e-7)) + W.sum(0) @ H.sum(1)
        ) / X.sum() - 1
    return np.sqrt(1 + (np.sum((W.T @ W) * (H @ H.T)) - 2 * X.data @ fits) / (X.data @ X.data))


def uniform_start(X, rank, seed):
    rng, size = np.random.default_rng(seed), 2 * np.sqrt(X.mean() / rank)
    return tuple(
        (size * rng.random(it)).astype(X.dtype) for it in [(X.shape[0], rank), (rank, X.shape[1])]
    )


def fit_theirs(model, X, **start):
    """The factors in our orientation, and the seconds."""
    codes, seconds = timed(lambda: model.fit_transform(X.T, **start))
    return (model.components_.T, codes.T), seconds


def race(X, rank, loss, iterations, seed):
    """Their time, and ours to their error with and without single precision."""
    W, H = uniform_start(X, rank, seed)
    solver = {"solver": "mu", "beta_loss": "kullback-leibler"} if loss == "kl" else {}
    model = NMF(rank, init="custom", tol=0, max_iter=iterations, **solver)
    factors, theirs = fit_theirs(model, X, W=H.T.copy(), H=W.T.copy())
    target, times = error(X, *factors, loss), [theirs]
    for precision in ("mixed", "double"):
        keywords = {
            "target_error": target,
            "tol": 0,
            "max_iter": MOST_ITERATIONS,
            "precision": precision,
        }
        call = partial(nmf, X, rank, loss=loss, init=(W, H), **keywords)
        fit = call()
        is_reached = error(X, fit.W, fit.H, loss) <= target
        times.append(np.median([timed(call)[1] for _ in range(3)]) if is_reached else np.inf)
    return times


def races():
    yield "scikit-learn runs the stated iterations from a uniform random start, and we run from the same"
    yield f"start until our error, checked apart, is no greater. Times are medians over {STARTS} starts; a start"
    yield "that settles at a higher error counts as infinitely slow."
    yield ""
    yield from header(
        "Work",
        "scikit-learn",
        "Ours",
        "Ratio",
        "Target",
        'With `precision="double"`',
        "Starts that got there",
    )
    for name, dtype, loss, iterations, target in RACES:
        X, rank = load(name, dtype)
        times = np.array([race(X, rank, loss, iterations, seed) for seed in range(STARTS)])
        theirs, ours, double = np.median(times, axis=0)
        work = f"{name}, {dtype}, r = {rank}, {iterations} iterations" + (
            ", KL" if loss == "kl" else ""
        )
        verdict = f"{target}x" + (", missed" if theirs / ours < target else "")
        ratios = f"{theirs / ours:.0f}x", verdict, f"{theirs / double:.0f}x"
        yield row(work, duration(theirs), duration(ours), *ratios, np.isfinite(times[:, 1]).sum())


def defaults():
    yield "With defaults on both sides, `conefit.NMF` in place of `sklearn.decomposition.NMF`:"
    yield ""
    yield from header("Data", "Its error", "Our error", "Its iterations", "Its time", "Our time")
    for name in DATA:
        X, rank = load(name)
        models = NMF(rank, random_state=0), conefit.NMF(rank, threads=THREADS)
        fits = [fit_theirs(model, X) for model in models]
        errors = (f"{error(X, *factors):.3%}" for factors, _ in fits)
        yield row(
            f"{name}, r = {rank}", *errors, models[0].n_iter_, *(duration(it[1]) for it in fits)
        )


def growth():
    yield "The median time of an iteration, and with the columns repeated ten times:"
    yield ""
    yield from header("Data", "As it is", "Ten times", "Growth")
    for name in ("CBCL", "ORL", "TDT2", "Visium"):
        X, rank = load(name)
        wide = (scipy.sparse.hstack if scipy.sparse.issparse(X) else np.hstack)([X] * 10)
        fits = (nmf(it, rank, init="random", tol=0, max_iter=15) for it in (X, wide))
        once, tenfold = (np.median(np.diff(fit.history.seconds)) for fit in fits)
        yield row(name, duration(once), duration(tenfold), f"{tenfold / once:.1f}x")


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    publish("nmf", "NMF", [races, defaults, growth])
