"""Generated data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from .readable import Readable

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@dataclass(eq=False, slots=True, repr=False)
class Scene(Readable):
    """An image with its truth: `X` is the product of `W` and `H`, plus noise.

    Attributes
    ----------
    cube : ndarray, shape (height, width, bands)
        The image.
    W : ndarray, shape (bands, materials)
        The pure spectra, as reflectances between 0 and 1.
    H : ndarray, shape (materials, height * width)
        The abundances, row of pixels after row. Each column sums to 1.
    wavelengths : ndarray, shape (bands,)
        The centre of each band, in nanometres.
    """

    _shown = "cube W H wavelengths"

    cube: NDArray[np.float64]
    W: NDArray[np.float64]
    H: NDArray[np.float64]
    wavelengths: NDArray[np.float64]

    @property
    def X(self) -> NDArray[np.float64]:
        """A view of the image with one pixel per column, in the order of `H`."""
        return self.cube.reshape(-1, self.cube.shape[2]).T


@dataclass(eq=False, slots=True, repr=False)
class Mixture(Readable):
    """Generated samples with their truth: `X` is the product of `W` and `H`, plus noise.

    Attributes
    ----------
    X : ndarray, shape (m, n)
        One sample per column. The first ones are the components, plus noise.
    W : ndarray, shape (m, r)
        One component per column.
    H : ndarray, shape (r, n)
        The abundances. Each column sums to 1.
    """

    _shown = "X W H"

    X: NDArray[np.float64]
    W: NDArray[np.float64]
    H: NDArray[np.float64]
