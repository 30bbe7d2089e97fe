"""Problems, and checks that owe nothing to the solvers."""

import numpy as np


def problem(rows=12, atoms=5, columns=40, seed=0):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((rows, atoms)), rng.standard_normal((rows, columns))


def endless():
    """With k=8, far more work than any machine does in the time that a test allows it."""
    rng = np.random.default_rng(1)
    return rng.standard_normal((200, 300)), rng.standard_normal((200, 4))


def check_optimal(A, B, X, *, sum=None, lower=0, upper=np.inf, l1=0, l2=0, weights=1, slack=1e-9):
    """The Karush-Kuhn-Tucker conditions: X is feasible, and no feasible direction descends."""
    lower, upper = np.reshape(lower, (-1, 1)), np.reshape(upper, (-1, 1))
    assert np.all((lower <= X) & (upper >= X))
    gradient = A.T @ (weights * (A @ X - B)) + l1 + l2 * X
    # The multiplier of the sum must lie between these two.
    least = np.where(lower + slack < X, gradient, -np.inf).max(axis=0)
    most = np.where(upper - slack > X, gradient, np.inf).min(axis=0)
    if sum is None:
        least, most = np.maximum(least, 0), np.minimum(most, 0)
    elif sum == "eq":
        np.testing.assert_allclose(X.sum(axis=0), 1, atol=slack)
    else:
        assert np.all(X.sum(axis=0) <= 1 + slack)
        least = np.where(X.sum(axis=0) < 1 - slack, np.maximum(least, 0), least)
        most = np.minimum(most, 0)
    assert np.all(least <= most + slack)
