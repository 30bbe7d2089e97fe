"""xarray's dimensions and coordinates: taken off the arguments, and put on the results."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import xarray as xr

from .._errand import is_labelled
from .._results.nnls import Fit

BANDS = ["band", "wavelength", "wavenumber", "frequency", "channel", "feature", "gene", "var", "wl"]
COMPONENT = "component"


class Labels:
    """The band dimension is shared with the dictionary, has a usual name, or is an array's."""

    def __init__(self, data: Any, dictionary: Any) -> None:
        shared = [it for it in data.dims if is_labelled(dictionary) and it in dictionary.dims]
        named = [it for it in data.dims if str(it).lower().removesuffix("s") in BANDS]
        if len(found := shared or named) > 1:
            raise ValueError(f"{found[0]!r} and {found[1]!r} could both be the bands; rename one")
        self.data = data
        self.band: Hashable = found[0] if found else data.dims[0 if data.ndim <= 2 else -1]
        self.samples = [it for it in data.dims if it != self.band]
        self.order = [self.band, *self.samples] if data.ndim <= 2 else [*self.samples, self.band]
        self.names = getattr(dictionary, "sample_names", None)
        if is_labelled(dictionary):
            others = [it for it in dictionary.dims if it != self.band]
            self.names = (
                dictionary[others[-1]].values
                if others and others[-1] in dictionary.coords
                else None
            )

    def strip(self, array: Any) -> Any:
        """The bare array, with its bands in the data's order and its axes as solvers take them."""
        if not is_labelled(array):
            return array
        if self.band in array.indexes and self.band in self.data.indexes:
            own, wanted = array.indexes[self.band], self.data.indexes[self.band]
            if not own.equals(wanted):
                if len(absent := wanted.difference(own)):
                    raise ValueError(
                        f"the data has the {self.band} {absent[0]}, which another argument lacks; "
                        "interpolate or select"
                    )
                array = array.sel({self.band: wanted})
        if not set(self.samples) & set(array.dims):
            return array.transpose(self.band, ..., missing_dims="ignore").values
        xr.align(array, self.data, join="exact", copy=False, exclude=[self.band])
        rest = [it for it in array.dims if it not in self.samples] or [self.band]
        array = (
            array
            if rest[0] in array.dims
            else array.expand_dims({self.band: self.data.sizes[self.band]})
        )
        bare = array.transpose(*(rest[0] if it == self.band else it for it in self.order)).data
        # Only chunks may have more axes than a cube.
        return (
            bare.reshape(-1, *bare.shape[-2:])
            if bare.ndim > 3 and self.data.chunks is None
            else bare
        )

    def strip_all(self, keywords: dict[str, Any]) -> dict[str, Any]:
        return {
            name: tuple(map(self.strip, it))
            if name == "init" and isinstance(it, tuple)
            else self.strip(it)
            for name, it in keywords.items()
        }

    def attach(self, result: Any) -> Any:
        """Labels the arrays of a result, in place."""
        fit = getattr(result, "abundances", getattr(result, "coefficients", result))
        if hasattr(result, "W"):
            result.W = self._label(result.W, [self.band, COMPONENT])
        if not isinstance(fit, Fit):
            return result
        sides = [self.data.sizes[it] for it in self.samples]
        x: Any = fit.x if self.data.ndim <= 3 else fit.x.reshape(*sides, -1)
        x = self._label(x, [COMPONENT if it == self.band else it for it in self.order])
        if self.names is not None:
            names = [self.names[at] for at in fit.atoms or range(len(self.names))]
            x = x.assign_coords({COMPONENT: [*names, "shade"][: x.sizes[COMPONENT]]})
        fit.x = x.transpose(*(COMPONENT if it == self.band else it for it in self.data.dims))
        for name in ("residual_norm", "lower_bound", "nodes"):
            if self.samples and (values := getattr(fit, name)) is not None:
                setattr(fit, name, self._label(values.reshape(sides), self.samples))
        if hasattr(fit, "_dress"):
            fit._dress = self.attach
        return result

    def _label(self, values: Any, dims: list[Any]) -> Any:
        coords = {name: it for name, it in self.data.coords.items() if set(it.dims) <= set(dims)}
        return xr.DataArray(values, coords, dims)
