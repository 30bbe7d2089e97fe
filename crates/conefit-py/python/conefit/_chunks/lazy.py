"""A fit whose arrays are Dask arrays."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import hypot
from typing import TYPE_CHECKING, Any

import numpy as np
from dask.base import compute
from scipy.linalg.blas import dnrm2

from .._conefit import STATUSES
from .._results.nnls import Fit, status_names
from .grid import Grid, Place

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ARRAYS = ("x", "residual_norm", "_codes", "lower_bound", "nodes")
TOTALS = (
    "status",
    "method",
    "relative_error",
    "nonzeros",
    "missing",
    "empty_columns",
    "divergence",
    "_data_norm",
)


class LazyFit(Fit):
    """A `Fit` on a Dask array. Its totals, such as `status`, take a pass when first read."""

    def __init__(self, grid: Grid, fits: Any, model: Fit) -> None:
        self._grid, self._fits, self._model = grid, fits, model
        self._dress: Callable[[Fit], object] = id
        self.atoms, self.notes = model.atoms, model.notes
        for name in ARRAYS:
            like, array = getattr(model, name), None
            if like is not None:
                array = grid.map(
                    partial(_field, name),
                    fits,
                    rows=len(like) if name == "x" else 1,
                    dtype=like.dtype,
                )
            setattr(self, name, array if array is None or name == "x" else array.squeeze(grid.axis))

    def __getattr__(self, name: str) -> Any:
        if name not in TOTALS:
            raise AttributeError(f"a Fit has no attribute {name!r}")
        self._adopt(self._grid.gather(_totals, self._fits))
        return getattr(self, name)

    @property
    def column_status(self) -> Any:
        """Each sample's status as a string, lazily."""
        codes: Any = self._codes
        return codes.map_blocks(status_names, dtype=status_names(0).dtype)

    def persist(self) -> LazyFit:
        """The same fit, solved once and kept on the workers."""
        kept = LazyFit(self._grid, self._fits.persist(), self._model)
        kept._dress = self._dress
        self._dress(kept)
        return kept

    def compute(self) -> Fit:
        """The same fit in memory, from one pass."""
        bare = LazyFit(self._grid, self._fits, self._model)
        totals = list(self._grid.map(_totals, self._fits).to_delayed(optimize_graph=False).flat)
        arrays, parts = compute({name: getattr(bare, name) for name in ARRAYS}, totals)
        bare._adopt(parts)
        fit = replace(self._model, **arrays, **{name: getattr(bare, name) for name in TOTALS})
        self._dress(fit)
        return fit

    def plot(self, *arguments: Any, **keywords: Any) -> Figure:
        """Computes the fit, and draws it."""
        return self.compute().plot(*arguments, **keywords)

    def __repr__(self) -> str:
        return f"Fit\n  x  {' x '.join(map(str, self.x.shape))} {self.x.dtype} Dask array"

    def _adopt(self, parts: list[dict[str, Any]]) -> None:
        def each(name: str) -> list[Any]:
            return [part[name] for part in parts]

        self._data_norm, residual = hypot(*each("_data_norm")), hypot(*each("residual"))
        self.relative_error = residual and (
            residual / self._data_norm if self._data_norm else np.inf
        )
        self.status = max(each("status"), key=STATUSES.index)
        self.method = next((it for it in each("method") if it != "none"), "none")
        self.divergence = None if self._model.divergence is None else sum(each("divergence"))
        for name in ("nonzeros", "missing", "empty_columns"):
            setattr(self, name, sum(each(name)))


def _field(name: str, place: Place, fit: Fit) -> Any:
    return place.block(np.atleast_2d(getattr(fit, name)))


def _totals(place: Place, fit: Fit) -> dict[str, Any]:
    return {name: getattr(fit, name) for name in TOTALS} | {
        "residual": float(dnrm2(fit.residual_norm))
    }
