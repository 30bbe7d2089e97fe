"""Functional NMF as an estimator."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from .._conefit import functional_nmf
from .base import Mixer


class FunctionalNMF(Mixer):
    """NMF whose components are smooth nonnegative functions of where the features lie.

    Parameters
    ----------
    n_components : int or "auto", default=2
        The number of components. "auto" chooses it by held-out entries.
    t : array-like of shape (n_features,), default=None
        Where the features lie. None stands for even steps from -1 to 1.
    feature_weights : array-like of shape (n_features,), default=None
        The weight of each feature's squared errors.
    n_init : int, default=None
        The number of starts.
    random_state : int, RandomState or None, default=None
        The seed. None stands for 0, so that fits repeat.
    degree, knots, projection, method, tol, max_iter, missing, threads, time_limit
        As in `conefit.functional_nmf`.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The components at `t`.
    curves_ : Curves
        The components as functions.
    n_components_ : int
        Their number.
    reconstruction_err_ : float
        The Frobenius norm of the training residual.
    n_iter_ : int
        The iterations of the best start.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they all are strings.

    Examples
    --------
    >>> model = conefit.FunctionalNMF(1, degree=1, t=[0, 1, 4]).fit([[0, 1, 4], [0, 2, 8]])
    >>> model.curves_.evaluate(2.5).round(6)
    array([0.5])
    """

    def __init__(
        self,
        n_components: int | Literal["auto"] = 2,
        *,
        degree: int | Literal["auto"] | None = None,
        knots: int | Literal["auto"] | None = None,
        t: ArrayLike | None = None,
        projection: str | None = None,
        method: str | None = None,
        feature_weights: ArrayLike | None = None,
        tol: float | None = None,
        max_iter: int | None = None,
        n_init: int | None = None,
        missing: Literal["raise", "omit"] | None = None,
        random_state: int | np.random.RandomState | None = None,
        threads: int | None = None,
        time_limit: float | None = None,
    ) -> None:
        self.n_components = n_components
        self.degree = degree
        self.knots = knots
        self.t = t
        self.projection = projection
        self.method = method
        self.feature_weights = feature_weights
        self.tol = tol
        self.max_iter = max_iter
        self.n_init = n_init
        self.missing = missing
        self.random_state = random_state
        self.threads = threads
        self.time_limit = time_limit

    def fit(self, X: ArrayLike, y: object = None) -> FunctionalNMF:
        """Learn the components of `X`, of shape (n_samples, n_features). `y` is ignored."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: ArrayLike, y: object = None) -> NDArray[np.floating[Any]]:
        """Learn the components, and return the coefficients of the same samples."""
        samples = self._samples(X, reset=True)
        if isinstance(self.t, str):
            raise ValueError("t must be points; conefit.functional_nmf takes functions")
        options = self._given("degree", "knots", "t", "projection", "method", "tol", "max_iter")
        options |= self._given("time_limit") | self._shared()
        try:
            fit = functional_nmf(
                samples.T, self.n_components, starts=self.n_init, seed=self._seed(), **options
            )
        except ValueError as error:
            raise self._with_shape(error, samples) from None
        self._fit, self.components_, self.curves_ = fit, fit.W.T, fit.curves
        self.n_components_ = self._n_features_out = fit.W.shape[1]
        self.reconstruction_err_ = float(np.hypot.reduce(fit.coefficients.residual_norm))
        self.n_iter_ = len(fit.history)
        return fit.H.T

    def transform(self, X: ArrayLike) -> NDArray[np.floating[Any]]:
        """Solve exactly for the coefficients, of shape (n_samples, n_components)."""
        check_is_fitted(self)
        samples = self._samples(X, reset=False)
        return self._fit.transform(samples.T, **self._shared()).T.astype(samples.dtype, copy=False)

    def _shared(self) -> dict[str, Any]:
        weights = {} if self.feature_weights is None else {"weights": self.feature_weights}
        return self._given("missing", "threads") | weights
