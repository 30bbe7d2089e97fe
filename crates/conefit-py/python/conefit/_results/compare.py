"""The result of a comparison with a reference."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@dataclass(eq=False, slots=True)
class Matching:
    """The one-to-one matching with the least mean angle.

    Attributes
    ----------
    component, reference : ndarray of int
        The columns in each pair, by ascending component.
    angle : ndarray
        The angle of each pair.
    mean : float
        The mean of the angles.
    """

    component: NDArray[np.intp]
    reference: NDArray[np.intp]
    angle: NDArray[np.float64]
    mean: float


@dataclass(eq=False, slots=True)
class Comparison:
    """How near components are to a reference. Each measure has its own best matching.

    Attributes
    ----------
    sad_degrees : Matching
        The spectral angle distance, from 0 to 180.
    mrsa : Matching or None
        The mean-removed spectral angle, from 0 to 100. It is None if a column is constant.
    """

    sad_degrees: Matching
    mrsa: Matching | None
