"""A `repr` that fits on a screen, however large the arrays are."""

from __future__ import annotations

from typing import Any, ClassVar

# Up to this many items are written out.
_FEW = 10


class Readable:
    """Shows a line for each attribute that `_shown` names, unless it is None."""

    __slots__ = ()
    _shown: ClassVar[str]

    def __repr__(self) -> str:
        values = {name: getattr(self, name) for name in self._shown.split()}
        width = max(map(len, values))
        lines = (
            f"  {name:<{width}}  {_brief(it)}" for name, it in values.items() if it is not None
        )
        return "\n".join([type(self).__name__, *lines])


def _brief(value: Any) -> str:
    shape = getattr(value, "shape", ())
    if len(shape) > 1 or hasattr(value, "chunks") or (shape and shape[0] > _FEW):
        return f"{' x '.join(map(str, shape))} {value.dtype} array"
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list):
        return f"[{', '.join(map(_brief, value[:_FEW]))}{', ...' * (len(value) > _FEW)}]"
    return f"{value:.6g}" if isinstance(value, float) else str(value)
