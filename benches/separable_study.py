"""How well unmixing, Brassens and the rank estimate recover a known answer.

Run it through ``cargo xtask bench separable-study``. It needs the public data. ``--write`` puts the
tables in docs/performance.md.
"""

import time
from functools import partial

from pages import ROOT, duration, header, row
from peers import THREADS, np
from study import publish, read

import conefit

extract = partial(conefit.extract, threads=THREADS)

SCENES = {
    "Jasper Ridge": ("scenes/jasperRidge2_R198.mat:Y", "scenes/Jasper_GT.mat:M"),
    "Samson": ("scenes/samson_1.mat:V", "scenes/Samson_GT.mat:M"),
}
# The Dirichlet parameter, and the largest abundance that a sample may have.
PURITIES = {
    "many pure": (0.05, 1),
    "few pure": (0.3, 1),
    "even mixtures": (1, 1),
    "none over 80%": (0.3, 0.8),
}
BRASSENS = [(3, 25, 5, 2), (4, 30, 6, 3), (5, 35, 7, 4), (6, 40, 8, 5)]
SMOOTHED = {
    "SPA": {"method": "spa"},
    "VCA": {"method": "vca"},
    "ALLS, mean of 20": {"method": "alls", "p": 20},
    "SSPA, mean of 50": {"method": "sspa", "p": 50, "aggregate": "mean"},
    "SVCA, median of 20": {"method": "svca", "p": 20},
    "default": {"method": "auto"},
}


def angle(X, truth, **keywords):
    return conefit.compare(extract(X, truth.shape[1], **keywords).W, truth).sad_degrees.mean


def minerals():
    return read("spectra/USGS_1995_Library.mat:datalib")[:, 3:]


def separated(library, rank, rng, degrees=10):
    """Random spectra, every two of them at least this far apart."""
    units, picks = library / np.linalg.norm(library, axis=0), []
    for pick in rng.permutation(library.shape[1]):
        if np.all(units[:, pick] @ units[:, picks] < np.cos(np.radians(degrees))):
            picks.append(pick)
    return library[:, picks[:rank]]


def mixture(W, concentration, purest, decibels, seed):
    noise = 10 ** (-decibels / 20)
    mixed = conefit.make_smoothed(
        W, samples=5000, concentration=concentration, noise=noise, seed=seed
    )
    rank = W.shape[1]
    return mixed.X[:, rank:][:, mixed.H[:, rank:].max(axis=0) <= purest]


def with_outliers(X, seed, factor):
    rng, X = np.random.default_rng(seed), X.copy()
    places = rng.choice(X.shape[1], round(X.shape[1] / 1000), replace=False)
    X[:, places] = rng.uniform(0, factor * X.max(), (len(X), len(places)))
    return X


def unevenly_lit(X, seed):
    side = round(X.shape[1] ** 0.5)
    light = np.rot90(np.tile(np.linspace(0.5, 1.5, side), (side, 1)), seed).ravel()
    return X * (light if seed < 8 else np.random.default_rng(seed).permutation(light))


def real():
    yield "The default method's mean angle to the reference of Zhu (2017): the least and the greatest"
    yield "over ten seeds. Outliers are random spectra in 0.1% of the pixels, up to a multiple of the"
    yield "scene's maximum. Uneven light scales the pixels from 0.5 to 1.5: towards each of the four"
    yield "edges, or at random."
    yield ""
    changes = {"As it is": lambda X, _: X}
    changes |= {f"Outliers, {f}x": partial(with_outliers, factor=f) for f in (1, 3, 10)}
    changes["Uneven light"] = unevenly_lit
    yield from header("Scene", *changes, "`--rank auto`")
    for name, files in SCENES.items():
        X, truth = map(read, files)
        angles = [
            [angle(change(X, s), truth, seed=s) for s in range(10)] for change in changes.values()
        ]
        ranks = f"{extract(X).W.shape[1]}, against {truth.shape[1]}"
        yield row(name, *(f"{min(it):.1f}° to {max(it):.1f}°" for it in angles), ranks)


