"""The results of extraction and unmixing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from .readable import Readable

if TYPE_CHECKING:
    from collections.abc import Sequence

    import numpy as np
    from matplotlib.figure import Figure
    from numpy.typing import NDArray

    from .dataset import Dataset
    from .nnls import Fit


class Entry(NamedTuple):
    """An entry of a library: its column, its name if it has one, and its angle in degrees."""

    atom: int
    name: str | None
    angle: float


@dataclass(eq=False, slots=True)
class Choice:
    """What the default method did.

    Attributes
    ----------
    start : str
        The method whose run gave the best components after refinement.
    p : int or None
        Its samples per component.
    candidates : int
        The number of runs that were compared.
    sampled : int
        The number of samples that it looked at.
    outliers : ndarray of int
        Those of them that it left out of the search.
    extended : bool
        Whether the components lie beyond their groups, because no sample is pure.
    """

    start: str
    p: int | None
    candidates: int
    sampled: int
    outliers: NDArray[np.intp]
    extended: bool


@dataclass(eq=False, slots=True)
class RankEstimate:
    """An estimated rank, with what is needed to overrule it.

    Attributes
    ----------
    rank : int
        The number of components.
    directions : int
        The number of directions above the noise. It exceeds `rank` where materials vary.
    noise : float
        The norm of the noise, as a fraction of the data's.
    errors : dict of int to float
        From `unmix`, its relative error at each rank near the estimate; otherwise empty.
    least_errors : dict of int to float
        For the ranks from 1 to a few past the estimate, the least relative error that any
        factorization of the samples that were looked at could have.
    """

    rank: int
    directions: int
    noise: float
    errors: dict[int, float]
    least_errors: dict[int, float]


@dataclass(eq=False, slots=True, repr=False)
class Extraction(Readable):
    """Pure components, after any fixed ones.

    Attributes
    ----------
    W : ndarray, shape (m, rank)
        One component per column, in the units of the data.
    indices : ndarray of int, shape (rank,)
        The first sample of each group, or -1 for a fixed component. Pixels count row by row.
    groups : list of ndarray of int
        All the samples behind each component, the most extreme or nearest first.
    status : str
        "heuristic", unless the run was stopped.
    method : str
        The method that ran.
    shortfall : str or None
        Why there are fewer components than were asked for: "rank_deficient" if the data has no
        more, "groups_overlap" if p is too large, and "explained" if those found explain every
        sample.
    choice : Choice or None
        What the default method did.
    estimate : RankEstimate or None
        Where the rank came from, if it was estimated.
    nearest : list of list of Entry, or None
        With a library, its three nearest entries to each component.
    """

    _shown = "status method shortfall W indices"

    W: NDArray[np.floating[Any]]
    indices: NDArray[np.intp]
    groups: list[NDArray[np.intp]]
    status: str
    method: str
    shortfall: str | None
    choice: Choice | None = None
    estimate: RankEstimate | None = None
    nearest: list[list[Entry]] | None = None

    def plot(self, data: Dataset | None = None, names: Sequence[str] | None = None) -> Figure:
        """Draw the components, and any estimate of the rank. See `Fit.plot`."""
        return _draw(self, None, data, names)


@dataclass(eq=False, slots=True, repr=False)
class Unmixing(Readable):
    """Components, and how much of each is in every sample.

    Attributes
    ----------
    W, indices, groups, method, choice, estimate, nearest
        As in `Extraction`.
    status : str
        "heuristic", unless either stage was stopped.
    abundances : Fit
        The solve for `H`, with each sample's status.
    """

    _shown = "status method relative_error W H indices"

    W: NDArray[np.floating[Any]]
    indices: NDArray[np.intp]
    groups: list[NDArray[np.intp]]
    status: str
    method: str
    abundances: Fit
    choice: Choice | None = None
    estimate: RankEstimate | None = None
    nearest: list[list[Entry]] | None = None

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

    def plot(self, data: Dataset | None = None, names: Sequence[str] | None = None) -> Figure:
        """As `Fit.plot`, with the components and any estimate of the rank."""
        return _draw(self, self.abundances, data, names)


def _draw(
    found: Extraction | Unmixing, fit: Fit | None, data: Dataset | None, names: Any
) -> Figure:
    from .. import _plot

    if names is None and found.nearest is not None:
        names = [it[0].name or f"atom {it[0].atom}" if it else "" for it in found.nearest]
    estimate, curves = found.estimate, []
    if estimate is not None:
        curves = _plot.curve(("rank", "error"), estimate.errors, estimate.rank)
        curves += _plot.curve(
            ("rank", "least possible error"), estimate.least_errors, estimate.rank
        )
    return _plot.mixture(found, found.W, fit, data, names, None, curves)
