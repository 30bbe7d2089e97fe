"""A Dask array as blocks of whole samples, and the tasks on them."""

from __future__ import annotations

import re
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import isnan, prod
from typing import Any

import dask.array as da
import numpy as np
import scipy.sparse
from dask.base import get_scheduler, persist
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef
from distributed import Client
from distributed.system import MEMORY_LIMIT

from .._conefit import Memory, merge_answers

# Answers are merged this many at a time, so that the client receives no more.
FAN_IN = 32
# Data stays in memory between passes if it takes at most this share of what the workers have.
KEPT_SHARE = 0.5


class Placed(ValueError):
    """An error whose indices are those of the whole array."""


@dataclass(frozen=True, slots=True)
class Place:
    """Where a block lies among all samples, which have this `shape`."""

    corner: tuple[int, ...]
    sides: tuple[int, ...]
    shape: tuple[int, ...]
    # The samples in the blocks before it.
    first: int

    def columns(self, block: Any) -> Any:
        """A block as a matrix with one sample per column, row by row in a picture."""
        if hasattr(block, "to_scipy_sparse"):
            block = block if len(self.sides) == 1 else block.reshape((-1, block.shape[-1])).T
            return scipy.sparse.csc_array(block.asformat("coo").tocsc())
        return block if len(self.sides) == 1 else block.reshape(-1, block.shape[-1]).T

    def block(self, columns: Any) -> Any:
        """The reverse, for a dense result."""
        return columns if len(self.sides) == 1 else columns.T.reshape(*self.sides, -1)

    def indices(self) -> Any:
        """The index of each of its samples among all, ascending."""
        ranges = (
            np.arange(at, at + side) for at, side in zip(self.corner, self.sides, strict=True)
        )
        return np.ravel_multi_index(np.ix_(*ranges), self.shape).ravel().view(np.uintp)

    def restate(self, error: ValueError, picked: Any = None) -> ValueError:
        """Turns a place in the block, or among its `picked` samples, into that in the array."""

        def subscript(match: re.Match[str]) -> str:
            own = np.unravel_index(
                int(match[3]) if picked is None else picked[int(match[3])], self.sides
            )
            sample = [str(at + start) for at, start in zip(own, self.corner, strict=True)]
            index = [match[2], *sample] if len(own) == 1 else [*sample, match[2]]
            return f"{match[1]}[{', '.join(index)}]"

        text, count = re.subn(r"^(\w)\[(\d+), (\d+)\]", subscript, str(error))
        if count or not re.search(r"column \d", text):
            return Placed(text)
        where = f"the chunk that starts at {self.corner}" if picked is None else "a random sample"
        return Placed(f"{text}; columns are those of {where}")


class Cache:
    """A block's `Memory`, whose size Dask counts. Moved or spilled, it is empty."""

    def __init__(self, size: int = 0) -> None:
        self.memory, self.size = Memory(), size

    def __sizeof__(self) -> int:
        return self.size

    def __reduce__(self) -> tuple[type[Cache], tuple[()]]:
        return Cache, ()


