"""NMF on chunks."""

from __future__ import annotations

import time
import warnings
from functools import partial
from typing import Any

import numpy as np

from .._errand import Errand
from .._results.nmf import Factorization
from .._run import ConvergenceWarning
from . import fits, run
from .grid import Cache, Grid, Place
from .lazy import LazyFit

# The start is fitted to a sample of about this many values, and of at least this many columns.
SAMPLE = (1 << 23, 2048)
# The bytes that a worker holds per entry: two copies in double precision.
CACHED = 16
LEADER = ("init", "starts", "progress", "time_limit")


def nmf(grid: Grid, keywords: dict[str, Any]) -> Factorization:
    began, init, rehearsal = time.perf_counter(), keywords.get("init", "auto"), None
    is_given = not isinstance(init, str)
    if is_given and (not isinstance(init, tuple | list) or len(init) != 2):
        raise ValueError("init must be a name, or a pair (W, H)")
    if is_given and keywords.get("starts", 1) != 1:
        raise ValueError("on a Dask array, a given init is the only start; leave out starts")
    start = grid.beside("H", init[1]) if is_given else None
    caches, data, weights, start = grid.keep(
        CACHED, grid.array, fits.per_sample(grid, "weights", keywords), start
    )
    if is_given:
        init = (np.asarray(init[0]), np.ones((start.shape[grid.axis], 1)))
    else:
        rehearsal = _rehearse(grid, data, weights, keywords)
        init = (np.nan_to_num(rehearsal.W), np.nan_to_num(rehearsal.H))
    if keywords["rank"] not in ("auto", init[0].shape[-1]):
        raise ValueError(
            f"the starting W has the shape {init[0].shape}, but the rank is {keywords['rank']}"
        )
    own = {"threads": 1} | {name: it for name, it in keywords.items() if name not in LEADER}

    # Only the survey and the first step, or else the end, need the starting H.
    starts = [start, start]
    del start

    def ask(kind: str, question: bytes) -> bytes:
        start = starts.pop() if starts else None
        return grid.ask(kind, question, partial(_answer, own), data, weights, start, caches)

    leader = keywords | {"init": init}
    if "time_limit" in keywords:
        leader["time_limit"] = max(0, keywords["time_limit"] - (time.perf_counter() - began))
    errand = Errand(grid.stand_in(), ask, grid.columns)
    W, shares, order, history, last = run("nmf", errand, leader)
    model = run("nnls", grid.stand_in(), {"A": np.eye(grid.bands, len(order), dtype=np.float32)})
    W = W.astype(model.x.dtype)
    finish = partial(_answer, own, last, is_last=True)
    fit = LazyFit(
        grid, grid.map(finish, data, weights, starts.pop() if starts else None, caches), model
    )
    fit = fit if caches is None else fit.persist()
    whole = 1 if fit.divergence is not None else max(0, 1 - fit.relative_error**2)
    found = Factorization(W, fit, fit.divergence, whole * shares, None, history, 1, None)
    if rehearsal is not None:
        found.starts, found.rank_curve = rehearsal.starts, rehearsal.rank_curve
        found.stability = None if rehearsal.stability is None else rehearsal.stability[order]
    return found


def _rehearse(grid: Grid, data: Any, weights: Any, keywords: dict[str, Any]) -> Any:
    """The factorization of a sample, in which the penalties on W count for its share."""
    count = 8 * SAMPLE[1] if grid.is_sparse else max(SAMPLE[0] // grid.bands, SAMPLE[1])
    drawn, sample, weights = grid.sample(count, keywords.get("seed", 0), data, weights)
    own = {"max_iter": None} | ({} if weights is None else {"weights": weights})
    for name in {"l1", "l2"}:
        if (penalty := keywords.get(f"{name}_w", keywords.get(name))) is not None:
            own[f"{name}_w"] = penalty * sample.shape[1] / grid.columns
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return grid.on_sample(drawn, partial(run, "nmf", sample, keywords | own))


def _answer(
    keywords: dict[str, Any],
    question: bytes,
    place: Place,
    block: Any,
    weights: Any,
    start: Any,
    cache: Cache | None,
    is_last: bool = False,
) -> Any:
    errand = Errand(place.columns(block), question=question, state=cache and cache.memory)
    errand.start, errand.is_last = None if start is None else place.columns(start), is_last
    return run(
        "nmf",
        errand,
        keywords if weights is None else keywords | {"weights": place.columns(weights)},
    )
