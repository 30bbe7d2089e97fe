"""xarray's dimensions and coordinates: taken off the arguments, and put on the results."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr

from .._conefit import align
from .._coordinates import as_atoms, band_dimension, bands
from .._errand import is_labelled
from .._results.dataset import Dataset
from .._results.nnls import Fit

COMPONENT = "component"


class Labels:
    """The band dimension is shared with the dictionary, has a usual name, or is an array's."""

    def __init__(self, data: Any, dictionary: Any) -> None:
        band = band_dimension(data, dictionary.dims if is_labelled(dictionary) else ())
        self.band: Hashable = data.dims[0 if data.ndim <= 2 else -1] if band is None else band
        self.coords, self.sizes = data.coords.to_dataset(), dict(data.sizes)
        self.bands, self.is_chunked = bands(data, self.band), data.chunks is not None
        self.samples = [it for it in data.dims if it != self.band]
        self.order = [self.band, *self.samples] if data.ndim <= 2 else [*self.samples, self.band]
        self.notes: list[str] | None = None
        self.names = getattr(dictionary, "sample_names", None)
        if is_labelled(dictionary):
            own = band_dimension(dictionary, [self.band]) or dictionary.dims[0]
            others = [it for it in dictionary.indexes if it in dictionary.dims and it != own]
            self.names = dictionary[others[-1]].values if others else None

    def strip(self, array: Any) -> Any:
        """The bare array, with its bands in the data's order and its axes as solvers take them."""
        if not is_labelled(array):
            return array
        if self.band in array.indexes and self.band in self.coords.indexes:
            own, wanted = array.indexes[self.band], self.coords.indexes[self.band]
            if not own.equals(wanted):
                if len(absent := wanted.difference(own)):
                    raise ValueError(
                        f"the data has the {self.band} {absent[0]}, which another argument lacks; "
                        "interpolate or select"
                    )
                array = array.sel({self.band: wanted})
        if not set(self.samples) & set(array.dims):
            return array.transpose(self.band, ..., missing_dims="ignore").values
        xr.align(array, self.coords, join="exact", copy=False, exclude=[self.band])
        rest = [it for it in array.dims if it not in self.samples] or [self.band]
        if rest[0] not in array.dims:
            array = array.reset_coords(drop=True).expand_dims({self.band: self.sizes[self.band]})
        bare = array.transpose(*(rest[0] if it == self.band else it for it in self.order)).data
        # Only chunks may have more axes than a cube.
        return bare if bare.ndim <= 3 or self.is_chunked else bare.reshape(-1, *bare.shape[-2:])

    def strip_all(self, keywords: dict[str, Any]) -> dict[str, Any]:
        bare = {}
        for name, it in keywords.items():
            if name in ("A", "fixed", "library"):
                bare[name] = self._on_bands(name, as_atoms(it, [self.band]), keywords.get("match"))
            elif name == "init" and isinstance(it, tuple | list):
                bare[name] = tuple(map(self.strip, it))
            else:
                bare[name] = self.strip(it)
        return bare

    def _on_bands(self, name: str, known: Any, rule: str | None) -> Any:
        """Known atoms with a row for each band of the data, which is bad where they have none."""
        if not isinstance(known, Dataset) or np.ndim(known.values) != 2:
            return known
        count = self.sizes[self.band]
        values, kept, rows, _, notes = align(known, self.bands, count, rule, True)
        self.notes = notes if name == "A" else self.notes
        placed = np.full(
            (count, np.shape(known.values)[1]), np.nan, np.result_type(values.dtype, "f4")
        )
        placed[np.ix_(rows, kept)] = values.toarray() if hasattr(values, "toarray") else values
        return Dataset(
            placed, sample_names=known.sample_names, bad_bands=sorted({*range(count)} - {*rows})
        )

    def attach(self, result: Any) -> Any:
        """Labels the arrays of a result, in place."""
        fit = getattr(result, "abundances", getattr(result, "coefficients", result))
        if hasattr(result, "W"):
            result.W = self._label(result.W, [self.band, COMPONENT])
        if not isinstance(fit, Fit):
            return result
        if self.notes is not None:
            fit.notes = self.notes + [it for it in fit.notes[1:] if it not in self.notes]
        sides = [self.sizes[it] for it in self.samples]
        x: Any = fit.x if len(self.sizes) <= 3 else fit.x.reshape(*sides, -1)
        x = self._label(x, [COMPONENT if it == self.band else it for it in self.order])
        if self.names is not None:
            names = [self.names[at] for at in fit.atoms or range(len(self.names))]
            x = x.assign_coords({COMPONENT: [*names, "shade"][: x.sizes[COMPONENT]]})
        fit.x = x.transpose(*(COMPONENT if it == self.band else it for it in self.sizes))
        for name in ("residual_norm", "lower_bound", "nodes"):
            if self.samples and (values := getattr(fit, name)) is not None:
                setattr(fit, name, self._label(values.reshape(sides), self.samples))
        if self.samples:
            fit._codes = np.reshape(fit._codes, sides)
        if hasattr(fit, "_dress"):
            fit._dress = self.attach
        return result

    def _label(self, values: Any, dims: list[Any]) -> Any:
        coords = {name: it for name, it in self.coords.coords.items() if set(it.dims) <= set(dims)}
        return xr.DataArray(values, coords, dims)
