"""NNLS as a scikit-learn transformer."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_array, check_is_fitted

from .._conefit import nnls, sparse_nnls
from .base import FLOATS, Mixer


class NNLSCoder(Mixer):
    """Encode each sample as a nonnegative combination of known atoms.

    Parameters
    ----------
    dictionary : array-like or sparse matrix of shape (n_components, n_features), default=None
        One atom per row. If None, the samples given to `fit` are the atoms.
    k : int, default=None
        The most nonzero coefficients in a sample, as in `conefit.sparse_nnls`. It needs dense
        atoms, and excludes the bounds, the penalties and `maxiter`. So does `groups`.
    groups, always, node_limit
        As in `conefit.sparse_nnls`, with atoms given by position.
    method : str, default=None
        One of `conefit.sparse_nnls` if there is `k` or `groups`, and otherwise of `conefit.nnls`.
    sum, shade, lower, upper, l1, l2, maxiter, missing, threads, time_limit
        As in `conefit.nnls`.

    Attributes
    ----------
    components_ : ndarray or sparse matrix of shape (n_components, n_features)
        The atoms.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they all are strings.

    Examples
    --------
    >>> conefit.NNLSCoder([[1, 0, 0], [0, 2, 0]]).fit_transform([[-3, 4, 4]])
    array([[0., 2.]])
    """

    def __init__(
        self,
        dictionary: ArrayLike | None = None,
        *,
        k: int | None = None,
        groups: Sequence[Hashable] | None = None,
        always: int | Sequence[int] | None = None,
        node_limit: int | None = None,
        method: str | None = None,
        sum: Literal["eq", "le"] | None = None,
        shade: bool = False,
        lower: ArrayLike | None = None,
        upper: ArrayLike | None = None,
        l1: float | None = None,
        l2: float | None = None,
        maxiter: int | None = None,
        missing: Literal["raise", "omit"] | None = None,
        threads: int | None = None,
        time_limit: float | None = None,
    ) -> None:
        self.dictionary = dictionary
        self.k = k
        self.groups = groups
        self.always = always
        self.node_limit = node_limit
        self.method = method
        self.sum = sum
        self.shade = shade
        self.lower = lower
        self.upper = upper
        self.l1 = l1
        self.l2 = l2
        self.maxiter = maxiter
        self.missing = missing
        self.threads = threads
        self.time_limit = time_limit

    def fit(self, X: ArrayLike, y: object = None) -> NNLSCoder:
        """Check the parameters, and keep a copy of the atoms.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Samples. Only their features matter if there is a `dictionary`.
        y : ignored

        Returns
        -------
        self : NNLSCoder
        """
        samples = self._samples(X, reset=True)
        atoms = samples if self.dictionary is None else self.dictionary
        atoms = check_array(
            atoms, accept_sparse="csr", dtype=FLOATS, copy=True, input_name="dictionary"
        )
        if atoms.shape[1] != samples.shape[1]:
            raise ValueError(
                f"X has {samples.shape[1]} features, but each row of the dictionary has "
                f"{atoms.shape[1]}"
            )
        # With no sample to solve, this only has the solver check its settings.
        self._n_features_out = self._encode(atoms, np.empty((0, atoms.shape[1]))).shape[1]
        self.components_ = atoms
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.floating[Any]]:
        """Solve for the coefficients of each sample.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Samples.

        Returns
        -------
        codes : ndarray of shape (n_samples, n_components)
            In the precision of `X`. With `shade`, there is one more column.
        """
        check_is_fitted(self)
        samples = self._samples(X, reset=False)
        return self._encode(self.components_.astype(samples.dtype, copy=False), samples)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = not self._is_sparse() or self.dictionary is not None
        tags.input_tags.allow_nan = self.missing == "omit" and self.dictionary is not None
        return tags

    def _is_sparse(self) -> bool:
        return self.k is not None or self.groups is not None

    def _encode(self, atoms: Any, samples: Any) -> NDArray[np.floating[Any]]:
        shared = self._given("method", "sum", "shade", "missing", "threads", "time_limit")
        plain = self._given("lower", "upper", "l1", "l2", "maxiter")
        sparse = self._given("k", "groups", "always", "node_limit")
        if plain and sparse:
            raise ValueError(f"{' and '.join(sparse)} cannot be combined with {' or '.join(plain)}")
        if self._is_sparse():
            return sparse_nnls(atoms.T, samples.T, **sparse, **shared).x.T
        if sparse:
            raise ValueError(f"{' and '.join(sparse)} cannot be used without k or groups")
        return nnls(atoms.T, samples.T, **plain, **shared).x.T
