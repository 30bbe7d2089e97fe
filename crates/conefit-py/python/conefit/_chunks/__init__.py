"""The solvers on Dask arrays and xarray cubes."""

from importlib import import_module
from typing import Any

from .. import _conefit
from .._errand import is_dask, is_labelled


def call(name: str, data: Any, keywords: dict[str, Any]) -> Any:
    """The result of the function `name`. Keywords that are None or False were not given."""
    keywords = {
        key: it
        for key, it in keywords.items()
        if it is not None and it is not False or key == "extrapolate"
    }
    if is_labelled(data):
        from .labels import Labels

        labels = Labels(data, keywords.get("A"))
        return labels.attach(call(name, labels.strip(data), labels.strip_all(keywords)))
    if not is_dask(data) or data.ndim == 1:
        return run(name, data.compute() if is_dask(data) else data, keywords)
    from .grid import Grid

    module = import_module(
        "." + {"nmf": "nmf", "extract": "separable", "unmix": "separable"}.get(name, "fits"),
        __name__,
    )
    return getattr(module, name)(Grid(data), keywords)


def run(name: str, data: Any, keywords: dict[str, Any]) -> Any:
    """Calls the extension."""
    return getattr(_conefit, name)(**{"b" if "A" in keywords else "X": data}, **keywords)
