"""A product of sparse factors as a SciPy operator. It is imported at its first use."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from scipy.sparse.linalg import LinearOperator

from ._arrays import doubles
from ._conefit import Factors

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Operator(LinearOperator):
    """The product of some factors, which is applied without being formed.

    ``F @ x``, ``x @ F``, ``F.T`` and ``F.H`` work as for a matrix, and ``F @ G`` joins the factors
    of two. Results are float64 or complex128.

    Parameters
    ----------
    factors : sequence of arrays or sparse matrices
        From left to right. They are copied.
    threads : int, optional
        The most threads for its products; every core by default.

    Attributes
    ----------
    nnz : int
        The nonzeros of all factors.
    gain : float
        The entries of the product per nonzero.
    relative_error : float or None
        From a factorization, ``|M - F| / |M|`` in the Frobenius norm.
    status : str or None
        "converged" if that is exact to rounding or met the target, and otherwise "heuristic",
        unless the run was stopped.
    history : ndarray or None
        The relative error after each sweep, level or permutation.

    Examples
    --------
    >>> F = conefit.Operator([[[1, 0], [0, 2]], [[0, 1], [1, 0]]])
    >>> F @ [3, 4], F.nnz
    (array([4., 6.]), 4)
    """

    relative_error: float | None = None
    status: str | None = None
    history: NDArray[np.float64] | None = None

    def __init__(self, factors: Iterable[Any] | Factors, threads: int | None = None) -> None:
        self._core = factors if isinstance(factors, Factors) else _collect(list(factors))
        shape, self._is_complex, self.nnz, self.gain = self._core.describe()
        super().__init__(np.complex128 if self._is_complex else np.float64, shape)
        self.threads = threads

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Operator:
        """Read a .mat file that `save`, ``conefit factor`` or pyfaust has written."""
        return cls(Factors.load(path))

    def save(self, path: str | PathLike[str]) -> None:
        """Write a .mat file in pyfaust's layout."""
        self._core.save(path)

    @property
    def factors(self) -> list[Any]:
        """Copies of the factors, as `scipy.sparse.csc_array`."""
        return [
            scipy.sparse.csc_array(it[1:], shape=it[0])
            if isinstance(it, tuple)
            else scipy.sparse.csc_array(it)
            for it in self._core.parts()
        ]

    def toarray(self) -> NDArray[Any]:
        """The product as a matrix."""
        return self._core.to_dense(self.threads)

    def norm(self, ord: str | float | None = "fro") -> float:
        """The norm "fro", 2, 1 or ``np.inf`` of the product."""
        ord = "fro" if ord is None else ord
        return self._core.norm(ord if isinstance(ord, str) else f"{ord:g}", self.threads)

    def plot(self) -> Figure:
        """Draw the factors' supports, and any history. It needs the extra ``conefit[plot]``."""
        from . import _plot

        return _plot.supports(self)

    def dot(self, x: Any) -> Any:
        """The product with a vector, a matrix, a number or another operator."""
        if isinstance(x, Operator):
            return Operator(self._core.compose(x._core), self.threads)
        return (
            super().dot(x) if isinstance(x, LinearOperator) or np.isscalar(x) else self._matmat(x)
        )

    def __matmul__(self, x: Any) -> Any:
        return self._matmat(x) if type(x) is np.ndarray else super().__matmul__(x)

    def __reduce__(self) -> tuple[Any, ...]:
        found = {name: getattr(self, name) for name in ("relative_error", "status", "history")}
        return Operator, (self.factors, self.threads), found

    def __repr__(self) -> str:
        error = "" if self.relative_error is None else f", relative error {self.relative_error:.3g}"
        rows, columns = self.shape
        return f"<{rows} x {columns} Operator of {self.dtype}, {self.nnz} nonzeros{error}>"

    def _matmat(self, X: Any) -> NDArray[Any]:
        return self._core.apply(doubles(X, "x", self._is_complex, vector=True), self.threads)

    def _rmatmat(self, X: Any) -> NDArray[Any]:
        return self._conjugated._matmat(X)

    _matvec, _rmatvec = _matmat, _rmatmat

    def _adjoint(self) -> Operator:
        return Operator(self._core.transpose(True), self.threads)

    def _transpose(self) -> Operator:
        return Operator(self._core.transpose(False), self.threads)

    _conjugated = cached_property(_adjoint)


def _collect(factors: list[Any]) -> Factors:
    is_complex = any(np.iscomplexobj(it) for it in factors)

    def part(factor: Any) -> Any:
        if not scipy.sparse.issparse(factor):
            return doubles(factor, "a factor", is_complex)
        matrix = scipy.sparse.csc_array(factor, copy=True)
        matrix.sum_duplicates()
        values = doubles(matrix.data, "a factor", is_complex, vector=True)
        return (
            matrix.shape,
            values,
            matrix.indices.astype(np.uint32),
            matrix.indptr.astype(np.uint32),
        )

    return Factors([part(it) for it in factors], is_complex)
