"""The result of a fit with a known dictionary."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .._conefit import STATUSES
from .._errand import is_labelled
from .readable import Readable

if TYPE_CHECKING:
    from collections.abc import Sequence

    import numpy as np
    from matplotlib.figure import Figure
    from numpy.typing import NDArray

    from .dataset import Dataset


@dataclass(eq=False, slots=True, repr=False)
class Fit(Readable):
    """Coefficients with their evidence. It unpacks and indexes as ``(x, residual_norm)``.

    Attributes
    ----------
    x : ndarray, shape (r,), (r, n) or (height, width, r)
        The coefficients, laid out like the data.
    residual_norm : float, or ndarray of shape (n,) or (height, width)
        Each sample's ``|A x - b|``, weighted if the data is, and without penalties.
    status : str
        The worst sample's: "optimal", "heuristic", "iteration_limit", "node_limit", "time_limit"
        or "cancelled".
    method : str
        The method that the solve began with.
    relative_error : float
        ``|B - A X| / |B|`` in the Frobenius norm, over the entries that were fitted.
    nonzeros : int
        The number of nonzero coefficients.
    missing : int
        The number of entries of the data that were missing.
    empty_columns : int
        The number of samples with no entry to fit, whose coefficients are NaN.
    lower_bound : like `residual_norm`, or None
        From a sparse solver, the least that each sample's residual norm could be. Under a budget
        for all samples, that is with the number of nonzeros that the sample was given.
    nodes : like `residual_norm` but of integers, or None
        From a sparse solver, the subproblems that each sample took.
    atoms : list of int, or None
        If `A` or `b` came from `read`, the column of `A` behind each row of `x`.
    notes : list of str
        How the rows of such arguments were matched, and what was left out.
    divergence : float or None
        Under the KL loss, the divergence over all samples.
    """

    _shown = "status method relative_error divergence nonzeros x residual_norm"

    x: NDArray[np.floating[Any]]
    residual_norm: Any
    status: str
    method: str
    relative_error: float
    nonzeros: int
    missing: int
    empty_columns: int
    _codes: int | NDArray[np.uint8]
    _data_norm: float
    lower_bound: Any = None
    nodes: Any = None
    atoms: list[int] | None = None
    notes: list[str] = field(default_factory=list)
    divergence: float | None = None

    @property
    def column_status(self) -> Any:
        """Each sample's status as a string, in the shape of `residual_norm`."""
        return self._like_norms(status_names(self._codes))

    def _like_norms(self, values: Any) -> Any:
        return self.residual_norm.copy(data=values) if is_labelled(self.residual_norm) else values

    def plot(self, data: Dataset | None = None, names: Sequence[str] | None = None) -> Figure:
        """Draw the coefficients and the residual, as maps if the samples form a picture.

        It needs the extra ``conefit[plot]``, and shows the ten components that are used most.

        Parameters
        ----------
        data : Dataset, optional
            What `read` gave for the fitted data: its axis, picture and names are used.
        names : sequence of str, optional
            One for each component.
        """
        from .. import _plot

        return _plot.mixture(self, None, self, data, names)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.x, self.residual_norm))

    def __len__(self) -> int:
        return 2

    def __getitem__(self, index: int | slice) -> Any:
        return (self.x, self.residual_norm)[index]


def status_names(codes: int | NDArray[np.uint8]) -> Any:
    """The strings that the extension's status codes stand for."""
    import numpy as np

    return np.array(STATUSES)[codes]
