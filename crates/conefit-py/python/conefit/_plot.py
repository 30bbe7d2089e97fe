"""The figures behind every result's ``plot``. It is imported at the first call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np

from ._errand import is_labelled
from ._results.dataset import Dataset

try:
    from matplotlib import pyplot as plt
    from matplotlib.ticker import MaxNLocator
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("plot needs matplotlib: pip install 'conefit[plot]'") from error

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    Panel = Callable[[Axes], object]

# The most components or factors that are drawn, and the most panels in a row.
MOST, ACROSS = 10, 4
# Up to this many samples get a bar each.
STACKED = 60


def figure(title: str, *rows: Sequence[Panel]) -> Figure:
    """Each list of panels fills the width, in as many rows as it needs."""
    lines: list[Sequence[Panel]] = []
    for row in filter(None, rows):
        step = ceil(len(row) / ceil(len(row) / ACROSS))
        lines += [row[at : at + step] for at in range(0, len(row), step)]
    drawn = plt.figure(figsize=(11, 0.4 + 2.8 * len(lines)), layout="constrained")
    drawn.suptitle(title)
    for cell, line in zip(drawn.add_gridspec(len(lines), 1), lines, strict=True):  # type: ignore[call-overload]
        for place, panel in zip(cell.subgridspec(1, len(line)), line, strict=True):
            panel(drawn.add_subplot(place))
    return drawn


def title(result: Any) -> str:
    error = getattr(result, "relative_error", None)
    words = [getattr(result, "method", None), result.status]
    words.append(None if error is None else f"relative error {100 * error:.3g}%")
    return ", ".join(filter(None, words))


def mixture(
    result: Any,
    W: Any,
    fit: Any,
    data: Dataset | None,
    names: Sequence[str] | None,
    axis: Any = None,
    curves: Sequence[Panel] = (),
) -> Figure:
    """Components, coefficients and residuals, as far as the result has them, then the `curves`."""
    if data is not None and not isinstance(data, Dataset):
        raise TypeError(
            f"data must come from conefit.read, and is not needed for {type(data).__name__}"
        )
    x, residual = (None, np.empty(0)) if fit is None else _laid_out(fit, data)
    count = W.shape[1] if x is None else x.shape[-1]
    if names is not None and len(names) != count:
        raise ValueError(f"there are {len(names)} names, but {count} components")
    shown = list(range(min(count, MOST)))
    if x is not None and count > MOST:
        totals = np.nansum(abs(x.reshape(-1, count)), axis=0)
        shown = [k for k in np.argsort(-totals, kind="stable")[:MOST] if totals[k] > 0] or [0]
    labels = {k: f"component {k}" if names is None else _literal(names[k]) for k in shown}
    first: list[Panel] = []
    if W is not None:
        if is_labelled(W):
            positions = W[W.dims[0]].values
            W, axis = W.values, positions if positions.dtype.kind in "iuf" else None
        if axis is None and data is not None and data.axis is not None:
            axis = data.axis if len(data.axis) == len(W) else np.delete(data.axis, data.bad_bands)
        known = axis is not None and len(axis) == len(W)
        unit = _literal(data and data.axis_unit or "position") if known else "feature"
        t = np.asarray(axis) if known else np.arange(len(W))
        order = np.argsort(t, kind="stable")
        first.append(partial(_lines, t[order], W[order], labels, (unit, "value")))
    if x is None:
        return figure(title(result), first, curves)
    if x.ndim == 3:
        cap = 2 * _high_value(abs(x).sum(axis=-1))
        maps = [partial(_map, x[..., k], label, cap) for k, label in labels.items()]
        maps.append(partial(_map, residual, "residual", _high_value(residual)))
        return figure(title(result), first, maps, curves)
    samples = np.arange(len(x))
    coefficients = partial(_lines, samples, x, labels, ("sample", "coefficient"))
    if len(x) <= STACKED and not (x < 0).any():
        coefficients = partial(_stacks, x, labels, data.sample_names if data else None)
    errors = partial(_lines, samples, residual.reshape(-1, 1), {0: ""}, ("sample", "residual"))
    return figure(title(result), first, [coefficients], [errors, *curves])


def curve(axes: tuple[str, str], points: dict[int, float] | None, mark: Any = None) -> list[Panel]:
    """A panel of errors with a line at the chosen size, or none if there are no points."""

    def draw(panel: Axes) -> None:
        x, y = zip(*sorted((points or {}).items()), strict=True)
        panel.plot(x, y, marker="." if len(x) <= 30 else "")
        panel.set(xlabel=axes[0], ylabel=axes[1], yscale=_scale(y))
        panel.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
        if mark is not None:
            panel.axvline(mark, color="grey", linestyle="--")

    return [draw] if points else []


def convergence(errors: Any, step: str = "iteration") -> list[Panel]:
    return curve((step, "error"), None if errors is None else dict(enumerate(errors, 1)))


def fronts(result: Any) -> Figure:
    norms = result.residual_norm.reshape(len(result.residual_norm), -1)
    x = result.solution(result.max_k)
    norms = norms[:, ~np.isnan(x[..., 0] if x.ndim == 3 else x[0]).ravel()]
    if not norms.size:
        raise ValueError("the front has no sample to draw")

    def draw(panel: Axes) -> None:
        panel.plot(norms[:, :: ceil(norms.shape[1] / 40)], color="lightgrey", linewidth=1)
        panel.plot(norms.mean(axis=1), marker="o", label="mean of all samples")
        panel.set(xlabel="nonzeros", ylabel="residual", yscale=_scale(norms))
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        panel.legend()

    return figure(title(result), [draw])


def supports(operator: Any) -> Figure:
    def draw(at: int, factor: Any, panel: Axes) -> None:
        (rows, columns), entries = factor.shape, factor.tocoo()
        edges = [np.linspace(0, side, min(side, 256) + 1).round() for side in factor.shape]
        counts = np.histogram2d(entries.row, entries.col, edges)[0]
        shares = counts / np.outer(*map(np.diff, edges))
        _map(shares, f"factor {at}: {rows} x {columns}", 1, panel)

    panels = [partial(draw, *factor) for factor in enumerate(operator.factors[:MOST])]
    return figure(title(operator), panels, convergence(operator.history, "step"))


def _laid_out(fit: Any, data: Dataset | None) -> tuple[Any, Any]:
    """The coefficients with the components last, and the residuals; as pictures if possible."""
    fit = fit.compute() if hasattr(fit, "compute") else fit
    x = np.asarray(
        fit.x.transpose(..., "component")
        if is_labelled(fit.x)
        else fit.x
        if fit.x.ndim == 3
        else fit.x.T
    )
    x = np.atleast_2d(x) if x.ndim <= 3 else x.reshape(-1, *x.shape[-2:])
    residual = np.where(
        np.isnan(x[..., 0]), np.nan, np.reshape(np.asarray(fit.residual_norm), x.shape[:-1])
    )
    if x.ndim == 2 and data is not None and data.image is not None:
        height, width, order = data.image
        if height * width != len(x):
            raise ValueError(f"data is a {height} x {width} image, but there are {len(x)} samples")
        x = x.reshape((height, width, -1), order=order)
        residual = residual.reshape((height, width), order=order)
    return x, residual


def _lines(t: Any, values: Any, labels: dict[int, str], axes: tuple[str, str], panel: Axes) -> None:
    marker = "o" if len(t) == 1 else ""
    lines = [panel.plot(t, values[:, k], linewidth=1.2, marker=marker)[0] for k in labels]
    panel.set(xlabel=axes[0], ylabel=axes[1])
    _legend(panel, lines, labels)


def _stacks(x: Any, labels: dict[int, str], samples: Sequence[str] | None, panel: Axes) -> None:
    x, places = np.nan_to_num(x), np.arange(len(x))
    bottoms = np.cumsum([0 * places, *(x[:, k] for k in labels)], axis=0)
    panel.bar(places, x.sum(axis=1), color="lightgrey")
    bars = [panel.bar(places, x[:, k], bottom=bottoms[at]) for at, k in enumerate(labels)]
    panel.set(xlabel="sample", ylabel="coefficient")
    panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if samples is not None and len(samples) == len(x):
        panel.set_xticks(places, map(_literal, samples), rotation=90, fontsize="small")
    _legend(panel, bars, labels)


def _legend(panel: Axes, artists: list[Any], labels: dict[int, str]) -> None:
    if any(labels.values()):
        place: Any = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "fontsize": "small"}
        panel.legend(artists, labels.values(), frameon=False, **place)


def _map(values: Any, label: str, cap: float, panel: Axes) -> None:
    known = values[np.isfinite(values)]
    least, greatest = known.min(initial=0), known.max(initial=0)
    is_thin = max(values.shape) > 20 * min(values.shape)
    image = panel.imshow(
        values,
        cmap="viridis",
        vmin=least,
        vmax=min(greatest, cap) or None,
        aspect="auto" if is_thin else "equal",
    )
    panel.figure.colorbar(
        image, ax=panel, shrink=0.8, extend="max" if greatest > cap else "neither"
    )
    panel.set(title=label, xticks=[], yticks=[])


def _high_value(values: Any) -> float:
    """What nearly all of the positive values lie below, so that a glint does not darken a map."""
    positive = values[values > 0]
    return float(np.quantile(positive, 0.995, method="higher")) if positive.size else np.inf


def _scale(errors: Any) -> str:
    known = np.asarray(errors)[np.isfinite(errors)]
    return "log" if known.size and 0 < 20 * known.min() < known.max() else "linear"


def _literal(text: str) -> str:
    """Short, and with dollar signs that matplotlib does not read as mathematics."""
    text = str(text)
    return (text if len(text) <= 20 else text[:19] + "…").replace("$", r"\$")
