"""Fits with a known dictionary, chunk by chunk."""

from __future__ import annotations

from collections.abc import Iterator
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from .._conefit import answer_costs
from .._errand import Errand, is_dask
from . import run
from .grid import Grid, Place
from .lazy import LazyFit


def nnls(grid: Grid, keywords: dict[str, Any], name: str = "nnls") -> LazyFit:
    keywords, beside = split(grid, keywords)
    model = run(name, grid.stand_in(), keywords | {"time_limit": None})
    return LazyFit(
        grid, grid.map(partial(_solve, name, keywords, None), grid.array, *beside), model
    )


def sparse_nnls(grid: Grid, keywords: dict[str, Any]) -> LazyFit:
    if not {"nonzeros", "mean_k"} & set(keywords):
        return nnls(grid, keywords, "sparse_nnls")
    keywords, beside = split(grid, keywords)
    solve, states = partial(_solve, "sparse_nnls", keywords), None
    # Only the fronts are kept: the data is read again to prove them, and for the coefficients.
    arrays = [grid.array, *beside]

    def ask(kind: str, question: bytes) -> bytes:
        nonlocal states
        if kind == "costs":
            return grid.ask(kind, question, _answer, states)
        states = grid.map(partial(solve, question), *arrays, states).persist()
        return b""

    last = run("sparse_nnls", Errand(grid.stand_in(), ask, grid.columns), keywords)
    model = run(
        "sparse_nnls",
        grid.stand_in(),
        keywords | {"nonzeros": 1, "mean_k": None, "time_limit": None},
    )
    return LazyFit(grid, grid.map(partial(solve, last), *arrays, states), model)


def split(grid: Grid, keywords: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
    """The keywords for a chunk; and any weights and warm start, cut like the data."""
    if "progress" in keywords:
        raise ValueError("a lazy fit takes no progress function; use Dask's dashboard")
    keywords = {"threads": 1} | keywords
    beside = [per_sample(grid, name, keywords) for name in ("weights", "warm_start")]
    return {name: _kept(it) for name, it in keywords.items()}, beside


def _kept(value: Any) -> Any:
    """An argument for later tasks, which nothing that the caller does meanwhile reaches."""
    if is_dask(value):
        return value.compute()
    return list(value) if isinstance(value, Iterator) else deepcopy(value)


def per_sample(grid: Grid, name: str, keywords: dict[str, Any]) -> Any:
    """Takes an argument out of the `keywords` if it has values for each sample."""
    shape = getattr(keywords.get(name), "shape", None) or np.shape(keywords.get(name, 0))
    is_shared = len(shape) < 2 or (shape[1:] == (1,) and name == "weights")
    return None if is_shared else grid.beside(name, keywords.pop(name))


def _solve(
    name: str,
    keywords: dict[str, Any],
    question: bytes | None,
    place: Place,
    block: Any,
    weights: Any,
    start: Any,
    state: Any = None,
) -> Any:
    own = {
        key: place.columns(it)
        for key, it in [("weights", weights), ("warm_start", start)]
        if it is not None
    }
    data = place.columns(block)
    if question is not None:
        data = Errand(data, question=question, state=state, first=place.first)
    return run(name, data, keywords | own)


def _answer(question: bytes, place: Place, state: bytes) -> bytes:
    return answer_costs(question, state, place.first)
