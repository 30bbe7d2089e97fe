"""Multilayer sparse factorization. NumPy and SciPy are imported at the first call."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from ._conefit import Factors, factor
from .constraints import Constraint, _check_whole

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from ._operator import Operator
    from ._run import Progress

Side = Literal["left", "right"]
Fit = Literal["gradient", "exact", "none"]


def palm(
    M: ArrayLike,
    constraints: Sequence[Constraint],
    *,
    sweeps: int | None = None,
    order: Side | None = None,
    inner: Sequence[int] | None = None,
    init: Operator | Sequence[Any] | None = None,
    target_error: float | None = None,
    **run: Any,
) -> Operator:
    """Approximate `M` by a product of constrained factors, with palm4msa.

    Parameters
    ----------
    M : array_like, shape (m, n)
        Real or complex.
    constraints : sequence of Constraint
        One for each factor, from left to right. See `conefit.constraints`.
    sweeps : int, optional
        The most sweeps, 500 by default. The result is the best that one of them reached.
    order : {"left", "right"}, optional
        Where each sweep begins: "left" by default, and "right" for a wide matrix.
    inner : sequence of int, optional
        The sides that neighbouring factors share; ``min(m, n)`` by default.
    init : Operator or sequence of matrices, optional
        The start. By default the first factor to be updated is zero, and the others identities;
        if that leaves an inner index unused, a second run starts from perturbed ones.
    target_error : float, optional
        Also stop at this relative error.
    threads, time_limit, progress
        As in `nnls`.

    Examples
    --------
    >>> F = conefit.palm(conefit.hadamard(16).toarray(), [conefit.constraints.regular(2)] * 4)
    >>> F.nnz, F.relative_error < 1e-12
    (128, True)
    """
    keywords = _Keywords("palm", constraints, sweeps, order, inner, init, target_error)
    return keywords.solve(M, **run)


def bhtp(
    M: ArrayLike,
    constraints: Sequence[Constraint],
    *,
    sweeps: int | None = None,
    fit: Fit | None = None,
    interval: int | None = None,
    order: Side | None = None,
    inner: Sequence[int] | None = None,
    init: Operator | Sequence[Any] | None = None,
    target_error: float | None = None,
    **run: Any,
) -> Operator:
    """As `palm`, but find each factor anew from time to time, by hard thresholding pursuit.

    Parameters
    ----------
    fit : {"gradient", "exact", "none"}, optional
        How the values on a support are fitted: by ten gradient steps, by least squares (for two
        factors), or not at all, which is pyfaust's multi-factor form MHTP.
    interval : int, optional
        The sweeps between restarts. By default there are four runs of equal length.
    """
    keywords = _Keywords("bhtp", constraints, sweeps, order, inner, init, target_error)
    keywords.fit, keywords.interval = fit, interval
    return keywords.solve(M, **run)


def hierarchical(
    M: ArrayLike,
    constraints: Sequence[Constraint] | Literal["square", "tall"] | None = None,
    *,
    residuals: Sequence[Constraint] | None = None,
    side: Side | None = None,
    factors: int | None = None,
    k: int | None = None,
    s: int | None = None,
    sweeps: int | None = None,
    fit: Fit | None = None,
    order: Side | None = None,
    inner: Sequence[int] | None = None,
    target_error: float | None = None,
    **run: Any,
) -> Operator:
    """As `palm`, but take one factor off at a time, and then fit all so far together.

    Parameters
    ----------
    constraints : sequence of Constraint, "square" or "tall", optional
        "square" is for fast transforms, and the default if the side is a power of two. "tall" is
        for other matrices, wide ones too.
    residuals : sequence of Constraint, optional
        For what is left after each level but the last. By default they follow from `constraints`.
    side : {"left", "right"}, optional
        Where factors are taken off.
    factors, k, s : int, optional
        For "tall": the number of factors (5), the nonzeros in each short line of the large one
        (10), and those per line of the middle ones (8).
    sweeps : int, optional
        For each step, 30 by default.
    fit : str, optional
        Run each step as `bhtp` does.

    Examples
    --------
    >>> conefit.hierarchical(conefit.hadamard(32).toarray()).nnz
    320
    """
    preset, listed = (constraints, None) if isinstance(constraints, str) else (None, constraints)
    keywords = _Keywords("hierarchical", listed, sweeps, order, inner, None, target_error)
    keywords.preset, keywords.residuals, keywords.side = preset, residuals, side
    keywords.sizes, keywords.fit = (factors, k, s), fit
    return keywords.solve(M, **run)


def butterfly(
    M: ArrayLike,
    permutation: Literal["auto", "none", "bit-reversal"] | tuple[Any, Any] = "auto",
    **run: Any,
) -> Operator:
    """Approximate `M`, of side ``2**J``, by ``J`` factors with two nonzeros in each line.

    Parameters
    ----------
    permutation : {"auto", "none", "bit-reversal"} or (rows, columns), optional
        The order in which `M` is a butterfly: as it is, like Hadamard's matrix; with its columns
        bit-reversed, like the DFT; or ``M[rows][:, columns]``. "auto" takes the best of the first
        two and of an order that it recovers from `M`.
    threads, time_limit, progress
        As in `nnls`.

    Examples
    --------
    >>> conefit.butterfly(np.fft.fft(np.eye(64))[::-1]).relative_error < 1e-12
    True
    """
    if isinstance(permutation, str):
        return _Keywords("butterfly", permutation=permutation).solve(M, **run)
    orders = [_listed(order, "each permutation") for order in _listed(permutation, "permutation")]
    if len(orders) != 2 or not all(hasattr(i, "__index__") and i >= 0 for it in orders for i in it):
        raise ValueError("permutation must be a name, or the indices (rows, columns)")
    return _Keywords("butterfly", orders=orders).solve(M, **run)


def compress(
    M: ArrayLike,
    gain: float,
    *,
    sweeps: int | None = None,
    fit: Fit | None = None,
    target_error: float | None = None,
    **run: Any,
) -> Operator:
    """Approximate `M` by a product with at most ``M.size / gain`` nonzeros.

    It chooses the constraints, and is no worse than the truncated SVD of equal storage. `sweeps`
    (200 by default), `target_error`, `threads`, `time_limit` and `progress` are as in `palm`, and
    `fit` as in `bhtp`.
    """
    keywords = _Keywords("palm", sweeps=sweeps, target_error=target_error, gain=gain, fit=fit)
    return keywords.solve(M, **run)


def hadamard(n: int) -> Operator:
    """Sylvester's Hadamard matrix, with entries ±1. `n` is a power of two."""
    from ._operator import Operator

    return Operator(Factors.transform(n, False))


