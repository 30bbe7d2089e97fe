"""Sparse fits and fronts, against enumeration with SciPy."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from support import problem

import conefit

A, B = problem(8, 5, 6)
GROUPS = ["tree", ("soil", 1), "tree", None, ("soil", 1)]
RULES = [
    {},
    {"sum": "eq"},
    {"sum": "le"},
    {"shade": True},
    {"groups": GROUPS},
    {"always": [3, 0]},
    {"groups": GROUPS, "always": [2], "shade": True},
]
HEURISTICS = ["homotopy", "nnomp", "nnols", "forward", "reverse"]


def least_residual(atoms, b, sum):
    if sum is None:
        return scipy.optimize.nnls(atoms, b)[1] if atoms.size else np.linalg.norm(b)
    differences = np.column_stack([atoms, np.zeros((len(b), int(sum == "le")))]) - b[:, None]
    if not differences.size:
        return np.inf
    # The nearest point of a convex hull, by Lawson and Hanson's reduction to NNLS.
    ones = np.ones(differences.shape[1])
    x = scipy.optimize.nnls(np.vstack([differences, ones]), np.append(0 * b, 1))[0]
    return np.linalg.norm(differences @ x / x.sum())


def enumerated(A=A, B=B, *, sum=None, shade=False, groups=range(5), always=()):
    """The least residual norm of each level and sample."""
    best = np.full((6, B.shape[1]), np.inf)
    for size in range(6):
        for support in itertools.combinations(range(5), size):
            if len({groups[atom] for atom in support}) == size:
                norms = [least_residual(A[:, support], b, "le" if shade else sum) for b in B.T]
                level = len(set(support) - set(always))
                best[level:] = np.minimum(best[level:], norms)
    return best


def check(X, k, norms, *, sum=None, shade=False, groups=range(5), always=()):
    """X keeps the rules with `k` nonzeros per sample, and has these residual norms."""
    assert X.shape == (5 + shade, B.shape[1]) and np.all(X >= 0)
    for x, level in zip(X[:5].T, np.broadcast_to(k, B.shape[1]), strict=True):
        support = np.flatnonzero(x)
        assert len(set(support) - set(always)) <= level
        assert len({groups[atom] for atom in support}) == len(support)
    if sum == "eq" or shade:
        assert_allclose(X.sum(axis=0), 1)
    assert sum is None or np.all(X.sum(axis=0) <= 1 + 1e-12)
    assert_allclose(np.linalg.norm(A @ X[:5] - B, axis=0), norms, rtol=1e-9)


@pytest.mark.parametrize("method", [None, "walk", "arborescent", "deletion"])
@pytest.mark.parametrize("rules", RULES, ids=str)
def test_fits_and_fronts_are_the_enumerated_optima(rules, method):
    best, front = enumerated(**rules), conefit.pareto_front(A, B, 5, method=method, **rules)
    assert_allclose((front.residual_norm, front.lower_bound), (best, best), rtol=1e-8)
    for k in np.flatnonzero(np.isfinite(best[:, 0])):
        fit = conefit.sparse_nnls(A, B, k=k, method=method, **rules)
        assert (fit.status, front.status, fit.nodes.shape) == ("optimal", "optimal", (6,))
        assert_allclose((fit.residual_norm, fit.lower_bound), (best[k], best[k]), rtol=1e-8)
        check(fit.x, k, best[k], **rules)
        check(front.solution(k), k, best[k], **rules)


@pytest.mark.parametrize("rules", RULES, ids=str)
def test_a_budget_is_shared_out_as_well_as_it_can_be(rules):
    best = enumerated(**rules)
    shares = np.array([it for it in itertools.product(range(6), repeat=6) if sum(it) == 9])
    least = np.linalg.norm(best[shares, range(6)], axis=1).min()
    fit = conefit.sparse_nnls(A, B, nonzeros=9, **rules)
    levels = np.count_nonzero(np.delete(fit.x[:5], rules.get("always", []), axis=0), axis=0)
    assert fit.status == "optimal" and levels.sum() <= 9
    check(fit.x, levels, best[levels, range(6)], **rules)
    assert np.linalg.norm(fit.residual_norm) == pytest.approx(least, rel=1e-9)
    assert_array_equal(conefit.sparse_nnls(A, B, mean_k=1.5, **rules).x, fit.x)


@pytest.mark.parametrize("method", HEURISTICS)
def test_a_heuristic_is_feasible_and_its_bound_holds(method):
    best, fit = enumerated(), conefit.sparse_nnls(A, B, 2, method=method)
    front = conefit.pareto_front(A, B, max_k=2, method=method)
    assert (fit.method, fit.status, front.method) == (method, "heuristic", method)
    check(fit.x, 2, fit.residual_norm)
    check(front.solution(2), 2, front.residual_norm[2])
    assert np.all(fit.lower_bound <= best[2] + 1e-9)
    assert np.all(front.lower_bound <= best[:3] + 1e-9)


def test_weights_and_gaps_reach_both_solvers():
    weights, gappy = np.arange(1.0, 9), B.copy()
    gappy[0] = gappy[:, 5] = np.nan
    scale = np.sqrt(weights[1:, None])
    best = enumerated(scale * A[1:], scale * B[1:, :5])
    fit = conefit.sparse_nnls(A, gappy, 2, weights=weights, missing="omit")
    front = conefit.pareto_front(A, gappy, weights=weights, missing="omit")
    assert_allclose(fit.residual_norm[:5], best[2])
    assert_allclose(front.residual_norm[:, :5], best)
    assert (fit.missing, fit.empty_columns) == (front.missing, front.empty_columns) == (13, 1)
    assert_allclose(front.solution(2), fit.x)


@pytest.mark.parametrize("order", "CF")
def test_results_are_laid_out_like_the_data_and_pickle(order):
    flat, cube = conefit.pareto_front(A, B, 2), B.T.reshape(2, 3, 8).astype("f", order=order)
    front = pickle.loads(pickle.dumps(conefit.pareto_front(A.astype("f"), cube, 2)))
    assert_allclose(front.residual_norm, flat.residual_norm.reshape(3, 2, 3), rtol=1e-5)
    assert_allclose(front.solution(2), flat.solution(2).T.reshape(2, 3, 5), atol=1e-5)
    assert (front.solution(0).dtype, front.column_status.shape) == (np.float32, (2, 3))
    fit = pickle.loads(pickle.dumps(conefit.sparse_nnls(A, cube, 2)))
    assert_allclose(fit.lower_bound, front.lower_bound[2], rtol=1e-5)
    one = conefit.pareto_front(A, B[:, 4], 2)
    assert_allclose(one.residual_norm, flat.residual_norm[:, 4])
    assert_allclose(one.solution(2), flat.solution(2)[:, 4])
    assert conefit.pareto_front(A, B[:, :0], 2).solution(1).shape == (5, 0)


def test_a_front_refuses_the_levels_that_it_lacks():
    front = conefit.pareto_front(A, B, max_k=99, sum="eq")
    for k, message in [(6, "levels 0 to 5"), (-1, "levels 0 to 5"), (0, "sum to 1")]:
        with pytest.raises(ValueError, match=message):
            front.solution(k)


@pytest.mark.parametrize("kind", [np.array, pd.Series, pd.Categorical, iter])
def test_groups_are_a_limit_by_themselves(kind):
    fit = conefit.sparse_nnls(A, B, groups=kind(list("abacb")))
    check(fit.x, 3, enumerated(groups=GROUPS)[5], groups=GROUPS)


def test_groups_and_always_speak_of_the_whole_library(tmp_path):
    torn = np.column_stack([np.r_[np.nan, np.ones(7)], A])
    frame = pd.DataFrame(torn, list("stuvwxyz"), ["torn", "a", "b", "c", "d", "e"])
    frame.to_csv(tmp_path / "library.csv", index_label="band")
    library, groups = conefit.read(tmp_path / "library.csv"), ["tree", *GROUPS]
    best = enumerated(groups=GROUPS, always=[3])
    for always in ["d", ["d"], 4, np.array([4]), {"d", 4}]:
        with pytest.warns(UserWarning, match="in part"):
            fit = conefit.sparse_nnls(library, B, 1, groups=groups, always=always)
            front = conefit.pareto_front(library, B, 1, groups=groups, always=always)
        assert fit.atoms == front.atoms == [1, 2, 3, 4, 5]
        assert_allclose((fit.residual_norm, front.residual_norm[1]), (best[1], best[1]))
    library.sample_names[1] = "b"
    for always, message in [("torn", "left out"), ("f", "no atoms"), ("b", "2 atoms")]:
        with pytest.warns(UserWarning), pytest.raises(ValueError, match=message):
            conefit.sparse_nnls(library, B, 1, always=always)


@pytest.mark.parametrize("solver", [conefit.sparse_nnls, conefit.pareto_front])
def test_a_node_limit_leaves_bounds_around_the_optimum(solver):
    atoms, data = problem(40, 40, 3)
    best = solver(atoms, data, 4).residual_norm
    with pytest.warns(conefit.ConvergenceWarning, match="node_limit"):
        found = solver(atoms, data, 4, node_limit=2)
    assert found.status == "node_limit" and np.all(found.nodes >= 1)
    assert np.all((found.lower_bound <= best + 1e-9) & (best <= found.residual_norm + 1e-9))
    assert np.any(found.lower_bound < 0.999 * found.residual_norm)


def test_progress_shows_the_gap_of_a_hard_search():
    def watch(progress):
        if progress.gap is not None:
            gaps.append(progress.gap)
            raise StopIteration

    gaps = []
    with pytest.warns(conefit.ConvergenceWarning, match="cancelled"):
        fit = conefit.sparse_nnls(*problem(150, 120, 1), 15, progress=watch, time_limit=60)
    assert 0 < 1 - fit.lower_bound[0] / fit.residual_norm[0] <= gaps[0] + 1e-9 <= 1


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"k": None}, TypeError, "needs k, nonzeros, mean_k or groups"),
        ({"nonzeros": 3}, ValueError, "exclude each other"),
        ({"k": -1}, ValueError, "k is -1"),
        ({"k": 1.5}, TypeError, "integer"),
        ({"k": None, "mean_k": np.nan}, ValueError, "is NaN"),
        ({"k": 0, "sum": "eq"}, ValueError, "need a nonzero"),
        ({"method": "omp"}, ValueError, '"nnomp"'),
        ({"method": "nnols", "groups": GROUPS}, ValueError, "nnols does not take groups"),
        ({"node_limit": -1}, ValueError, "node_limit is -1"),
        ({"groups": [1, 2]}, ValueError, "2 labels, but there are 5"),
        ({"groups": dict.fromkeys(range(5), "a")}, TypeError, "not dict"),
        ({"groups": [[0, 1], [2, 3, 4]]}, TypeError, r"groups\[0\] cannot be a label"),
        ({"groups": [1, 1, np.nan, 2, 2]}, ValueError, r"groups\[2\] is nan"),
        ({"always": [5]}, ValueError, "0 to 4"),
        ({"always": [-1]}, ValueError, "0 to 4"),
        ({"always": "SBS1"}, ValueError, "no names"),
        ({"always": np.arange(5) > 2}, TypeError, "not bool"),
        ({"always": [1.0]}, TypeError, "not float"),
        ({"A": scipy.sparse.csc_array(A)}, TypeError, "toarray"),
    ],
)
def test_bad_input_is_named(change, error, message):
    with pytest.raises(error, match=message):
        conefit.sparse_nnls(**{"A": A, "b": B, "k": 2} | change)
