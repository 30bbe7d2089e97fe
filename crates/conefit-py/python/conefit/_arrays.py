"""Array-likes in the forms that the extension reads. Most ndarrays never come here."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._results.dataset import Dataset

Array = NDArray[Any]
# The shape, whether it stands for a vector, and the column starts, row indices and values.
Compressed = tuple[tuple[int, int], bool, tuple[Array, Array, Array]]


def convert(value: Any, name: str, omit: bool) -> tuple[Array | Compressed, bool]:
    """The numbers of an argument, and whether it declares that its NaNs are missing entries.

    `omit` says that the caller takes every NaN for one in any case.
    """
    if isinstance(value, Dataset):
        return convert(value.values, name, True)[0], True
    if _is_sparse(value):
        return _compressed(value, name), False
    if not (isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value)):
        return _numbers(value, name), False
    values, mask = _numbers(value.data, name), np.ma.getmaskarray(value)
    if not omit and np.any(np.isnan(values), where=~mask):
        # A NaN outside the mask is an error. The solver finds it once the gaps are out of its way.
        return np.where(mask, 0, values), False
    return np.where(mask, _precision(values).type(np.nan), values.astype(_precision(values))), True


def doubles(value: Any, name: str, is_complex: bool = False, vector: bool = False) -> Array:
    """A contiguous matrix, or perhaps a `vector`, of complex128 if need be and else of float64."""
    if type(value) is not np.ndarray or value.dtype.kind not in "fc":
        value = value.values if isinstance(value, Dataset) else value
        value = value.toarray() if _is_sparse(value) else value
        if np.ma.is_masked(value):
            raise ValueError(f"{name} has masked entries, but must be whole")
        value = np.asarray(value) if np.iscomplexobj(value) else _numbers(value, name)
    if value.ndim != 2 and not (vector and value.ndim == 1):
        raise ValueError(f"{name} has {value.ndim} dimensions, but must be a matrix")
    values = np.asarray(value, np.complex128 if is_complex or value.dtype.kind == "c" else float)
    return values if values.flags.forc and values.flags.aligned else values.copy()


def complex_from(real: Any, imaginary: Any) -> Any:
    """The complex array with these parts, which are both dense or both sparse."""
    dtype = np.complex64 if real.dtype == np.float32 else np.complex128
    if _is_sparse(real):
        turned = imaginary.astype(dtype)
        turned.data = complex_from(np.zeros_like(imaginary.data), imaginary.data)
        return real.astype(dtype) + turned
    values = real.astype(dtype)
    values.imag = imaginary
    return values


def repack(values: Array, by_columns: bool) -> Array:
    """An aligned and contiguous copy in the machine's byte order."""
    return values.astype(values.dtype.newbyteorder("="), order="F" if by_columns else "C")


def snapshot(value: Any, name: str) -> Any:
    """A copy that later changes to `value` do not reach."""
    value = value.values if isinstance(value, Dataset) else value
    return value.copy() if _is_sparse(value) else np.array(convert(value, name, True)[0])


def _is_sparse(value: Any) -> bool:
    # Nobody holds a sparse matrix before SciPy is imported, which is slow.
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(value))


def _precision(values: Array) -> np.dtype[Any]:
    is_single = values.dtype.kind == "f" and values.dtype.itemsize <= 4
    return np.dtype(np.float32 if is_single else np.float64)


def _numbers(value: Any, name: str) -> Array:
    try:
        values = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not an array: {error}") from None
    kind = values.dtype.kind
    if kind in "biu" or (kind == "f" and values.dtype.itemsize in (4, 8)):
        return values
    if kind not in "fO" or (kind == "O" and values.ndim == 0):
        found = type(value).__name__ if values.ndim == 0 else values.dtype
        raise TypeError(f"{name} must be an array of real numbers, not {found}")
    if hasattr(value, "isna"):
        # NumPy cannot convert the missing value of pandas' nullable columns.
        values = np.where(np.asarray(value.isna()), np.nan, values)
    try:
        return values.astype(_precision(values))
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(f"{name} must be an array of real numbers: {error}") from None


def _compressed(matrix: Any, name: str) -> Compressed:
    if matrix.ndim > 2:
        raise ValueError(f"{name} is sparse, so it must have 1 or 2 dimensions, not {matrix.ndim}")
    is_vector = matrix.ndim == 1
    matrix = (matrix.reshape(-1, 1) if is_vector else matrix).tocsc()
    if not matrix.has_canonical_format:
        # On a copy, since this works in place.
        matrix = matrix.copy()
        matrix.sum_duplicates()
    is_narrow = matrix.indptr.dtype == matrix.indices.dtype == np.int32
    signed, unsigned = (np.int32, np.uint32) if is_narrow else (np.intp, np.uintp)
    starts = np.require(matrix.indptr, signed, ["C", "A"]).view(unsigned)
    rows = np.require(matrix.indices[: matrix.nnz], signed, ["C", "A"]).view(unsigned)
    values = _numbers(matrix.data[: matrix.nnz], name)
    return (
        matrix.shape,
        is_vector,
        (starts, rows, np.require(values, _precision(values), ["C", "A"])),
    )
