"""Separable NMF as a scikit-learn transformer."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_array, check_is_fitted

from .._conefit import nnls, sparse_nnls, unmix
from .base import Mixer


class SeparableNMF(Mixer):
    """Find components that occur nearly pure in some samples, and encode samples by them.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        The number of components, the fixed ones included. "auto" and None estimate it.
    method, p, aggregate, tolerance, missing, threads, time_limit
        As in `conefit.extract`.
    fixed : array-like of shape (n_fixed, n_features), default=None
        Known components, one per row.
    k, sum
        Constraints on each sample's coefficients, as in `conefit.unmix`.
    random_state : int, RandomState or None, default=None
        The seed. None stands for 0, so that fits repeat.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The components. They are NaN in features that most samples lack.
    n_components_ : int
        Their number.
    groups_ : list of ndarray of int
        The training samples behind each.
    reconstruction_err_ : float
        The Frobenius norm of the training residual.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they all are strings.

    Examples
    --------
    >>> conefit.SeparableNMF(2, method="spa").fit([[2, 0], [1, 0.5], [0, 1]]).components_
    array([[2., 0.],
           [0., 1.]])
    """

    def __init__(
        self,
        n_components: int | Literal["auto"] | None = "auto",
        *,
        method: str | None = None,
        p: int | None = None,
        aggregate: Literal["median", "mean"] | None = None,
        k: int | None = None,
        tolerance: float | None = None,
        fixed: ArrayLike | None = None,
        sum: Literal["eq", "le"] | None = None,
        missing: Literal["raise", "omit"] | None = None,
        random_state: int | np.random.RandomState | None = None,
        threads: int | None = None,
        time_limit: float | None = None,
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.p = p
        self.aggregate = aggregate
        self.k = k
        self.tolerance = tolerance
        self.fixed = fixed
        self.sum = sum
        self.missing = missing
        self.random_state = random_state
        self.threads = threads
        self.time_limit = time_limit

    def fit(self, X: ArrayLike, y: object = None) -> SeparableNMF:
        """Find the components of `X`, of shape (n_samples, n_features). `y` is ignored."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: ArrayLike, y: object = None) -> NDArray[np.floating[Any]]:
        """Find the components, and return the coefficients of the same samples."""
        samples = self._samples(X, reset=True)
        search = self._given("method", "p", "aggregate", "tolerance")
        if self.fixed is not None:
            search["fixed"] = check_array(self.fixed, input_name="fixed").T
        try:
            fit = unmix(samples.T, self.n_components, seed=self._seed(), **search, **self._shared())
        except ValueError as error:
            raise self._with_shape(error, samples) from None
        self.components_, self.groups_ = fit.W.T, fit.groups
        self.n_components_ = self._n_features_out = fit.W.shape[1]
        self.reconstruction_err_ = float(np.linalg.norm(fit.residual_norm))
        return fit.H.T

    def transform(self, X: ArrayLike) -> NDArray[np.floating[Any]]:
        """Solve exactly for the coefficients, of shape (n_samples, n_components)."""
        check_is_fitted(self)
        atoms, data = self._known(self._samples(X, reset=False))
        solve: Any = nnls if self.k is None else sparse_nnls
        return np.asarray(solve(atoms, data, **self._shared()).x.T)

    def _shared(self) -> dict[str, Any]:
        return self._given("k", "sum", "missing", "threads", "time_limit")
