"""The results of functional NMF."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .._conefit import evaluate_curves, nnls
from .nmf import Factorization
from .readable import Readable

if TYPE_CHECKING:
    from collections.abc import Sequence

    import numpy as np
    from matplotlib.figure import Figure
    from numpy.typing import ArrayLike, NDArray

    from .dataset import Dataset


@dataclass(eq=False, slots=True)
class Curves:
    """Nonnegative polynomials or cubic splines.

    Attributes
    ----------
    coefficients : ndarray, shape (degree + 1, rank) or (len(knots) + 2, rank)
        A column for each function: as `numpy.polynomial.Chebyshev` takes it with this `domain`,
        or as `scipy.interpolate.BSpline` does with each end knot four times.
    domain : tuple of 2 floats
        The least and the greatest point that was fitted.
    knots : ndarray or None
        The knots of splines, with each end once.
    """

    coefficients: NDArray[np.float64]
    domain: tuple[float, float]
    knots: NDArray[np.float64] | None = None

    @property
    def degree(self) -> int:
        """The degree of the polynomials, or 3 for splines."""
        return len(self.coefficients) - 1 if self.knots is None else 3

    def evaluate(self, t: ArrayLike) -> NDArray[np.float64]:
        """The values, of shape ``t.shape + (rank,)``. A point outside `domain` is a ValueError."""
        import numpy as np

        points = np.asarray(t)
        values = evaluate_curves(self.coefficients, self.domain, self.knots, points.ravel())
        return values.reshape(*points.shape, values.shape[1])


@dataclass(eq=False, slots=True, repr=False)
class FunctionalFactorization(Factorization):
    """A `Factorization` whose components are functions. Each sums to 1 over the fitted rows.

    Attributes
    ----------
    t : ndarray or None
        The points of the rows of `W`. If there are none, `W` holds Chebyshev coefficients, and
        each component has the integral 1.
    curves : Curves
        The components, with their coefficients in the basis.
    floor : float
        The relative error that the basis leaves by itself.
    basis_curve : dict of int to float
        If the degree or the number of knots was chosen, the relative error on new data that
        generalized cross-validation expects of each that was tried.
    """

    _shown = "status method relative_error floor W H explained"

    t: NDArray[np.float64] | None
    curves: Curves
    floor: float
    basis_curve: dict[int, float]

    def evaluate(self, t: ArrayLike) -> NDArray[np.float64]:
        """The components at any points within ``curves.domain``, with a row for each point."""
        return self.curves.evaluate(t)

    def plot(self, data: Dataset | None = None, names: Sequence[str] | None = None) -> Figure:
        """As `Factorization.plot`, with the components at their points and any choice of basis."""
        from dataclasses import replace

        import numpy as np

        from .. import _plot

        knots = self.curves.knots
        size = ("degree", self.curves.degree) if knots is None else ("knots", len(knots))
        tried = _plot.curve((size[0], "expected error"), self.basis_curve, size[1])
        t = np.linspace(*self.curves.domain, 1000)
        return replace(self, W=self.evaluate(t))._draw(data, names, t, tried)

    def transform(
        self, Y: Any, t: ArrayLike | None = None, **options: Any
    ) -> NDArray[np.floating[Any]]:
        """The exact coefficients of new signals, sampled at `t` or else like the fitted ones.

        Rows that `W` has NaN for are left out. `options` are those of `nnls`, such as `weights`.
        """
        import numpy as np

        if t is not None:
            return nnls(self.evaluate(t), Y, **options).x
        if self.t is None:
            raise ValueError("the fit has no sample points; sample the new signals, and give t")
        known = ~np.isnan(self.W[:, 0])
        if not known.all():
            options["weights"] = (np.transpose(options.get("weights", 1.0)) * known).T
        return nnls(np.nan_to_num(self.W), Y, **options).x


@dataclass(eq=False, slots=True, repr=False)
class Projected(Readable):
    """A projection with its certificate. For several columns, the numbers are arrays.

    Attributes
    ----------
    coefficients : ndarray
        Those of the nonnegative function.
    distance : float or ndarray
        Its distance from the given one, ``g``.
    lower_bound : float or ndarray
        No nonnegative function is nearer to ``g``. It is 0 where the method proves nothing.
    status : str
        "optimal" if ``distance**2 - lower_bound**2 <= 1e-8 * |g|**2`` by the exact method, and
        "heuristic" for the others.
    """

    _shown = "status coefficients distance lower_bound"

    coefficients: NDArray[np.float64]
    distance: Any
    lower_bound: Any
    status: str


@dataclass(slots=True)
class Recovery:
    """How well factors recover the true ones. Ratios are mean decibels, up to 200.

    Attributes
    ----------
    residual : float or None
        The relative error of ``W H`` against the product of the true factors.
    sir_w, sir_h : float
        The signal-to-interference ratios after the best nonnegative mix of the components.
        `sir_h` is None without `H`, or if that mix cannot be inverted.
    strict_sir_w, strict_sir_h : float
        Likewise, after only the best order and scale.
    """

    residual: float | None
    sir_w: float
    sir_h: float | None
    strict_sir_w: float
    strict_sir_h: float | None