class Grid:
    """Bands are the first axis of a matrix, and otherwise the last."""

    def __init__(self, array: Any) -> None:
        if any(isnan(side) for side in array.shape):
            raise ValueError(
                "the Dask array has chunks of unknown size; call compute_chunk_sizes()"
            )
        if 0 in array.shape:
            raise ValueError(f"the Dask array is empty: its shape is {array.shape}")
        self.axis = 0 if array.ndim == 2 else array.ndim - 1
        self.is_sparse = not isinstance(array._meta, np.ndarray)
        chunks: list[Any] = [tuple(filter(None, sizes)) for sizes in array.chunks]
        if len(chunks[self.axis]) > 1 and not self.is_sparse:
            # With all bands, a chunk may be too large.
            chunks = ["auto"] * array.ndim
        chunks[self.axis] = -1
        self.array = array.rechunk(tuple(chunks))
        self.bands, self.shape = array.shape[self.axis], self.without_bands(array.shape)
        self.columns = prod(self.shape)
        self.answers: Any = None
        self.places = list(self._places())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"answers": None}

    def without_bands(self, sides: Sequence[Any]) -> tuple[Any, ...]:
        return (*sides[: self.axis], *sides[self.axis + 1 :])

    def with_rows(self, rows: int) -> tuple[Any, ...]:
        """The chunks of an array with so many values for each sample."""
        chunks = self.array.chunks
        return (*chunks[: self.axis], (rows,), *chunks[self.axis + 1 :])

    def beside(self, name: str, values: Any) -> Any:
        """An array with values for each sample, cut like the data."""
        if not isinstance(values, da.Array):
            values = da.from_array(
                values if hasattr(values, "shape") else np.asarray(values), -1, asarray=False
            )
        if self.without_bands(values.shape) != self.shape:
            raise ValueError(
                f"{name} has the shape {values.shape}, but the data {self.array.shape}"
            )
        return values.rechunk(self.with_rows(values.shape[self.axis]))

    def client(self) -> Any:
        """The distributed client that computes the array, if one does."""
        owner = getattr(get_scheduler(collections=[self.array]), "__self__", None)
        return owner if isinstance(owner, Client) else None

    def stand_in(self) -> Any:
        """A column like the data's, on which arguments are checked."""
        return np.ones((self.bands, 1), self.array.dtype)

    def map(
        self, function: Callable[..., Any], *arrays: Any, rows: int = 1, dtype: Any = object
    ) -> Any:
        """The lazy array of ``function(place, *blocks)``. By default its blocks are any objects."""
        name = f"{getattr(function, 'func', function).__name__.strip('_')}-{uuid.uuid4().hex}"
        layer = {task.key: task for task in self._layer(name, function, arrays)}
        graph = HighLevelGraph.from_collections(
            name, layer, [it for it in arrays if it is not None]
        )
        return da.Array(
            graph, name, self.with_rows(rows), meta=np.empty((0,) * self.array.ndim, dtype)
        )

    def keep(self, extra: int, *arrays: Any) -> tuple[Any, ...]:
        """Caches of `extra` bytes per entry, then the arrays: persisted, or else with no caches."""
        client = self.client()
        workers = {} if client is None else client.scheduler_info(-1)["workers"]
        room = sum(it["memory_limit"] or MEMORY_LIMIT for it in workers.values()) or MEMORY_LIMIT
        size = sum(it.nbytes for it in arrays if it is not None) + extra * self.array.size
        if size > KEPT_SHARE * room and not self.is_sparse:
            return None, *arrays

        def cache(place: Place, block: Any) -> Cache:
            return Cache(extra * int(getattr(block, "nnz", block.size)))

        if self.is_sparse and self.axis == 0:
            arrays = (
                self.map(_by_columns, arrays[0], rows=self.bands, dtype=self.array.dtype),
                *arrays[1:],
            )
        arrays = persist(*arrays)
        return self.map(cache, arrays[0]).persist(), *arrays

    def gather(
        self,
        function: Callable[..., Any],
        *arrays: Any,
        merge: Callable[[list[Any]], Any] | None = None,
    ) -> list[Any]:
        """Computes ``function(place, *blocks)`` for all blocks, and merges many in part."""
        name = f"answer-{uuid.uuid4().hex}"
        graph = dict(HighLevelGraph.merge(*(it.dask for it in arrays if it is not None)))
        tasks = self._layer(name, function, arrays)
        while True:
            graph.update((task.key, task) for task in tasks)
            if merge is None or len(tasks) <= FAN_IN:
                break
            groups = (tasks[at : at + FAN_IN] for at in range(0, len(tasks), FAN_IN))
            tasks = [
                Task((f"merge-{name}", len(graph), at), merge, List(*(it.ref() for it in group)))
                for at, group in enumerate(groups)
            ]
        keys, client = [task.key for task in tasks], self.client()
        if client is None:
            return list(get_scheduler(collections=[self.array])(graph, keys))
        # Messages to the scheduler go in batches. To release the last answers first would make this
        # question wait for the next batch.
        self.answers = client.get(graph, keys, sync=False)
        return list(client.gather(self.answers))

    def ask(
        self, kind: str, question: bytes, function: Callable[..., bytes], *arrays: Any
    ) -> bytes:
        """The merged answers of ``function(question, place, *blocks)``."""
        merge = partial(merge_answers, kind, question)
        return merge(self.gather(partial(function, question), *arrays, merge=merge))

    def sample(self, count: int, seed: int, *arrays: Any) -> list[Any]:
        """The indices of `count` samples, one from each equal stretch, and those of each array."""
        edges = np.linspace(0, self.columns, min(count, self.columns) + 1).astype(np.int64)
        drawn = np.random.default_rng(seed).integers(edges[:-1], edges[1:]).astype(np.uintp)
        parts = self.gather(partial(_pick, drawn), *arrays)
        order = np.argsort(np.concatenate([part[0] for part in parts]))
        blocks = list(zip(*parts, strict=True))[1:]
        return [drawn.astype(np.intp), *(_join(it, order) for it in blocks)]

    def on_sample(self, drawn: Any, solve: Callable[[], Any]) -> Any:
        """Runs a solver on such samples, and places its errors in the whole array."""
        try:
            return solve()
        except ValueError as error:
            whole = Place((0,) * len(self.shape), self.shape, self.shape, 0)
            raise error if isinstance(error, Placed) else whole.restate(error, drawn) from None

    def _layer(self, name: str, function: Callable[..., Any], arrays: Sequence[Any]) -> list[Any]:
        blocks = zip(np.ndindex(self.array.numblocks), self.places, strict=True)
        return [
            Task(
                (name, *at),
                _at,
                function,
                place,
                *(None if it is None else TaskRef((it.name, *at)) for it in arrays),
            )
            for at, place in blocks
        ]

    def _places(self) -> Iterator[Place]:
        chunks, first = self.without_bands(self.array.chunks), 0
        corners = [np.cumsum([0, *sizes]).tolist() for sizes in chunks]
        for index in np.ndindex(*map(len, chunks)):
            corner, sides = (
                tuple(line[at] for line, at in zip(lines, index, strict=True))
                for lines in (corners, chunks)
            )
            yield Place(corner, sides, self.shape, first)
            first += prod(sides)


def _at(function: Callable[..., Any], place: Place, *blocks: Any) -> Any:
    try:
        return function(place, *blocks)
    except ValueError as error:
        raise place.restate(error) from None


def _by_columns(place: Place, block: Any) -> Any:
    return scipy.sparse.csc_array(place.columns(block))


def _pick(drawn: Any, place: Place, *blocks: Any) -> tuple[Any, ...]:
    indices = place.indices()
    own = np.flatnonzero(np.isin(indices, drawn, assume_unique=True))
    matrices = (None if it is None else place.columns(it) for it in blocks)
    return indices[own], *(
        None if it is None else (it.tocsc() if scipy.sparse.issparse(it) else it)[:, own]
        for it in matrices
    )


def _join(blocks: Sequence[Any], order: Any) -> Any:
    if blocks[0] is None:
        return None
    if any(map(scipy.sparse.issparse, blocks)):
        return scipy.sparse.hstack(list(map(scipy.sparse.csc_array, blocks)), "csc")[:, order]
    return (np.ma if any(map(np.ma.isMA, blocks)) else np).hstack(blocks)[:, order]
