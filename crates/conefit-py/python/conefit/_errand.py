"""How the extension tells Dask and xarray data from other arrays, without importing either."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(slots=True)
class Errand:
    """A part in a distributed run, which a solver takes in place of its data. See chunks.rs."""

    values: Any
    ask: Callable[[str, bytes], bytes] | None = None
    columns: int = 0
    question: bytes | None = None
    state: Any = None
    first: int = 0
    places: Any = None
    start: Any = None
    is_last: bool = False


def kind(data: Any) -> str:
    if isinstance(data, Errand):
        return "errand"
    return "foreign" if is_dask(data) or is_labelled(data) else "local"


def is_dask(data: Any) -> bool:
    return isinstance(data, getattr(sys.modules.get("dask.array"), "Array", ()))


def is_labelled(data: Any) -> bool:
    return isinstance(data, getattr(sys.modules.get("xarray"), "DataArray", ()))
