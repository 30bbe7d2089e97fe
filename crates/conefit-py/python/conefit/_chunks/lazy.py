"""A fit whose arrays are Dask arrays."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import hypot
from typing import TYPE_CHECKING, Any

import numpy as np
from dask.array import Array
from dask.base import compute
from dask.core import flatten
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
        for total, value in _sum(self._grid.gather(_totals, self._fits)).items():
            setattr(self, total, value)
        return getattr(self, name)

    @property
    def column_status(self) -> Any:
        """Each sample's status as a string, lazily."""
        codes: Any = self._codes
        return self._like_norms(codes.map_blocks(status_names, dtype=status_names(0).dtype))

    def persist(self) -> LazyFit:
        """The same fit, solved once and kept on the workers."""
        return self._with(self._fits.persist())

    def compute(self) -> Fit:
        """The same fit in memory, from one pass."""
        fit: Fit = compute(self)[0]
        return fit

    def plot(self, *arguments: Any, **keywords: Any) -> Figure:
        """Computes the fit, and draws it."""
        return self.compute().plot(*arguments, **keywords)

    def __repr__(self) -> str:
        return f"Fit\n  x  {' x '.join(map(str, self.x.shape))} {self.x.dtype} Dask array"

    def _with(self, fits: Any) -> LazyFit:
        fit = LazyFit(self._grid, fits, self._model)
        fit._dress = self._dress
        self._dress(fit)
        return fit

    # For Dask's `compute` and `persist`, this is the collection of its chunks' fits.
    def __dask_graph__(self) -> Any:
        return self._fits.__dask_graph__()

    def __dask_keys__(self) -> Any:
        return self._fits.__dask_keys__()

    def __dask_layers__(self) -> Any:
        return self._fits.__dask_layers__()

    def __dask_tokenize__(self) -> Any:
        return self._fits.name

    def __dask_postcompute__(self) -> Any:
        return _whole, (self._grid.places, self._grid.axis, self._model, self._dress)

    def __dask_postpersist__(self) -> Any:
        rebuild, arguments = self._fits.__dask_postpersist__()
        return lambda graph, **more: self._with(rebuild(graph, *arguments, **more)), ()

    __dask_optimize__ = Array.__dict__["__dask_optimize__"]
    __dask_scheduler__ = staticmethod(Array.__dask_scheduler__)


def _whole(
    nested: list[Any], places: list[Place], axis: int, model: Fit, dress: Callable[[Fit], object]
) -> Fit:
    """The fits of all chunks as one."""
    fits = list(zip(places, flatten(nested), strict=True))
    arrays: dict[str, Any] = {}
    for name in ARRAYS:
        if (like := getattr(model, name)) is not None:
            shape = list(places[0].shape)
            shape.insert(axis, len(like) if name == "x" else 1)
            array = np.empty(shape, like.dtype)
            for place, fit in fits:
                at = [slice(a, a + n) for a, n in zip(place.corner, place.sides, strict=True)]
                array[(*at[:axis], slice(None), *at[axis:])] = _field(name, place, fit)
            arrays[name] = array if name == "x" else array.squeeze(axis)
    whole = replace(model, **arrays, **_sum([_totals(*it) for it in fits]))
    dress(whole)
    return whole


def _sum(parts: list[dict[str, Any]]) -> dict[str, Any]:
    """The `TOTALS` of the whole, from those of its chunks."""

    def each(name: str) -> list[Any]:
        return [part[name] for part in parts]

    norm, residual = hypot(*each("_data_norm")), hypot(*each("residual"))
    return {name: sum(each(name)) for name in ("nonzeros", "missing", "empty_columns")} | {
        "_data_norm": norm,
        "relative_error": residual and (residual / norm if norm else np.inf),
        "status": max(each("status"), key=STATUSES.index),
        "method": next((it for it in each("method") if it != "none"), "none"),
        "divergence": None if None in each("divergence") else sum(each("divergence")),
    }


def _field(name: str, place: Place, fit: Fit) -> Any:
    return place.block(np.atleast_2d(getattr(fit, name)))


def _totals(place: Place, fit: Fit) -> dict[str, Any]:
    return {name: getattr(fit, name) for name in TOTALS} | {
        "residual": float(dnrm2(fit.residual_norm))
    }
