"""Each source paper's main experiment. ``cargo xtask reproduce [FILTER]`` rewrites docs/papers.md."""

import itertools
import sys
from functools import partial

from factor_study import restarts
from functional_study import spectra
from pages import ROOT, duration, header, row
from peers import THREADS, measure, np, scip_miqp, scipy
from separable_study import brassens_settings, smoothed
from study import publish, read, timed

import conefit
from conefit import constraints

sparse_nnls = partial(conefit.sparse_nnls, threads=THREADS)
DRAWS = 5


def brute_force(a, b, k):
    supports = map(list, itertools.combinations(range(a.shape[1]), k))
    return min(scipy.optimize.nnls(a[:, it], b)[1] for it in supports)


def arborescent():
    yield "Nadisic, Vandaele, Gillis and Cohen (2020) report that their branch and bound beats brute force and"
    yield "mixed-integer solvers. We have not seen their figures, so the setting is ours: 100 x r uniform entries, a"
    yield f"sample that mixes k = r / 2 atoms under 5% noise, and the median of {DRAWS} draws. `deletion` branches as the"
    yield "paper does, and the default on the largest coefficient. SCIP solves the big-M model, for at most 10 s."
    yield "Wherever brute force ends, both searches are checked against it."
    yield "Unlike in the paper, its own branching loses to SCIP at the largest size; the default does not."
    yield ""
    yield from header(
        "r", "Brute force", "SCIP", "`deletion`", "Its nodes", "`arborescent`", "Its nodes"
    )
    for atoms in (10, 14, 18, 24, 32):
        rows, k = [], atoms // 2
        for rng in map(np.random.default_rng, range(DRAWS)):
            a, noise = rng.random((100, atoms)), rng.normal(size=100)
            b = a[:, :k] @ rng.random(k)
            b += 0.05 * np.linalg.norm(b) / np.linalg.norm(noise) * noise
            least, brute = timed(partial(brute_force, a, b, k)) if atoms <= 18 else (None, np.inf)
            rows.append([brute, timed(scip_miqp(a, b[:, None], k))[1]])
            for method in ("deletion", "arborescent"):
                call = partial(sparse_nnls, a, b, k, method=method)
                assert call().status == "optimal"
                assert least is None or np.isclose(call().residual_norm, least, rtol=1e-8)
                rows[-1] += [np.median(measure(call, 0, 5)), call().nodes]
        brute, scip, *ours = np.median(rows, axis=0)
        cells = (f"{it:.0f}" if at % 2 else duration(it) for at, it in enumerate(ours))
        yield row(atoms, duration(brute) if brute < np.inf else "not run", duration(scip), *cells)


def salmon():
    A, B = read("scenes/Jasper_GT.mat:M"), read("scenes/jasperRidge2_R198.mat:Y")
    yield "Jasper Ridge with its four reference spectra, at the budgets of Nadisic, Cohen, Vandaele and Gillis"
    yield "(2022). One budget for the whole scene loses far less than a limit on each pixel. A greedy"
    yield "selection can stop short of the optimum; ours ends with a dynamic programme, and reaches it."
    yield ""
    yield from header("Method", "Relative error", "Nonzeros per pixel", "Time")
    calls = {"NNLS": partial(conefit.nnls, A, B, threads=THREADS)}
    for method in ("exact", "homotopy", "nnomp"):
        calls[f"`{method}`, k = 2"] = partial(sparse_nnls, A, B, 2, method=method)
        for mean in (2, 1.8):
            calls[f"Salmon on `{method}`, {mean}"] = partial(
                sparse_nnls, A, B, mean_k=mean, method=method
            )
    for name, call in calls.items():
        fit, seconds = call(), np.median(measure(call, 0, 9))
        yield row(
            name, f"{fit.relative_error:.3%}", f"{fit.nonzeros / B.shape[1]:.2f}", duration(seconds)
        )


