"""The results of extraction and unmixing."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from .nnls import Fit


@dataclass(eq=False, slots=True)
class Extraction:
    """Pure components, in the order of their finding.

    Attributes
    ----------
    W : ndarray, shape (m, rank)
        One component per column, in the units of the data.
    indices : ndarray of int, shape (rank,)
        The most extreme sample behind each component. A cube's pixels count row by row.
    groups : list of ndarray of int
        All the samples behind each component, the most extreme first.
    status : str
        "heuristic", unless the run was stopped.
    method : str
        The method that ran.
    shortfall : str or None
        Why there are fewer components than were asked for: "rank_deficient" if the data has no
        more, and "groups_overlap" if p is too large.
    """

    W: NDArray[np.floating[Any]]
    indices: NDArray[np.intp]
    groups: list[NDArray[np.intp]] = field(repr=False)
    status: str
    method: str
    shortfall: str | None


@dataclass(eq=False, slots=True)
class Unmixing:
    """Components, and how much of each is in every sample.

    Attributes
    ----------
    W, indices, groups, method
        As in `Extraction`.
    status : str
        "heuristic", unless either stage was stopped.
    abundances : Fit
        The solve for `H`, with each sample's status.
    """

    W: NDArray[np.floating[Any]]
    indices: NDArray[np.intp]
    groups: list[NDArray[np.intp]] = field(repr=False)
    status: str
    method: str
    abundances: Fit

    @property
    def H(self) -> NDArray[np.floating[Any]]:
        """The abundances, of shape (rank, n) or (height, width, rank)."""
        return self.abundances.x

    @property
    def residual_norm(self) -> Any:
        """The norm of each sample's residual, of shape (n,) or (height, width)."""
        return self.abundances.residual_norm

    @property
    def relative_error(self) -> float:
        """``|X - W H| / |X|`` in the Frobenius norm."""
        return self.abundances.relative_error
