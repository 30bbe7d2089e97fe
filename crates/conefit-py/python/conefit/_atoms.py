"""The keywords `groups` and `always` as numbers."""

import operator
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from typing import Any

import numpy as np

from ._results.dataset import Dataset


def numbered(
    groups: Any, always: Any, A: Any, total: int, kept: Sequence[int] | None
) -> tuple[list[int] | None, list[int]]:
    """A number for each atom's group, and the atoms that are always allowed.

    The keywords speak of all `total` atoms of `A`, and the result of those that are `kept`.
    """
    atoms = range(total) if kept is None else kept
    if groups is not None:
        numbers = _group_numbers(groups, total)
        groups = [numbers[atom] for atom in atoms]
    if always is None:
        return groups, []
    is_one = isinstance(always, str | bytes) or not np.iterable(always)
    names = A.sample_names if isinstance(A, Dataset) else None
    places = []
    for item in [always] if is_one else always:
        atom = _named(str(item), names) if isinstance(item, str) else _position(item, total)
        if atom not in atoms:
            raise ValueError(f"always has atom {item}, which is left out of A for its gaps")
        places.append(atoms.index(atom))
    return groups, places


def _group_numbers(groups: Any, total: int) -> list[int]:
    # These can be iterated, but not for a label per atom.
    if isinstance(groups, str | bytes | Mapping | Set) or not isinstance(groups, Iterable):
        raise TypeError(f"groups must be a sequence of labels, not {type(groups).__name__}")
    seen: dict[Hashable, int] = {}
    numbers = []
    for atom, label in enumerate(groups):
        try:
            numbers.append(seen.setdefault(label, len(seen)))
            if label != label:
                raise ValueError(f"groups[{atom}] is {label}, but every atom needs a label")
        except TypeError as error:
            raise TypeError(f"groups[{atom}] cannot be a label: {error}") from None
    if len(numbers) != total:
        raise ValueError(f"groups has {len(numbers)} labels, but there are {total} atoms")
    return numbers


def _named(name: str, names: list[str] | None) -> int:
    if names is None:
        raise ValueError(f"always has {name!r}, but the atoms have no names; give positions")
    count = names.count(name)
    if count != 1:
        raise ValueError(f"always has {name!r}, but {count or 'no'} atoms have that name")
    return names.index(name)


def _position(item: Any, total: int) -> int:
    # A mask would pass for the positions 0 and 1.
    if isinstance(item, bool | np.bool_) or not hasattr(item, "__index__"):
        raise TypeError(f"always must have positions or names, not {type(item).__name__}")
    atom = operator.index(item)
    if not 0 <= atom < total:
        raise ValueError(f"always has {atom}, but the atoms are 0 to {total - 1}")
    return atom
