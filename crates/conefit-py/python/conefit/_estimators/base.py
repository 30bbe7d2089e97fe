"""What the estimators share."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

FLOATS = [np.float64, np.float32]


class Mixer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A transformer whose output holds the coefficients of the rows of ``components_``."""

    components_: Any
    _n_features_out: int

    def inverse_transform(self, X: ArrayLike) -> NDArray[np.floating[Any]]:
        """Mix the components with these coefficients.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)
            Coefficients, as `transform` returns them.

        Returns
        -------
        samples : ndarray of shape (n_samples, n_features)
        """
        check_is_fitted(self)
        codes = check_array(X, accept_sparse="csr", dtype=FLOATS, ensure_all_finite="allow-nan")
        if codes.shape[1] != self._n_features_out:
            raise ValueError(f"X has {codes.shape[1]} columns, but needs {self._n_features_out}")
        atoms = self.components_.astype(codes.dtype, copy=False)
        return np.asarray(codes[:, : atoms.shape[0]] @ atoms)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing == "omit"
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _samples(self, X: ArrayLike, reset: bool) -> Any:
        finite = "allow-nan" if self.missing == "omit" else True
        return validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=FLOATS, ensure_all_finite=finite
        )

    def _known(self, samples: Any) -> tuple[Any, Any]:
        """The components and the samples as columns, in the features that the components have."""
        atoms = self.components_.astype(samples.dtype, copy=False)
        used = ~np.isnan(atoms[-1])
        return (atoms.T, samples.T) if used.all() else (atoms[:, used].T, samples[:, used].T)

    def _given(self, *names: str) -> dict[str, Any]:
        """Those of these parameters that are set."""
        values = {name: getattr(self, name) for name in names}
        return {name: it for name, it in values.items() if it is not None and it is not False}

    @staticmethod
    def _with_shape(error: ValueError, samples: Any) -> ValueError:
        count, features = samples.shape
        return ValueError(f"{error} (n_samples = {count}, n_features = {features})")

    def _seed(self) -> int | None:
        """The seed for ``random_state``. Without one, fits repeat all the same."""
        if self.random_state is None or isinstance(self.random_state, int | np.integer):
            return None if self.random_state is None else int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))
