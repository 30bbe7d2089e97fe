"""The contents of a file."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from .readable import Readable

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Image(NamedTuple):
    """The picture that samples form, and whether they fill it by rows ("C") or columns ("F")."""

    height: int
    width: int
    order: Literal["C", "F"]


@dataclass(eq=False, slots=True, repr=False)
class Dataset(Readable):
    """An array with what its file says about it. Solvers take its NaNs for missing entries.

    Attributes
    ----------
    values : ndarray or scipy.sparse.csc_array
        A vector, a matrix with one sample per column, or height x width x bands. It has the
        file's type, or is floats where no-data has become NaN or a scale factor is applied.
    variable : str or None
        The name of the variable that was taken.
    image : Image or None
        The picture that the samples form.
    feature_names, sample_names : list of str, or None
        The names of the rows and of the columns.
    axis : ndarray or None
        Where each feature lies, such as its wavelength.
    axis_unit : str or None
        The unit of `axis`.
    band_widths : ndarray or None
        Each band's full width at half maximum, in that unit.
    bad_bands : list of int
        The features that are marked bad or hold opacity. Fits with a dictionary leave them out.
    no_data : float or None
        The stored value that marks a missing entry.
    transform : tuple of 6 floats, or None
        From pixel corners to map coordinates, in GDAL's order.
    crs : str or None
        The coordinate system, as ``EPSG:CODE`` or well-known text.
    notes : list of str
        What was taken for header, labels and axis, and what was decoded.
    """

    _shown = "values variable image axis axis_unit feature_names sample_names bad_bands crs notes"

    values: Any
    variable: str | None = None
    image: Image | None = None
    feature_names: list[str] | None = None
    sample_names: list[str] | None = None
    axis: NDArray[np.float64] | None = None
    axis_unit: str | None = None
    band_widths: NDArray[np.float64] | None = None
    bad_bands: list[int] = field(default_factory=list)
    no_data: float | None = None
    transform: tuple[float, float, float, float, float, float] | None = None
    crs: str | None = None
    notes: list[str] = field(default_factory=list)