def dft(n: int) -> Operator:
    """The discrete Fourier transform, as `numpy.fft.fft` computes it. `n` is a power of two."""
    from ._operator import Operator

    return Operator(Factors.transform(n, True))


def _listed(values: Any, name: str) -> list[Any]:
    if not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a sequence, not {type(values).__name__}")
    return list(values)


@dataclass
class _Keywords:
    """What the extension reads."""

    method: str
    constraints: Sequence[Constraint] | None = None
    sweeps: int | None = None
    order: str | None = None
    inner: Sequence[int] | None = None
    init: Any = None
    target_error: float | None = None
    fit: str | None = None
    interval: int | None = None
    preset: str | None = None
    residuals: Sequence[Constraint] | None = None
    side: str | None = None
    sizes: tuple[int | None, ...] = (None, None, None)
    gain: float | None = None
    permutation: str | None = None
    orders: list[list[int]] | None = None

    def solve(
        self,
        M: ArrayLike,
        threads: int | None = None,
        time_limit: float | None = None,
        progress: Callable[[Progress], object] | None = None,
        **unknown: Any,
    ) -> Operator:
        from ._arrays import doubles
        from ._operator import Operator

        if unknown:
            raise TypeError(f"this function takes no keyword {next(iter(unknown))!r}")
        if self.init is not None and self.inner is not None:
            raise ValueError("init sets the inner sides, so leave out inner")
        for name in ("constraints", "residuals", "inner"):
            if getattr(self, name) is not None:
                setattr(self, name, _listed(getattr(self, name), name))
        sizes = [("sweeps", self.sweeps), ("interval", self.interval)]
        sizes += zip(("factors", "k", "s"), self.sizes, strict=True)
        for name, value in sizes + [("each of inner", side) for side in self.inner or ()]:
            _check_whole(value, name)
        given = [*(self.constraints or ()), *(self.residuals or ())]
        if not all(isinstance(it, Constraint) for it in given):
            raise TypeError("constraints must come from conefit.constraints")
        start = self.init if isinstance(self.init, Operator | None) else Operator(self.init)
        is_complex = any(it._is_complex() for it in given) or bool(start and start._is_complex)
        matrix, self.init = doubles(M, "M", is_complex), start and start._core
        self.constraints, self.residuals = (
            None if listed is None else [it._like(matrix) for it in listed]
            for listed in (self.constraints, self.residuals)
        )
        self.threads, self.time_limit, self.progress = threads, time_limit, progress
        core, error, status, history = factor(matrix, self)
        product = Operator(core, threads)
        product.relative_error, product.status, product.history = error, status, history
        return product
