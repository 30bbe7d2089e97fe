"""What the coordinates of an xarray `DataArray` say about its bands and atoms."""

from collections.abc import Hashable
from typing import Any

from ._errand import is_labelled
from ._results.dataset import Dataset

AXES = ("wavelength", "wl", "wavenumber", "frequency")
BANDS = (*AXES, "band", "channel", "feature", "gene", "var")


def band_dimension(array: Any, shared: Any = ()) -> Hashable | None:
    """The dimension that is among the `shared` ones, or else has a usual name."""
    found = [it for it in array.dims if it in shared] or _named(array.dims, BANDS)
    if len(found) > 1:
        raise ValueError(f"{found[0]!r} and {found[1]!r} could both be the bands; rename one")
    return found[0] if found else None


def bands(array: Any, band: Hashable) -> Dataset:
    """The axis and labels along `band`, with no values. Whole numbers are labels, by default."""
    found, index = Dataset(None), array.indexes.get(band)
    axes = [it for it in _named(array.coords, AXES) if array[it].dims == (band,)]
    if index is not None and index.dtype.kind == "f":
        axes.append(band)
    elif index is not None:
        found.feature_names = list(map(str, index))
    if axes and (axis := array[axes[0]]).dtype.kind in "iuf":
        found.axis, found.axis_unit = axis.values.astype(float), axis.attrs.get("units")
    return found


def as_atoms(known: Any, shared: Any = ()) -> Any:
    """A labelled dictionary as a `Dataset`. Anything else stays as it is."""
    if not is_labelled(known) or known.ndim not in (1, 2):
        return known
    band = band_dimension(known, shared)
    known = known if band is None else known.transpose(band, ...)
    found = bands(known, known.dims[0])
    found.values = known.values
    if known.ndim == 2 and known.dims[1] in known.indexes:
        found.sample_names = list(map(str, known.indexes[known.dims[1]]))
    return found


def _named(names: Any, usual: tuple[str, ...]) -> list[Any]:
    return [it for it in names if str(it).lower().removesuffix("s") in usual]
