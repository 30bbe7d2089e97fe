"""Functional NMF: the exact projection beside an SDP, P-HALS beside scikit-learn, and real spectra.

Run it through ``cargo xtask bench functional``. It needs the public data. ``--write`` puts the
tables in docs/performance.md, and draws docs/minerals.png.
"""

import warnings
from functools import partial

import clarabel
import matplotlib.pyplot as plt
from pages import ROOT, duration, header, row
from peers import THREADS, measure, np, scipy
from sklearn.decomposition import NMF
from study import DATA, publish, timed

import conefit

chebyshev = np.polynomial.chebyshev
functional = partial(conefit.functional_nmf, threads=THREADS)
DRAWS = 10


def metric_root(degree):
    """R with |R b|² equal to the integral of the square of the Chebyshev series b."""
    nodes, weights = np.polynomial.legendre.leggauss(degree + 1)
    return np.linalg.qr(np.sqrt(weights)[:, None] * chebyshev.chebvander(nodes, degree), "r")


def sum_of_squares(g, tolerance=None):
    """Clarabel's call that finds the distance of g, of even degree, from the nonnegative polynomials."""
    size, R = len(g), metric_root(len(g) - 1)
    nodes = np.cos(np.pi * (np.arange(size) + 0.5) / size)
    squares, cones = [], [clarabel.ZeroConeT(size), clarabel.SecondOrderConeT(size + 1)]
    for count, weight in ((size // 2 + 1, np.ones(size)), (size // 2, 1 - nodes**2)):
        V, (i, j) = chebyshev.chebvander(nodes, count - 1), np.tril_indices(count)
        squares.append(weight[:, None] * V[:, i] * V[:, j] * np.where(i == j, 1, np.sqrt(2)))
        cones.append(clarabel.PSDTriangleConeT(count))
    # The unknowns are the distance, the change of the coordinates, and the two matrices.
    squares, V = np.hstack(squares), chebyshev.chebvander(nodes, size - 1)
    equations = np.hstack([np.zeros((size, 1)), -V @ np.linalg.inv(R), squares])
    count = equations.shape[1]
    A = scipy.sparse.csc_matrix(np.vstack([equations, -np.eye(count)]))
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads = False, THREADS
    if tolerance:
        settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = tolerance
    P, b = scipy.sparse.csc_matrix((count, count)), np.concatenate([V @ g, np.zeros(count)])
    q = np.eye(count)[0]
    return lambda: clarabel.DefaultSolver(P, q, A, b, cones, settings).solve()


def projections():
    yield "The exact projection of 20 Gaussian polynomials of norm 1, each cold and with its set-up, beside"
    yield "the time that Clarabel reports for the sum-of-squares SDP. Distances are compared with a second"
    yield "solve at a tolerance of 1e-10."
    yield ""
    yield from header("Degree", "Clarabel", "Ours", "Ratio", "Target", "Largest difference")
    for degree in (12, 20, 40):
        draws, R = np.random.default_rng(degree).normal(size=(20, degree + 1)), metric_root(degree)
        draws = [np.linalg.solve(R, it / np.linalg.norm(it)) for it in draws]
        calls = [partial(conefit.project_nonnegative, g) for g in draws]
        ours = np.median([np.median(measure(call, 0, 20)) for call in calls])
        theirs = np.median([sum_of_squares(g)().solve_time for g in draws])
        found = [np.linalg.norm(R @ (call() - g)) for call, g in zip(calls, draws, strict=True)]
        least = np.array([sum_of_squares(g, 1e-10)().obj_val for g in draws])
        worst = np.abs(least - found).max()
        assert worst <= 1e-7, f"the distances differ by {worst} at degree {degree}"
        times = duration(theirs), duration(ours)
        yield row(degree, *times, f"{theirs / ours:.0f}x", "50x", f"{worst:.0e}")


def mixed(W, count, seed):
    """Coefficients, and their mixtures at 20 dB."""
    rng = np.random.default_rng(seed)
    H, noise = np.maximum(rng.normal(size=(W.shape[1], count)), 0), rng.normal(size=(len(W), count))
    return H, W @ H + 0.1 * np.linalg.norm(W @ H) / np.linalg.norm(noise) * noise


def race():
    rows, t = [], np.linspace(-1, 1, 1000)
    for seed in range(5):
        p, q = (
            chebyshev.chebval(t, np.random.default_rng([seed, k]).normal(size=(k, 5)))
            for k in (7, 6)
        )
        W = (p**2 + (1 - t**2) * q**2).T
        H, Y = mixed(W, 1000, seed)
        model, clipped = NMF(5, tol=0, max_iter=200, random_state=0), np.maximum(Y, 0)
        codes, theirs = timed(partial(model.fit_transform, clipped))
        runs = [timed(partial(functional, Y, 5, degree=12)) for _ in range(3)]
        fit, ours = runs[0][0], np.median([it[1] for it in runs])
        assert fit.status == "converged"
        pairs = (codes, model.components_), (fit.W, fit.H)
        rows.append([theirs, ours, *(conefit.recovery(w, W, h, H).residual for w, h in pairs)])
    theirs, ours, *errors = np.median(rows, axis=0)
    yield "Five nonnegative polynomials of degree 12, mixed into 1000 x 1000 at 20 dB: the median of five"
    yield "draws. scikit-learn runs 200 iterations on the data clipped at zero, and P-HALS runs to convergence."
    yield "Residuals are against the noiseless data."
    yield ""
    yield from header("scikit-learn", "Ours", "Ratio", "Target", "Its residual", "Our residual")
    residuals = (f"{it:.2%}" for it in errors)
    yield row(duration(theirs), duration(ours), f"{theirs / ours:.0f}x", "10x", *residuals)


def minerals():
    """The wavelengths, the five spectra, and their names."""
    files = sorted((DATA / "spectra/minerals").glob("*.txt"))
    table = np.column_stack([np.loadtxt(file, skiprows=1) for file in files])
    table = table[(table > -1e30).all(axis=1)]
    return table[:, -1], table[:, :-1], [file.name.split("_")[1] for file in files[:-1]]


def floor(curves, t, clean):
    """The share of the noiseless data that lies outside the basis."""
    if curves.knots is None:
        V = chebyshev.chebvander(np.interp(t, curves.domain, (-1, 1)), curves.degree)
    else:
        V = conefit.Curves(np.eye(len(curves.knots) + 2), curves.domain, curves.knots).evaluate(t)
    return np.linalg.norm(V @ np.linalg.lstsq(V, clean)[0] - clean) / np.linalg.norm(clean)


def spectra():
    t, W, names = minerals()
    draws = [mixed(W, 100, seed) for seed in range(DRAWS)]
    calls = {"Plain HALS": partial(conefit.nmf, threads=THREADS, starts=1)}
    calls["Degree 12, LS"] = partial(functional, t=t, degree=12, method="ls")
    for name in ("exact", "lp", "lp-max", "qp", "prox", "h1", "h2"):
        calls[f"Degree 12, `{name}`"] = partial(functional, t=t, degree=12, projection=name)
    calls["Chosen degree, `exact`"] = partial(functional, t=t, degree="auto")
    for name in ("coefficients", "h1", "exact"):
        calls[f"Chosen spline, `{name}`"] = partial(functional, t=t, projection=name)
    yield f"Five USGS mineral spectra at their {len(t)} common wavelengths, mixed into 100 signals at 20 dB, as in"
    yield f"Hautecoeur and Glineur (2019): the median of {DRAWS} draws; plain HALS has one start. The residual and the floor"
    yield "are against the noiseless data. [The ratios](functional.md#measures) are in decibels."
    yield ""
    yield from header(
        "Method", "Time", "Residual", "Floor", "SIR of W", "SIR of H", "Strict SIR of W"
    )
    residuals, first = {}, {}
    for name, call in calls.items():
        rows = []
        for H, Y in draws:
            fit, seconds = timed(partial(call, Y, 5))
            found = conefit.recovery(fit.W, W, fit.H, H)
            least = floor(fit.curves, t, W @ H) if hasattr(fit, "curves") else 0
            ratios = found.sir_w, found.sir_h or 0, found.strict_sir_w
            rows.append([seconds, found.residual, least, *ratios])
            first.setdefault(name, fit.W)
        (seconds, *shares), ratios = np.split(np.median(rows, axis=0), [3])
        residuals[name] = np.array(rows)[:, 1]
        cells = *(f"{it:.2%}" for it in shares), *(f"{it:.1f}" for it in ratios)
        yield row(name, duration(seconds), *cells)
    shares = residuals["Chosen spline, `exact`"] / residuals["Plain HALS"]
    yield ""
    yield f"The last row is the default. Draw by draw, its residual is {shares.min():.2f} to {shares.max():.2f} times that of plain"
    yield "HALS. The plot shows the first draw, after the best nonnegative mix of each method's components."
    yield ""
    yield "![The recovered mineral spectra](minerals.png)"
    yield ""
    yield "The authors' slides keep no figures. They find H1 and H2 much faster than the exact projection and nearly"
    yield "as accurate, and LS and the LP accurate but slow. That holds here, except that our exact projection is as"
    yield "quick as the heuristics. They have 414 wavelengths, and choose no basis from the data."
    yield "Two findings differ. Degree 12 is too stiff for these spectra, and so loses to plain HALS in the residual and the SIR of W."
    yield "And the strict SIR, which they find lower than plain HALS's, is higher here."
    shown = "Plain HALS", "Degree 12, `exact`", "Chosen spline, `exact`"
    draw(t, W, names, {name.split(",")[0]: first[name] for name in shown})


def draw(t, W, names, found):
    figure, axes = plt.subplots(1, 3, figsize=(11, 3.6), sharey=True, layout="constrained")
    for ax, (title, components) in zip(axes, found.items(), strict=True):
        ax.plot(t, components @ conefit.nnls(components, W).x, linewidth=1, label=names)
        ax.plot(t, W, "k:", linewidth=0.8, label=["truth"] + ["_"] * (len(names) - 1))
        ax.set(title=title, xlabel="wavelength (µm)")
    axes[0].set_ylabel("reflectance")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    figure.savefig(ROOT / "docs/minerals.png", dpi=90)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Maximum number of iterations")
    publish("functional", "Functional NMF", [projections, race])
