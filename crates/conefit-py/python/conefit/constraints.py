"""The sets that the factors of `palm`, `bhtp` and `hierarchical` lie in.

Every function takes the options ``nonnegative=True``, for real entries that are not negative, and
``normalized=True``, for a Frobenius norm of 1. Entries are chosen by modulus, and among equal ones
by the lowest index.

>>> conefit.constraints.regular(1).project([[3, 2.9], [2.9, 0.1]])
array([[0. , 2.9],
       [2.9, 0. ]])
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

from ._conefit import project_matrix

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, eq=False, slots=True)
class Constraint:
    """A set of matrices, as the functions of this module make it."""

    name: str
    k: int | None = None
    data: Any = field(default=None, repr=False)
    nonnegative: bool = False
    normalized: bool = False

    def __post_init__(self) -> None:
        _check_whole(self.k, "k")

    def project(self, U: ArrayLike) -> NDArray[Any]:
        """The nearest member, as a dense array of float64 or complex128."""
        from ._arrays import doubles

        matrix = doubles(U, "U", self._is_complex())
        return project_matrix(matrix, self._like(matrix))

    def _is_complex(self) -> bool:
        return self.name == "constant" and self.data.dtype.kind == "c"

    def _like(self, matrix: NDArray[Any]) -> Constraint:
        is_constant = self.name == "constant"
        return replace(self, data=self.data.astype(matrix.dtype)) if is_constant else self


def _check_whole(value: Any, name: str) -> None:
    if value is not None and not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")


def free(**options: Any) -> Constraint:
    """Any matrix."""
    return Constraint("free", **options)


def total(k: int, **options: Any) -> Constraint:
    """At most `k` nonzeros."""
    return Constraint("total", k, **options)


def rows(k: int, **options: Any) -> Constraint:
    """At most `k` nonzeros in each row."""
    return Constraint("rows", k, **options)


def columns(k: int, **options: Any) -> Constraint:
    """At most `k` nonzeros in each column."""
    return Constraint("columns", k, **options)


def union(k: int, **options: Any) -> Constraint:
    """The entries that `rows` or `columns` would keep. A line may get more than `k`."""
    return Constraint("union", k, **options)


def regular(k: int, exactly: bool = False, **options: Any) -> Constraint:
    """At most `k` nonzeros in each row and in each column, by the Generalized Hungarian Method.

    With `exactly`, each line of the shorter side gets exactly `k` places.
    """
    return Constraint("exactly-regular" if exactly else "regular", k, **options)


def support(mask: ArrayLike, **options: Any) -> Constraint:
    """Nonzeros only where `mask` has them."""
    from ._arrays import doubles

    return Constraint("support", data=doubles(mask, "mask") != 0, **options)


def blocks(shapes: int | Sequence[tuple[int, int]], **options: Any) -> Constraint:
    """Blocks along the diagonal: of these shapes, or this many of even size."""
    if isinstance(shapes, Iterable):
        return Constraint("blocks", data=[tuple(shape) for shape in shapes], **options)
    return Constraint("blocks", shapes, **options)


def constant(matrix: ArrayLike) -> Constraint:
    """This matrix alone."""
    from ._arrays import doubles

    return Constraint("constant", data=doubles(matrix, "matrix").copy())


def unit_rows(**options: Any) -> Constraint:
    """Rows of norm 1. Those that are zero stay so."""
    return Constraint("unit-rows", **options)


def unit_columns(**options: Any) -> Constraint:
    """Columns of norm 1. Those that are zero stay so."""
    return Constraint("unit-columns", **options)


def toeplitz(**options: Any) -> Constraint:
    """Constant along each diagonal."""
    return Constraint("toeplitz", **options)


def hankel(**options: Any) -> Constraint:
    """Constant along each antidiagonal."""
    return Constraint("hankel", **options)


def circulant(**options: Any) -> Constraint:
    """Square, and constant along each diagonal that wraps around."""
    return Constraint("circulant", **options)