def generated():
    yield "The mean angle of the default method, and in brackets of SPA, on up to 5,000 Dirichlet"
    yield "mixtures of USGS spectra that are at least 10° apart: the median of nine scenes."
    yield ""
    yield from header("Rank, noise", *PURITIES)
    library = minerals()
    for rank in (3, 6, 10):
        for decibels in (20, 30, 40):
            cells = []
            for purity in PURITIES.values():
                truths = [separated(library, rank, np.random.default_rng(s)) for s in range(9)]
                scenes = [(mixture(W, *purity, decibels, s), W) for s, W in enumerate(truths)]
                ours, spa = (
                    np.median([angle(*it, method=m) for it in scenes]) for m in ("auto", "spa")
                )
                cells.append(f"{ours:.2f}° ({spa:.1f}°)")
            yield row(f"{rank}, {decibels} dB", *cells)
    right = 0
    for seed in range(200):
        W = separated(library, 3 + seed % 8, np.random.default_rng(seed))
        right += extract(mixture(W, 0.3, 1, 30, seed), method="spa").W.shape[1] == W.shape[1]
    yield ""
    yield f"At 30 dB with few pure samples and ranks from 3 to 10, `--rank auto` is right on {right} of"
    yield "200 such scenes."


def brassens_settings():
    yield "100 noiseless draws of each setting of Nadisic et al. (2020), with the rank as an output. Their times"
    yield "are from their slides, which name no hardware; our generator follows the paper only roughly."
    yield ""
    yield from header("Bands, samples, rank, k", "Recovered exactly", "Time per draw", "Published")
    for setting, published in zip(BRASSENS, (0.26, 3.30, 38.71, 395.88), strict=True):
        keywords = dict(zip(["bands", "samples", "rank", "k"], setting, strict=True))
        draws = [conefit.make_sparse_separable(**keywords, seed=seed).X for seed in range(100)]
        start = time.perf_counter()
        found = [extract(X, method="brassens", k=setting[3]).indices for X in draws]
        seconds = (time.perf_counter() - start) / len(draws)
        exact = sum(sorted(picks) == list(range(setting[2])) for picks in found)
        yield row(", ".join(map(str, setting)), exact, duration(seconds), duration(published))


def brassens():
    near = ambiguous = 0
    for seed in range(100):
        truth = conefit.make_sparse_separable(samples=100_000, noise=10**-2.5, seed=seed)
        W = extract(truth.X, 5, method="brassens", k=2).W
        errors = [conefit.sparse_nnls(it, truth.X, 2).relative_error for it in (W, truth.W)]
        is_near = conefit.compare(W, truth.W).sad_degrees.angle.max() <= 2
        near, ambiguous = near + is_near, ambiguous + (not is_near and errors[0] <= errors[1])
    yield "On 100,000 mixes of two of five vertices in three bands at 50 dB, given the rank, Brassens finds all"
    yield f"within 2° in {near} of 100 draws. In {ambiguous} of the others its vertices fit the data better"
    yield "than the true ones do."


def smoothed():
    """The protocol of Nadisic, Gillis and Kervazo (2021), with fewer runs."""
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "conefit"})
    library, levels = minerals(), np.geomspace(0.01, 1, 20)
    truths = [
        library[:, np.random.default_rng(s).choice(498, 10, replace=False)] for s in range(10)
    ]
    figure, axes = plt.subplots(figsize=(7, 4.2), layout="constrained")
    for label, keywords in SMOOTHED.items():
        runs, medians = range(10 if keywords["method"] in ("vca", "alls", "svca") else 1), []
        for noise in levels:
            scenes = [conefit.make_smoothed(W, noise=noise, seed=s) for s, W in enumerate(truths)]
            found = [(extract(it.X, 10, seed=s, **keywords).W, it.W) for it in scenes for s in runs]
            medians.append(np.median([conefit.compare(*pair).mrsa.mean for pair in found]))
        axes.loglog(levels, medians, label=label)
    axes.set(xlabel="noise, as a fraction of the signal", ylabel="median MRSA (lower is better)")
    axes.legend()
    figure.savefig(ROOT / "docs/smoothed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    publish("separable-study", "Unmixing", [real, generated, brassens])