def separable():
    smoothed()
    yield "The synthetic protocol of Nadisic, Gillis and Kervazo (2021): ten sets of 1,000 mixtures of ten USGS"
    yield "spectra. Each random method runs ten times, where the paper has thirty."
    yield "Smoothing helps, as the paper finds: SVCA beats VCA, SPA and ALLS throughout. SSPA beats VCA only under heavy noise."
    yield ""
    yield "![Median MRSA against noise for each method](smoothed.svg)"
    yield ""
    yield "On real scenes, the relative error and in brackets the MRSA against the references of Zhu (2017); for"
    yield "random methods, of the best fit in 30 runs. The authors give 5.24% for SVCA on Urban, whose cube we do not have."
    yield ""
    scenes = {
        "Jasper Ridge": ("scenes/jasperRidge2_R198.mat:Y", "scenes/Jasper_GT.mat:M"),
        "Samson": ("scenes/samson_1.mat:V", "scenes/Samson_GT.mat:M"),
    }
    yield from header("Method", *scenes)
    scenes = [tuple(map(read, files)) for files in scenes.values()]
    methods = [("spa", None), ("vca", None), *itertools.product(("sspa", "svca"), (100, 1000))]
    for method, p in [*methods, ("auto", None)]:
        cells = []
        for X, truth in scenes:
            seeds = range(30 if "vca" in method else 1)
            runs = (conefit.unmix(X, truth.shape[1], method=method, p=p, seed=it) for it in seeds)
            best = min(runs, key=lambda it: it.relative_error)
            cells.append(
                f"{best.relative_error:.2%} ({conefit.compare(best.W, truth).mrsa.mean:.1f})"
            )
        yield row(f"`{method}`" + (f", p = {p}" if p else ""), *cells)


def hadamard():
    yield "Le Magoarou and Gribonval (2016) factor the Hadamard matrix of side 32 into 320 nonzeros, and Le and"
    yield "Gribonval (2021) do so by PALM with 2-regular factors. Each cell has the relative error and the nonzeros."
    yield "The last column has rows and columns shuffled, which defeats the first two methods."
    yield ""
    yield from header("Side", "Hierarchical", "PALM, 2-regular", "Butterfly", "Butterfly, shuffled")
    for levels in range(3, 9):
        H, rng = scipy.linalg.hadamard(2**levels, float), np.random.default_rng(0)
        shuffled = rng.permutation(rng.permutation(H), axis=1)
        found = [conefit.hierarchical(H), conefit.palm(H, [constraints.regular(2)] * levels)]
        found += map(conefit.butterfly, (H, shuffled))
        yield row(len(H), *(f"{it.relative_error:.0e}, {it.nnz}" for it in found))


def faces():
    X, counts = read("faces/CBCL.mat"), (10, 30, 100)
    bound = np.linalg.norm(np.linalg.svd(X, compute_uv=False)[49:]) / np.linalg.norm(X)
    yield "The 2,429 CBCL faces at rank 49, from one random start and without extrapolation unless stated: the"
    yield "relative error and the time after so many iterations. We have seen no published table for this. No"
    yield f"factorization can go below the truncated SVD's {bound:.2%}."
    yield ""
    yield from header("Update", *counts)
    methods = ["anls-active-set", "anls-pivoting", "pg", "mu", "hals"]
    for method, extrapolate in [*((it, False) for it in methods), ("anls", True), ("hals", True)]:
        keywords = {"method": method, "extrapolate": extrapolate, "threads": THREADS}
        history = conefit.nmf(X, 49, init="random", tol=0, max_iter=counts[-1], **keywords).history
        cells = (f"{history[at - 1]:.2%}, {duration(history.seconds[at - 1])}" for at in counts)
        yield row(f"`{method}`" + ", extrapolated" * extrapolate, *cells)


SECTIONS = {
    "Arborescent": [arborescent],
    "Salmon": [salmon],
    "Smoothed separable NMF": [separable],
    "Brassens": [brassens_settings],
    "Polynomial NMF": [spectra],
    "Hadamard": [hadamard],
    "The lead field": [restarts],
    "ANLS on faces": [faces],
}

if __name__ == "__main__":
    wanted = [it for it in SECTIONS if " ".join(sys.argv[1:]).lower() in it.lower()]
    for heading in wanted or sys.exit(f"the sections are: {', '.join(SECTIONS)}"):
        publish(None, heading, SECTIONS[heading], ROOT / "docs/papers.md")
