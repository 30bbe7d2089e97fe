"""A dictionary and data on the same rows, where either comes from `conefit.read`."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from ._conefit import align
from ._coordinates import as_atoms
from ._results.dataset import Dataset


class Record(NamedTuple):
    """Which of a dictionary's `total` atoms take part, and what was done."""

    atoms: list[int]
    total: int
    notes: list[str]


def matched(A: Any, b: Any, weights: Any, rule: str | None) -> tuple[Any, Any, Any, Record | None]:
    """The three arguments of a fit, with the rows that the dictionary and the data share."""
    if not (isinstance(A, Dataset) or isinstance(b, Dataset)):
        return A if rule == "position" else _in_order(A, b), b, weights, None
    A = as_atoms(A)
    atoms, data = _described(A), _described(b)
    shape = np.shape(data.values)
    if not 1 <= len(shape) <= 3:
        return A, b, weights, None
    count = shape[_side(data.values)]
    values, kept, rows, has_gaps, notes = align(atoms, data, count, rule, atoms is not A)
    total = np.shape(atoms.values)[1]
    if has_gaps or len(kept) < total:
        warnings.warn(f"A is used in part: {'; '.join(notes)}; see Fit.atoms", stacklevel=2)
    if rows != list(range(count)):
        taken = _take(data.values, rows, count, "b")
        b = Dataset(taken) if data is b else taken
        if weights is not None:
            weights = _take(_described(weights).values, rows, count, "weights")
    return values, b, weights, Record(kept, total, notes)


def _in_order(A: Any, b: Any) -> Any:
    """A pandas dictionary whose row labels are those of the data, in the data's order."""
    if not (hasattr(A, "iloc") and hasattr(b, "iloc")) or A.index.equals(b.index):
        return A
    is_shuffled = A.index.is_unique and len(A) == len(b) and set(A.index) == set(b.index)
    return A.loc[b.index] if is_shuffled else A


def _described(value: Any) -> Dataset:
    return value if isinstance(value, Dataset) else Dataset(value)


def _side(values: Any) -> int:
    return 2 if np.ndim(values) == 3 else 0


def _take(values: Any, rows: list[int], count: int, name: str) -> Any:
    if np.ndim(values) == 0 or np.shape(values)[_side(values)] != count:
        raise ValueError(f"{name} must have a value for each of the data's {count} features")
    if hasattr(values, "tocsr"):
        return values.tocsr()[rows]
    return np.asanyarray(values).take(rows, axis=_side(values))
