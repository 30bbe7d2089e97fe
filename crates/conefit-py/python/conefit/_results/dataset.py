"""The contents of a file."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Image(NamedTuple):
    """The picture that samples form, and whether they fill it by rows ("C") or columns ("F")."""

    height: int
    width: int
    order: Literal["C", "F"]


@dataclass(eq=False, slots=True)
class Dataset:
    """An array with what its file says about it. Solvers take its NaNs for missing entries.

    Attributes
    ----------
    values : ndarray or scipy.sparse.csc_array
        The array, in the shape and the type that the file has.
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
    """

    values: Any
    variable: str | None
    image: Image | None
    feature_names: list[str] | None
    sample_names: list[str] | None
    axis: NDArray[np.float64] | None
    axis_unit: str | None
