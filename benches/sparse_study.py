"""How often the sparse heuristics miss, and how far the exact search reaches.

Run it through ``cargo xtask bench sparse-study``. It needs the public data, and prints three
tables. ``--write`` puts the same in docs/performance.md.
"""

import sys
import time

from pages import duration, header, row
from peers import THREADS, np
from study import publish, read

import conefit

HEURISTICS = ["homotopy", "nnomp", "nnols", "forward", "reverse"]
HEURISTIC_LEVELS = [3, 5, 7]
ATOMS = [25, 50, 100, 250, 498]
LEVELS = [2, 3, 4, 5, 6, 8, 10, 12]
MIXTURES = 10
DECIBELS = 40
# What an optimal residual may exceed the least possible by, as a share of the sample's norm.
TOLERANCE = 1e-9

# Time limits: for each optimum of the signatures, a sample of the grid, and the scene at each k.
OPTIMUM_SECONDS = 5
SAMPLE_SECONDS = 0.2
SCENE_SECONDS = {2: 10, 3: 25}


def signatures():
    """Both tables list the mutation types in the same order."""
    return read("counts/COSMIC_v3.4_SBS_GRCh37.txt"), read("counts/Samples_SBS.txt")


def mixtures(library, atoms, k):
    """Evenly spaced spectra, and noisy mixtures of k of them with flat Dirichlet abundances."""
    rng = np.random.default_rng([atoms, k])
    a = np.asfortranarray(library[:, np.arange(atoms) * library.shape[1] // atoms])
    supports = [rng.choice(atoms, k, replace=False) for _ in range(MIXTURES)]
    b = np.column_stack([a[:, support] @ rng.dirichlet(np.ones(k)) for support in supports])
    noise = rng.standard_normal(b.shape)
    level = np.linalg.norm(b, axis=0) / np.linalg.norm(noise, axis=0) * 10 ** (-DECIBELS / 20)
    return a, b + noise * level


def solve(a, b, k, **keywords):
    """A fit and the seconds that it took, after a check of what it says of itself."""
    start = time.perf_counter()
    fit = conefit.sparse_nnls(a, b, k, threads=THREADS, **keywords)
    seconds = time.perf_counter() - start
    x = fit.x[: a.shape[1]]
    error = np.abs(np.linalg.norm(a @ x - b, axis=0) - fit.residual_norm)
    is_feasible = x.min() >= 0 and np.count_nonzero(x, axis=0).max() <= k
    if not (is_feasible and np.all(error <= TOLERANCE * np.linalg.norm(b, axis=0))):
        sys.exit(f"{fit.method} is wrong on {a.shape[1]} atoms at k = {k}")
    return fit, seconds


def misses():
    a, b = signatures()
    # This leaves the optimum as it is, and helps the heuristics that depend on units.
    a /= np.linalg.norm(a, axis=0)
    slack, best = TOLERANCE * np.linalg.norm(b, axis=0), {}
    for k in HEURISTIC_LEVELS:
        fit, _ = solve(a, b, k, time_limit=OPTIMUM_SECONDS)
        if fit.status != "optimal":
            sys.exit(f"the signatures at k = {k} were not proved in {OPTIMUM_SECONDS} s")
        best[k] = fit.residual_norm
    yield f"Of the {b.shape[1]} tumours of the signatures workload, those on which a heuristic"
    yield "misses the proved optimum, with the atoms scaled to unit norm. In brackets is the excess"
    yield "of its residual norm over the optimum's: the mean over all the tumours, and the worst."
    yield ""
    yield from header("Heuristic", *(f"k = {k}" for k in best))
    for method in HEURISTICS:
        cells = []
        for k, least in best.items():
            excess = solve(a, b, k, method=method)[0].residual_norm - least
            if np.any(excess < -slack):
                sys.exit(f"{method} beats the optimum at k = {k}")
            share = np.maximum(excess, 0) / least
            cells.append(f"{np.sum(excess > slack)} ({share.mean():.2%}, {share.max():.1%})")
        yield row(f"`{method}`", *cells)


def sweep(problems):
    """The cells of one dictionary, up to the first k at which nothing is proved."""
    cells = []
    for k, (a, b) in zip(LEVELS, problems, strict=True):
        runs = [solve(a, sample, k, time_limit=SAMPLE_SECONDS) for sample in b.T]
        times = [seconds if fit.status == "optimal" else np.inf for fit, seconds in runs]
        median, proved = np.median(times), np.isfinite(times).sum()
        parts = [duration(median)] if np.isfinite(median) else []
        if proved < len(times):
            parts.append(f"{proved}/{len(times)}")
        cells.append(", ".join(parts))
        if not proved:
            break
    return cells + ["-"] * (len(LEVELS) - len(cells))


def reach():
    library = read("spectra/USGS_1995_Library.mat:datalib")[:, 3:]
    yield "The median time to prove one sample alone, set-up included, and the share proved within"
    yield f"{SAMPLE_SECONDS} s where that is not all; a row stops once none is. The USGS rows take"
    yield f"r evenly spaced spectra of the library, and {MIXTURES} random mixtures of k of them"
    yield f"at {DECIBELS} dB."
    yield ""
    yield from header("Dictionary", *(f"k = {k}" for k in LEVELS))
    for atoms in ATOMS:
        yield row(f"USGS, r = {atoms}", *sweep(mixtures(library, atoms, k) for k in LEVELS))
    a, b = signatures()
    yield row(f"signatures, r = {a.shape[1]}", *sweep([(a, b)] * len(LEVELS)))


def mesma():
    classes = [read(f"scenes/spectral_library_jasperRidge.mat:lib{i}") for i in range(1, 5)]
    a, b = np.hstack(classes), read("scenes/jasperRidge2_R198.mat:Y") / 5000
    groups = np.repeat(range(len(classes)), [spectra.shape[1] for spectra in classes])
    yield f"MESMA on all {b.shape[1]:,} pixels of Jasper (`Y / 5000`) with its library of"
    yield f"{a.shape[1]} spectra (Borsoi et al.): at most k spectra, at most one from each of the"
    yield "four classes, and a shade, which together sum to 1. Each time is that of one call."
    yield ""
    yield from header("k", "Time", "Relative error", "Status", "Pixels proved")
    for k, limit in SCENE_SECONDS.items():
        fit, seconds = solve(a, b, k, groups=groups, shade=True, time_limit=limit)
        proved = np.sum(fit.column_status == "optimal")
        yield row(k, duration(seconds), f"{fit.relative_error:.3%}", fit.status, f"{proved:,}")


if __name__ == "__main__":
    publish("sparse-study", "Sparse problems", [misses, reach, mesma])
