"""The result of a factorization."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .readable import Readable

if TYPE_CHECKING:
    from collections.abc import Sequence

    import numpy as np
    from matplotlib.figure import Figure
    from numpy.typing import NDArray

    from .dataset import Dataset
    from .nnls import Fit


@dataclass(eq=False, slots=True, repr=False)
class History(Readable):
    """The iterations of a run. It also acts as the array of their errors.

    Attributes
    ----------
    error : ndarray
        The relative error after each, or under the KL loss the divergence over the sum of the
        data. Penalties count as part of the loss.
    seconds : ndarray
        The time since the call began.
    """

    _shown = "error seconds"

    error: NDArray[np.float64]
    seconds: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.error)

    def __getitem__(self, index: Any) -> Any:
        return self.error[index]


@dataclass(eq=False, slots=True, repr=False)
class Factorization(Readable):
    """Two nonnegative factors, with their evidence.

    Fixed components come first, as they were given. The others come by falling share, and sum to
    1 unless a penalty sets their scale.

    Attributes
    ----------
    W : ndarray, shape (m, rank)
        One component per column.
    coefficients : Fit
        `H`, with each sample's residual and the counts of nonzeros and gaps.
    divergence : float or None
        Under the KL loss, the divergence of ``W H`` from the data.
    explained : ndarray, shape (rank,)
        Each component's share of the data: of its squared norm, or under the KL loss of the sum
        of ``W H``.
    stability : ndarray of shape (rank,), or None
        After several starts, how well the others reproduce each component, from 0 to 1.
    history : History
        The iterations of the best start.
    starts : int
        The number of starts that ran.
    rank_curve : dict of int to float, or None
        If the rank was chosen, the error on held-out entries at each rank that was tried.
    """

    _shown = "status method relative_error divergence W H explained stability starts"

    W: NDArray[np.floating[Any]]
    coefficients: Fit
    divergence: float | None
    explained: NDArray[np.float64]
    stability: NDArray[np.float64] | None
    history: History
    starts: int
    rank_curve: dict[int, float] | None

    @property
    def H(self) -> NDArray[np.floating[Any]]:
        """The coefficients, of shape (rank, n) or (height, width, rank)."""
        return self.coefficients.x

    @property
    def relative_error(self) -> float:
        """``|X - W H| / |X|`` in the Frobenius norm, weighted if the data is, for either loss."""
        return self.coefficients.relative_error

    @property
    def status(self) -> str:
        """How the run ended: "converged", "iteration_limit", "time_limit" or "cancelled"."""
        return self.coefficients.status

    @property
    def method(self) -> str:
        """The update that ran."""
        return self.coefficients.method

    def plot(self, data: Dataset | None = None, names: Sequence[str] | None = None) -> Figure:
        """As `Fit.plot`, with the components, the convergence and any choice of the rank."""
        return self._draw(data, names, None, [])

    def _draw(self, data: Dataset | None, names: Any, axis: Any, more: list[Any]) -> Figure:
        from .. import _plot

        curves = _plot.convergence(self.history.error)
        curves += _plot.curve(("rank", "held-out error"), self.rank_curve, self.W.shape[1])
        return _plot.mixture(self, self.W, self.coefficients, data, names, axis, curves + more)
