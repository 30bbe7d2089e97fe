"""The inputs, the calls and the peers of the wide suite."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import peers
import spams
from factor_study import Faust, fact, factparams, proj, their_palm
from functional_study import sum_of_squares
from peers import THREADS, np, scipy
from sklearn.decomposition import NMF, non_negative_factorization

import conefit
from conefit.constraints import rows

SIZES = (0, 1, 2)


@dataclass
class Peer:
    """`prepare` takes the arrays and gives the call. `error` turns its result into a relative error."""

    name: str
    prepare: Callable
    error: Callable | None = None
    # It is timed on at most so many columns.
    columns: int | None = None
    is_like: bool = True

    def time(self, arrays, solve, seconds):
        """Its seconds, and the share by which the error of our `solve` is larger."""
        *known, data = arrays
        share = min(1, (self.columns or data.shape[1]) / data.shape[1])
        arrays = *known, data if share == 1 else data[:, : self.columns]
        call, excess = self.prepare(*arrays), 0
        if self.error:
            excess = solve(*arrays).relative_error / (self.error(call(), *arrays) + 1e-6) - 1
        time.sleep(0.1)
        return seconds(call) / share, excess


@dataclass
class Case:
    name: str
    make: Callable
    ours: Callable
    command: str
    peer: Peer


def mixed(bands, atoms, counts, share=0.3, gaps=0):
    """Smooth spectra, and so many noisy mixes of a share of them."""

    def make(size):
        rng, count = np.random.default_rng(size), counts[size]
        t, centres = np.linspace(0, 1, bands)[:, None, None], rng.random((atoms, 4))
        A = (rng.random((atoms, 4)) * np.exp(-(((t - centres) / 0.06) ** 2))).sum(axis=2) + 0.02
        X = rng.random((atoms, count)) * (rng.random((atoms, count)) < share)
        X[rng.integers(atoms, size=count), np.arange(count)] += 0.5
        B = abs(A @ (X / X.sum(axis=0)) + rng.normal(0, 0.005, (bands, count)))
        return A, np.where(rng.random(B.shape) < gaps, np.nan, B)

    return make


def alone(make):
    return lambda size: make(size)[1:]


def counts(size):
    rng, (genes, cells) = (
        np.random.default_rng(size),
        [(70, 40), (2300, 1700), (2300, 17_000)][size],
    )
    means = rng.dirichlet(np.full(genes, 0.1), 11).T @ rng.gamma(0.3, 40, (11, cells))
    return [scipy.sparse.csc_matrix(rng.poisson(means), dtype=float)]


def blur(size):
    """A sparse dictionary, and one sample."""
    count, rng = [30, 3000, 30_000][size], np.random.default_rng(size)
    A = scipy.sparse.diags([0.2, 0.6, 1, 0.6, 0.2], range(-4, 1), (count + 4, count), "csc")
    return A, (A @ (rng.random(count) < 0.1) + rng.normal(0, 0.01, count + 4))[:, None]


def kernel(size):
    rng, shape = np.random.default_rng(size), [(30, 14), (700, 90), (7000, 90)][size]
    return [
        1 / (0.05 + ((rng.random((shape[0], 1, 3)) - rng.random((shape[1], 3))) ** 2).sum(axis=2))
    ]


def vertices(size):
    count = (30, 3000, 30_000)[size]
    return [conefit.make_sparse_separable(bands=4, rank=6, k=3, samples=count).X]


def transform(sides):
    return lambda size: [scipy.linalg.hadamard(sides[size], float)]


def series(size):
    return [np.random.default_rng(size).normal(size=((5, 17, 57)[size], 1))]


def chain(size):
    """Three factors with no structure, and vectors to multiply."""
    rng, (side, count) = np.random.default_rng(size), [(30, 1), (1900, 70), (1900, 700)][size]
    shapes = (3 * side, side), (side, side), (side, 2 * side)
    factors = (scipy.sparse.random(*it, 7 / side, "csr", rng=rng) for it in shapes)
    return conefit.Operator(factors, THREADS), rng.normal(size=(2 * side, count))


def their_product(F, X):
    return partial(Faust(list(map(scipy.sparse.csr_matrix, F.factors))).__matmul__, X)


def residual(X, A, B):
    return np.linalg.norm(A @ peers.as_array(X).reshape(A.shape[1], -1) - B) / np.linalg.norm(B)


def loop(solve):
    return lambda A, B: lambda: np.column_stack([solve(A, b) for b in B.T])


def with_gaps(A, b):
    return scipy.optimize.nnls(A[~np.isnan(b)], b[~np.isnan(b)])[0]


def their_nmf(rank, **keywords):
    def prepare(X):
        model, samples = NMF(rank, random_state=0, **keywords), X.T
        return lambda: (model.fit_transform(samples), model.components_)

    def error(factors, X):
        dense = X.toarray() if scipy.sparse.issparse(X) else X
        return np.linalg.norm(factors[0] @ factors[1] - dense.T) / np.linalg.norm(dense)

    return Peer("scikit-learn", prepare, None if "beta_loss" in keywords else error)


def their_kl(A, B):
    keywords = {"update_H": False, "solver": "mu", "beta_loss": "kullback-leibler"}
    return partial(
        non_negative_factorization, B.T, H=A.T.copy(), n_components=A.shape[1], **keywords
    )


def lasso(**keywords):
    return lambda A, B: partial(
        spams.lasso, B, D=A, pos=True, mode=2, numThreads=THREADS, **keywords
    )


def factor_error(F, M):
    return np.linalg.norm(F.toarray() - M) / np.linalg.norm(M)


def projectors(M):
    return [proj.splin(M.shape, 7), proj.splin((M.shape[1],) * 2, 9)]


def their_pair(M):
    return partial(their_palm, M, projectors(M), 30)


def their_mhtp(M):
    settings = factparams.ParamsPalm4MSA(projectors(M), factparams.StoppingCriterion(num_its=30))
    return partial(fact.palm4msa_mhtp, M, settings, factparams.MHTPParams(palm4msa_period=30))


FEW, LIBRARY = mixed(157, 9, (7, 23_000, 230_000)), mixed(157, 23, (7, 2300, 23_000), 0.08)
SCENE, SMALL = alone(mixed(157, 7, (60, 23_000, 230_000))), alone(mixed(157, 7, (60, 2300, 23_000)))
READ = Peer("one read", lambda *arrays: arrays[-1].sum, is_like=False)
SCIPY = Peer("SciPy loop", peers.scipy_nnls, residual, 300)
PLAIN = Peer("SciPy's NNLS", peers.scipy_nnls, None, 300, is_like=False)
SKLEARN = Peer("scikit-learn, fixed rank", their_nmf(7).prepare, is_like=False)
PAIR, CHAIN = [rows(7), rows(9)], "--constraints rows:7,rows:9 --sweeps 30"
BOUNDED = loop(lambda A, b: scipy.optimize.lsq_linear(A, b, (0.01, 0.6), "bvls").x)


def known(name, make, flags, peer, solve=conefit.nnls, **keywords):
    return Case(name, make, partial(solve, **keywords), f"nnls {flags}", peer)


def limited(name, flags, peer=PLAIN, **keywords):
    return known(name, LIBRARY, flags, peer, conefit.sparse_nnls, **keywords)


def pure(method, peer=READ):
    ours = partial(conefit.unmix if method == "auto" else conefit.extract, rank=7, method=method)
    return Case(f"`{method}`, rank 7", SCENE, ours, f"unmix --rank 7 --method {method}", peer)


def learned(name, make, flags, peer, rank=7, solve=conefit.nmf, **keywords):
    return Case(
        name, make, partial(solve, rank=rank, **keywords), f"nmf --rank {rank} {flags}", peer
    )


def product(name, make, flags, peer, solve, **keywords):
    return Case(name, make, partial(solve, **keywords), f"factor {flags}", peer)


CASES = [
    known("NNLS, 9 atoms", FEW, "", Peer("SPAMS", peers.spams_nnls, residual, 23_000)),
    known(
        "NNLS, sum to 1",
        FEW,
        "--sum eq",
        Peer("SPAMS", peers.spams_simplex, residual, 23_000),
        sum="eq",
    ),
    known("NNLS, l1", FEW, "--l1 0.1", Peer("SPAMS", lasso(lambda1=0.1), residual, 23_000), l1=0.1),
    known(
        "NNLS, bounds",
        FEW,
        "--lower 0.01 --upper 0.6",
        Peer("SciPy loop", BOUNDED, residual, 100),
        lower=0.01,
        upper=0.6,
    ),
    known(
        "NNLS, 3% gaps",
        mixed(157, 9, (7, 2300, 23_000), gaps=0.03),
        "",
        Peer("SciPy loop", loop(with_gaps), None, 300),
        missing="omit",
    ),
    known(
        "NNLS, KL",
        mixed(157, 9, (7, 2300, 23_000)),
        "--loss kl",
        Peer("scikit-learn", their_kl, None, 2300),
        loss="kl",
    ),
    known("NNLS, 3100 atoms of 61", mixed(61, 3100, (1, 20, 200), 0.001), "", SCIPY),
    known(
        "NNLS, sparse dictionary",
        blur,
        "",
        Peer(
            "SciPy, at most 20 iterations",
            lambda A, B: partial(scipy.optimize.lsq_linear, A, B[:, 0], (0, np.inf), max_iter=20),
        ),
    ),
    limited("Exact, 3 of 23", "--k 3", k=3),
    limited("Salmon, 2.3 of 23", "--mean-k 2.3", mean_k=2.3),
    known("Front, to 4 of 23", LIBRARY, "--k 4 --front", PLAIN, conefit.pareto_front, max_k=4),
    limited(
        "`homotopy`, 3 of 23",
        "--k 3 --method homotopy",
        Peer("SPAMS, the same 10 steps with no refit", lasso(lambda1=0, L=10)),
        k=3,
        method="homotopy",
    ),
    *(
        limited(f"`{it}`, 3 of 23", f"--k 3 --method {it}", k=3, method=it)
        for it in ("nnomp", "nnols", "forward", "reverse")
    ),
    known(
        "`deletion`, 3 of 9",
        mixed(157, 9, (7, 2300, 23_000)),
        "--k 3 --method deletion",
        PLAIN,
        conefit.sparse_nnls,
        k=3,
        method="deletion",
    ),
    Case(
        "NNLS from the Gram matrix",
        lambda size: [FEW(size)[0].T @ it for it in FEW(size)],
        conefit.nnls_gram,
        "nnls --gram",
        READ,
    ),
    pure("spa", Peer("NumPy", lambda X: peers.numpy_spa(np.empty((0, 7)), X))),
    *map(pure, ("snpa", "vca", "alls", "sspa", "svca")),
    pure(
        "auto",
        Peer("SPAMS archetypes", lambda X: peers.spams_archetypes(np.empty((0, 7)), X), None, 1000),
    ),
    *(
        Case(
            f"`{it}`, rank 6",
            vertices,
            partial(conefit.extract, rank=6, method=it, k=3),
            f"unmix --rank 6 --method {it} --k 3",
            READ,
        )
        for it in ("brassens", "kssnpa")
    ),
    learned("NMF, rank 7", SMALL, "", their_nmf(7)),
    *(
        learned(f"NMF, `{it}`", SMALL, f"--method {it}", SKLEARN, method=it)
        for it in ("anls", "pg")
    ),
    learned(
        "NMF, `mu`, 200 iterations",
        SMALL,
        "--method mu --max-iter 200 --starts 1",
        their_nmf(7, solver="mu", tol=0),
        method="mu",
        max_iter=200,
        starts=1,
    ),
    learned(
        "NMF, 3% gaps",
        alone(mixed(157, 7, (60, 2300, 23_000), gaps=0.03)),
        "",
        READ,
        missing="omit",
    ),
    learned("NMF, k = 3", SMALL, "--k 3", SKLEARN, k=3),
    learned("NMF, chosen rank", SMALL, "", SKLEARN, "auto"),
    learned("NMF, sparse, rank 11", counts, "", their_nmf(11), 11),
    learned(
        "NMF, sparse, KL",
        counts,
        "--loss kl",
        their_nmf(11, solver="mu", beta_loss="kullback-leibler"),
        11,
        loss="kl",
    ),
    learned("Splines", SMALL, "--basis auto", SKLEARN, solve=conefit.functional_nmf),
    learned(
        "Polynomials", SMALL, "--basis poly:30", SKLEARN, solve=conefit.functional_nmf, degree=30
    ),
    learned(
        "Polynomials, `ls`",
        SMALL,
        "--basis poly:30 --method ls",
        SKLEARN,
        solve=conefit.functional_nmf,
        degree=30,
        method="ls",
    ),
    Case(
        "Exact projection, degree 4, 16, 56",
        series,
        lambda g, threads: conefit.project_nonnegative(g[:, 0]),
        "",
        Peer("Clarabel", lambda g: sum_of_squares(g[:, 0])),
    ),
    product(
        "PALM",
        kernel,
        CHAIN,
        Peer("pyfaust", their_pair, factor_error),
        conefit.palm,
        constraints=PAIR,
        sweeps=30,
    ),
    product(
        "BHTP",
        kernel,
        f"--method bhtp {CHAIN}",
        Peer("pyfaust's PALM", their_pair, is_like=False),
        conefit.bhtp,
        constraints=PAIR,
        sweeps=30,
    ),
    product(
        "MHTP",
        kernel,
        f"--method bhtp --fit none --interval 30 {CHAIN}",
        Peer("pyfaust", their_mhtp, factor_error),
        conefit.bhtp,
        constraints=PAIR,
        sweeps=30,
        fit="none",
        interval=30,
    ),
    product(
        "Gain 5",
        kernel,
        "--gain 5",
        Peer("NumPy's SVD", lambda M: partial(np.linalg.svd, M, False), is_like=False),
        conefit.compress,
        gain=5,
    ),
    product(
        "Hierarchical",
        transform((8, 32, 128)),
        "--method hierarchical",
        Peer(
            "pyfaust",
            lambda H: partial(fact.hierarchical, H, "hadamard", backend=2020),
            factor_error,
        ),
        conefit.hierarchical,
    ),
    product(
        "Butterfly",
        transform((16, 512, 2048)),
        "--method butterfly",
        Peer("pyfaust", lambda H: partial(fact.butterfly, H), factor_error),
        conefit.butterfly,
    ),
    Case(
        "Applying 3 factors",
        chain,
        lambda F, X, threads: F @ X,
        "apply",
        Peer("pyfaust", their_product),
    ),
]
