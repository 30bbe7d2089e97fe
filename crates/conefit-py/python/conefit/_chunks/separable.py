"""Extraction and unmixing on chunks."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

from .._errand import Errand
from .._results.dataset import Dataset
from .._results.separable import Extraction, Unmixing
from . import fits, run
from .grid import Cache, Grid, Place

# The samples that a rank is estimated from, and the most values in them.
SAMPLE = (16_384, 1 << 23)
SEARCH = {"rank", "method", "p", "aggregate", "tolerance"}
SEARCH |= {"fixed", "library", "match", "seed", "progress"}
SHARED = {"missing", "threads", "time_limit"}


def extract(grid: Grid, keywords: dict[str, Any]) -> Extraction:
    caches, data = grid.keep(1, grid.array)
    grid.array = data
    omits = keywords.get("missing") == "omit" or np.ma.isMA(data._meta)
    rows, has_holes = _common_rows(grid, data) if omits else (None, False)
    drawn, sample = None, grid.stand_in()
    if has_holes or keywords.get("rank") in (None, "auto"):
        count = max(2048, min(SAMPLE[0], SAMPLE[1] // grid.bands))
        drawn, sample = grid.sample(count, keywords.get("seed", 0), data)
        if has_holes and _are_mostly_incomplete(sample[rows]):
            return _from_sample(grid, drawn, sample, keywords)
    keywords = keywords | {"missing": None}
    if rows is not None and not rows.all():
        for name in {"fixed", "library"} & set(keywords):
            keywords[name] = _on_rows(name, keywords[name], rows)
    own = {"threads": 1} | keywords | {"library": None, "progress": None, "time_limit": None}

    def ask(kind: str, question: bytes) -> bytes:
        return grid.ask(kind, question, partial(_answer, own, rows), data, caches)

    errand = Errand(_searched(sample, rows), ask, grid.columns)
    found: Extraction = grid.on_sample(drawn, partial(run, "extract", errand, keywords))
    if rows is not None:
        found.W, known = np.full((grid.bands, found.W.shape[1]), np.nan, found.W.dtype), found.W
        found.W[rows] = known
    return found


def unmix(grid: Grid, keywords: dict[str, Any]) -> Unmixing:
    search = {name: it for name, it in keywords.items() if name in SEARCH | SHARED}
    solve = {name: it for name, it in keywords.items() if name not in SEARCH}
    if keywords.get("method") in ("brassens", "kssnpa"):
        search["k"] = keywords.get("k")
    solver = fits.sparse_nnls if {"k", "nonzeros", "mean_k", "groups"} & set(solve) else fits.nnls
    if solver is fits.nnls and {"always", "node_limit"} & set(solve):
        raise ValueError("always and node_limit need k, nonzeros, mean_k or groups")
    found = extract(grid, search)
    if found.shortfall is not None:
        count, reason = found.W.shape[1], found.shortfall
        raise ValueError(f"only {count} components were found ({reason}); lower the rank")
    known = ~np.isnan(found.W[:, 0])
    solve |= {"A": np.nan_to_num(found.W), "time_limit": None}
    abundances = solver(grid, solve if known.all() else solve | {"weights": known})
    return Unmixing(
        found.W,
        found.indices,
        found.groups,
        found.status,
        found.method,
        abundances,
        found.choice,
        found.estimate,
        found.nearest,
    )


def _answer(
    keywords: dict[str, Any],
    rows: Any,
    question: bytes,
    place: Place,
    block: Any,
    cache: Cache | None,
) -> Any:
    values = _searched(place.columns(block), rows)
    return run(
        "extract",
        Errand(values, question=question, state=cache and cache.memory, places=place.indices()),
        keywords,
    )


def _are_mostly_incomplete(values: Any) -> bool:
    lacking = np.ravel(_gaps(values).sum(axis=0))
    return bool(2 * (lacking == 0).sum() < (lacking < values.shape[0]).sum())


def _from_sample(grid: Grid, drawn: Any, sample: Any, keywords: dict[str, Any]) -> Extraction:
    """Gaps can be filled in only where the samples are together."""
    found: Extraction = grid.on_sample(drawn, partial(run, "extract", sample, keywords))
    found.indices = np.where(found.indices < 0, -1, drawn[found.indices])
    found.groups = [drawn[group] for group in found.groups]
    if found.choice is not None:
        found.choice.outliers = drawn[found.choice.outliers]
    return found


def _common_rows(grid: Grid, data: Any) -> tuple[Any, bool]:
    """The bands that half of the samples with any data have, and whether one of them has gaps."""
    lacking: Any
    lacking, samples = map(sum, zip(*grid.gather(_count_gaps, data), strict=True))
    rows: Any = 2 * lacking <= samples
    if not samples or not rows.any():
        raise ValueError("X has no band that at least half of the samples have")
    return rows, bool(lacking[rows].any())


def _count_gaps(place: Place, block: Any) -> tuple[Any, int]:
    gaps = _gaps(place.columns(block))
    is_empty = np.ravel(gaps.sum(axis=0)) == gaps.shape[0]
    return np.ravel(gaps.sum(axis=1)) - is_empty.sum(), int((~is_empty).sum())


def _gaps(values: Any) -> Any:
    if scipy.sparse.issparse(values):
        gaps = scipy.sparse.csc_array(values, copy=True)
        gaps.data = np.isnan(gaps.data)
        return gaps
    return np.isnan(np.ma.getdata(values)) | np.ma.getmask(values)


def _searched(values: Any, rows: Any) -> Any:
    """These `rows`, with zeros for the samples that lack any: a zero sample is never picked."""
    if rows is None:
        return values
    is_sparse = scipy.sparse.issparse(values)
    values = scipy.sparse.csc_array(values, copy=True) if is_sparse else values
    values = values if rows.all() else values[rows]
    is_lacking = np.ravel(_gaps(values).sum(axis=0)) > 0
    if is_sparse:
        values.data[np.repeat(is_lacking, np.diff(values.indptr))] = 0
        return values
    return (
        np.where(is_lacking, 0, np.ma.getdata(values))
        if is_lacking.any()
        else np.ma.getdata(values)
    )


def _on_rows(name: str, known: Any, rows: Any) -> Any:
    values = np.asarray(getattr(known, "values", known))
    if len(values) != len(rows):
        raise ValueError(f"{name} has {len(values)} rows, but X has {len(rows)} bands")
    return (
        replace(
            known,
            values=values[rows],
            axis=None,
            band_widths=None,
            feature_names=None,
            bad_bands=np.flatnonzero(np.isin(np.flatnonzero(rows), known.bad_bands)).tolist(),
        )
        if isinstance(known, Dataset)
        else values[rows]
    )
