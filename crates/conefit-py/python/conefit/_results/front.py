"""Each sample's error against its number of nonzeros."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .nnls import status_names
from .readable import Readable

if TYPE_CHECKING:
    import numpy as np
    from matplotlib.figure import Figure
    from numpy.typing import NDArray

    # The nonzeros' places among the coefficients, sample after sample, and their values.
    Entries = tuple[NDArray[np.intp], NDArray[np.floating[Any]]]


@dataclass(eq=False, slots=True, repr=False)
class Front(Readable):
    """Every sample's best fit at every level, where level ``k`` allows at most ``k`` nonzeros.

    Attributes
    ----------
    residual_norm : ndarray, shape (max_k + 1,), (max_k + 1, n) or (max_k + 1, height, width)
        ``residual_norm[k]`` has each sample's ``|A x - b|`` at level ``k``. It is infinite at a
        level that no coefficients can meet, such as 0 when they must sum to 1.
    lower_bound : ndarray
        The least that each of those could be.
    status : str
        The worst of any sample at any level.
    nodes, method, missing, empty_columns, atoms, notes
        As in `Fit`.
    """

    _shown = "status method max_k residual_norm lower_bound"

    residual_norm: NDArray[np.float64]
    lower_bound: NDArray[np.float64]
    nodes: Any
    status: str
    method: str
    missing: int
    empty_columns: int
    _codes: int | NDArray[np.uint8]
    _rows: int
    _levels: list[Entries | None]
    atoms: list[int] | None = None
    notes: list[str] = field(default_factory=list, repr=False)

    @property
    def max_k(self) -> int:
        """The highest level: the one asked for, but no more than there are atoms."""
        return len(self._levels) - 1

    @property
    def column_status(self) -> Any:
        """Each sample's worst status as a string, in the shape of ``residual_norm[k]``."""
        return status_names(self._codes)

    def plot(self) -> Figure:
        """Draw the mean residual at each level, and that of some samples."""
        from .. import _plot

        return _plot.fronts(self)

    def solution(self, k: int) -> NDArray[np.floating[Any]]:
        """The coefficients at level `k`, as a new array laid out like `Fit.x`."""
        import numpy as np

        if not 0 <= k <= self.max_k:
            raise ValueError(f"k is {k}, but the front has the levels 0 to {self.max_k}")
        entries = self._levels[k]
        if entries is None:
            raise ValueError(f"k is {k}, but coefficients that sum to 1 need a nonzero")
        places, values = entries
        x = np.zeros((*self.residual_norm.shape[1:], self._rows), values.dtype)
        x.put(places, values)
        return x.T if x.ndim == 2 else x
