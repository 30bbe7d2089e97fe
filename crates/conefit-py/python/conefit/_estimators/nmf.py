"""NMF as a replacement for scikit-learn's."""

from __future__ import annotations

import warnings
from typing import Any, Literal

import numpy as np
import sklearn.exceptions
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted, check_non_negative

from .._conefit import nmf, nnls, sparse_nnls
from .._run import ConvergenceWarning
from .base import Mixer

_LOSSES = {"frobenius": "frobenius", 2: "frobenius", "kullback-leibler": "kl", "kl": "kl", 1: "kl"}
_SOLVERS = ("cd", "mu", "hals", "anls", "pg")


class NMF(Mixer):
    """Factor ``X ≈ W H`` with nonnegative factors, as `sklearn.decomposition.NMF` does.

    It takes that class's parameters, and minimises the same objective. Unlike it, the result does
    not depend on the data's units, `transform` is an exact solve, and under the Frobenius loss
    the data may have negative entries. Components come by falling share, and without penalties
    each sums to 1.

    Parameters
    ----------
    n_components : int, "auto" or None, default="auto"
        Without a number there is one per feature, or as many as a custom start has.
    init : {"random", "nndsvd", "nndsvda", "nndsvdar", "custom"}, default=None
        The start. None lets `conefit.nmf` choose, and try several on small problems.
    solver : {"cd", "mu", "hals", "anls", "pg"}, default="cd"
        "cd" is "hals". It and "mu" are extrapolated, and the KL loss always takes "mu".
    beta_loss : {"frobenius", "kullback-leibler"}, 2 or 1, default="frobenius"
        The loss. There is none for other values, such as "itakura-saito".
    tol : float, default=1e-4
        Stop when ten iterations lower the error by at most this share of it.
    max_iter : int, default=None
        The most iterations. None stands for 2000.
    random_state : int, RandomState or None, default=None
        The seed. None stands for 0, so that fits repeat.
    alpha_W, alpha_H, l1_ratio : float
        The penalties, scaled by the numbers of features and of samples as in scikit-learn.
    verbose : int, default=0
        If it is not 0, the error of each iteration is printed after the fit.
    shuffle : bool, default=False
        Accepted, and without effect.
    n_init : int, default=None
        The number of starts.
    k, missing, threads, time_limit
        As in `conefit.nmf`.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The components. They are NaN in a feature that no sample has.
    n_components_ : int
        Their number.
    reconstruction_err_ : float
        The Frobenius norm of the training residual, or the root of twice the KL divergence.
    n_iter_ : int
        The iterations of the best start.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they all are strings.

    Examples
    --------
    >>> conefit.NMF(1).fit_transform([[1, 3], [2, 6]]).round(6)
    array([[4.],
           [8.]])
    """

    def __init__(
        self,
        n_components: int | Literal["auto"] | None = "auto",
        *,
        init: str | None = None,
        solver: str = "cd",
        beta_loss: str | float = "frobenius",
        tol: float = 1e-4,
        max_iter: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        alpha_W: float = 0.0,
        alpha_H: float | Literal["same"] = "same",
        l1_ratio: float = 0.0,
        verbose: int = 0,
        shuffle: bool = False,
        n_init: int | None = None,
        k: int | None = None,
        missing: Literal["raise", "omit"] | None = None,
        threads: int | None = None,
        time_limit: float | None = None,
    ) -> None:
        self.n_components = n_components
        self.init = init
        self.solver = solver
        self.beta_loss = beta_loss
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.alpha_W = alpha_W
        self.alpha_H = alpha_H
        self.l1_ratio = l1_ratio
        self.verbose = verbose
        self.shuffle = shuffle
        self.n_init = n_init
        self.k = k
        self.missing = missing
        self.threads = threads
        self.time_limit = time_limit

    def fit(self, X: ArrayLike, y: object = None, **params: Any) -> NMF:
        """Learn the components of `X`. It takes the arguments of `fit_transform`."""
        self.fit_transform(X, **params)
        return self

    def fit_transform(
        self, X: ArrayLike, y: object = None, W: ArrayLike | None = None, H: ArrayLike | None = None
    ) -> NDArray[np.floating[Any]]:
        """Learn the components, and return the coefficients of the same samples.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : ignored
        W : array-like of shape (n_samples, n_components), default=None
            With ``init="custom"``, the starting coefficients.
        H : array-like of shape (n_components, n_features), default=None
            With ``init="custom"``, the starting components.

        Returns
        -------
        W : ndarray of shape (n_samples, n_components)
        """
        samples = self._checked(X, reset=True)
        (count, features), loss = samples.shape, self._loss()
        init, rank = self._start(W, H, features)
        alpha_H = self.alpha_W if self.alpha_H == "same" else self.alpha_H
        options = {f"{name}_w": it for name, it in self._penalties(alpha_H, count).items()}
        options |= self._penalties(self.alpha_W, features)
        options |= self._given("k", "missing", "threads", "time_limit", "tol", "max_iter")
        if self.solver not in _SOLVERS:
            raise ValueError(f"solver is {self.solver!r}, but must be one of {_SOLVERS}")
        method: Any = {"cd": "auto", "mu": "auto" if loss == "kl" else "mu"}.get(self.solver)
        options |= {"method": method or self.solver, "extrapolate": True if method else None}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            fit = nmf(
                samples.T,
                rank,
                loss=loss,
                init=init,
                starts=self.n_init,
                seed=self._seed(),
                **options,
            )
        if fit.status != "converged" and (self.tol > 0 or fit.status != "iteration_limit"):
            message = f"stopped early ({fit.status}); the result is the best found so far"
            warnings.warn(message, sklearn.exceptions.ConvergenceWarning, stacklevel=2)
        for number, error in enumerate(fit.history.error if self.verbose else [], 1):
            print(f"iteration {number}: error {error:.6g}")

        self.components_, self.n_iter_ = fit.W.T, len(fit.history)
        self.n_components_ = self._n_features_out = rank
        # A run that is out of time keeps its own coefficients.
        codes = fit.coefficients if fit.status == "time_limit" else self._encode(samples)
        kl = fit.divergence if fit.status == "time_limit" else codes.divergence
        self.reconstruction_err_ = float(
            np.hypot.reduce(codes.residual_norm) if kl is None else np.sqrt(2 * kl)
        )
        return np.asarray(codes.x.T)

    def transform(self, X: ArrayLike) -> NDArray[np.floating[Any]]:
        """Solve exactly for the coefficients, of shape (n_samples, n_components)."""
        check_is_fitted(self)
        return np.asarray(self._encode(self._checked(X, reset=False)).x.T)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = _LOSSES.get(self.beta_loss) == "kl"
        return tags

    def _loss(self) -> Any:
        if self.beta_loss not in _LOSSES:
            name = "itakura-saito" if self.beta_loss == 0 else self.beta_loss
            raise ValueError(
                f"there is no beta_loss {name!r} here; use 'frobenius' or 'kullback-leibler'"
            )
        return _LOSSES[self.beta_loss]

    def _checked(self, X: ArrayLike, reset: bool) -> Any:
        samples = self._samples(X, reset)
        if self._loss() == "kl":
            check_non_negative(samples, "NMF (input X)")
        return samples

    def _start(self, W: ArrayLike | None, H: ArrayLike | None, features: int) -> tuple[Any, int]:
        rank = self.n_components
        if self.init != "custom":
            if W is not None or H is not None:
                warnings.warn("W and H are ignored unless init='custom'", RuntimeWarning, 3)
            return self.init, features if rank is None or rank == "auto" else rank
        if W is None or H is None:
            raise ValueError("init='custom' needs both W and H")
        W, H = np.asarray(W), np.asarray(H)
        rank = len(H) if rank == "auto" else features if rank is None else rank
        if W.shape[1:] != (rank,) or H.shape != (rank, features):
            raise ValueError(f"W is {W.shape} and H is {H.shape}, which is not {rank} components")
        return (H.T, W.T), rank

    def _penalties(self, alpha: float, size: int) -> dict[str, Any]:
        if not 0 <= self.l1_ratio <= 1:
            raise ValueError(f"l1_ratio is {self.l1_ratio}, but must be from 0 to 1")
        if not alpha >= 0:
            raise ValueError(f"alpha_W or alpha_H is {alpha}, but must be at least 0")
        return {"l1": size * alpha * self.l1_ratio, "l2": size * alpha * (1 - self.l1_ratio)}

    def _encode(self, samples: Any) -> Any:
        options = self._given("missing", "threads")
        penalties = self._penalties(self.alpha_W, samples.shape[1])
        atoms, data = self._known(samples)
        if self.k is None:
            return nnls(atoms, data, loss=self._loss(), **penalties, **options)
        if self.alpha_W:
            raise ValueError("k cannot be combined with alpha_W")
        return sparse_nnls(atoms, data, self.k, **options)
