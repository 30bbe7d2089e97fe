from collections.abc import Callable, Hashable, Iterable, Sequence
from os import PathLike
from typing import Any, Literal, Protocol, SupportsIndex, TypeAlias, final, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._results.compare import Comparison
from ._results.dataset import Dataset
from ._results.front import Front
from ._results.functional import FunctionalFactorization, Projected, Recovery
from ._results.nmf import Factorization
from ._results.nnls import Fit
from ._results.scene import Mixture, Scene
from ._results.separable import Extraction, Unmixing
from ._run import Progress

__all__ = [
    "STATUSES",
    "VERSION",
    "Dictionary",
    "Factors",
    "Memory",
    "align",
    "answer_costs",
    "compare",
    "evaluate_curves",
    "extract",
    "factor",
    "functional_nmf",
    "main",
    "make_middle_points",
    "make_scene",
    "make_smoothed",
    "make_sparse_separable",
    "merge_answers",
    "nmf",
    "nnls",
    "nnls_gram",
    "pareto_front",
    "project_matrix",
    "project_nonnegative",
    "read",
    "recovery",
    "sparse_nnls",
    "unmix",
]

class _Sparse(Protocol):
    def tocsc(self) -> Any: ...

_Matrix: TypeAlias = ArrayLike | _Sparse | Dataset
_Observer: TypeAlias = Callable[[Progress], object]
_Sum: TypeAlias = Literal["eq", "le"]
_Match: TypeAlias = Literal["exact", "intersect", "position"]
_Missing: TypeAlias = Literal["raise", "omit"]
_Method: TypeAlias = Literal["auto", "block_pivoting", "gram_active_set", "qr_active_set"]
_Search: TypeAlias = Literal[
    "exact", "walk", "arborescent", "deletion", "homotopy", "nnomp", "nnols", "forward", "reverse"
]
_Atom: TypeAlias = SupportsIndex | str
_Extractor: TypeAlias = Literal[
    "auto", "spa", "snpa", "vca", "alls", "sspa", "svca", "kssnpa", "brassens"
]
_Rank: TypeAlias = SupportsIndex | Literal["auto"]
_Loss: TypeAlias = Literal["frobenius", "kl"]
_Update: TypeAlias = Literal["auto", "hals", "anls", "anls-active-set", "anls-pivoting", "pg", "mu"]
_Init: TypeAlias = Literal["auto", "nndsvd", "nndsvda", "nndsvdar", "random", "samples"]
_Projection: TypeAlias = Literal["exact", "lp", "lp-max", "qp", "prox", "h1", "h2", "coefficients"]
_Aggregate: TypeAlias = Literal["median", "mean"]

VERSION: str
STATUSES: tuple[str, ...]

@final
class Memory: ...

def merge_answers(kind: str, question: bytes, answers: Sequence[bytes]) -> bytes: ...
def answer_costs(question: bytes, state: bytes, first: int) -> bytes: ...
def nnls(
    A: _Matrix,
    b: _Matrix,
    maxiter: SupportsIndex | None = None,
    *,
    sum: _Sum | None = None,
    shade: bool = False,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    l1: float | None = None,
    l2: float | None = None,
    loss: _Loss | None = None,
    method: _Method | None = None,
    weights: _Matrix | None = None,
    missing: _Missing | None = None,
    match: _Match | None = None,
    warm_start: _Matrix | None = None,
    threads: SupportsIndex | None = None,
    time_limit: float | None = None,
    progress: _Observer | None = None,
) -> Fit: ...
def nnls_gram(
    AtA: _Matrix,
    Atb: _Matrix,
    maxiter: SupportsIndex | None = None,
    *,
    norms: ArrayLike | None = None,
    sum: _Sum | None = None,
    shade: bool = False,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    l1: float | None = None,
    l2: float | None = None,
    method: _Method | None = None,
    threads: SupportsIndex | None = None,
    time_limit: float | None = None,
    progress: _Observer | None = None,
) -> Fit: ...

@final
class Dictionary:
    def __new__(
        cls,
        A: _Matrix,
        *,
        sum: _Sum | None = None,
        shade: bool = False,
        lower: ArrayLike | None = None,
        upper: ArrayLike | None = None,
        l1: float | None = None,
        l2: float | None = None,
        method: _Method | None = None,
    ) -> Dictionary: ...
    def solve(
        self,
        b: _Matrix,
        maxiter: SupportsIndex | None = None,
        *,
        weights: _Matrix | None = None,
        missing: _Missing | None = None,
        warm_start: _Matrix | None = None,
        threads: SupportsIndex | None = None,
        time_limit: float | None = None,
        progress: _Observer | None = None,
    ) -> Fit: ...
    def __getnewargs_ex__(self) -> tuple[tuple[Any], dict[str, Any]]: ...

def sparse_nnls(
    A: ArrayLike | Dataset,
    b: _Matrix,
    k: SupportsIndex | None = None,
    *,
    nonzeros: SupportsIndex | None = None,
    mean_k: float | None = None,
    method: _Search | None = None,
    sum: _Sum | None = None,
    shade: bool = False,
    groups: Iterable[Hashable] | None = None,
    always: _Atom | Iterable[_Atom] | None = None,
    node_limit: SupportsIndex | None = None,
    weights: _Matrix | None = None,
    missing: _Missing | None = None,
    match: _Match | None = None,
    threads: SupportsIndex | None = None,
    time_limit: float | None = None,
    progress: _Observer | None = None,
) -> Fit: ...
def pareto_front(
    A: ArrayLike | Dataset,
    b: _Matrix,
    max_k: SupportsIndex | None = None,
    *,
    method: _Search | None = None,
    sum: _Sum | None = None,
    shade: bool = False,
    groups: Iterable[Hashable] | None = None,
    always: _Atom | Iterable[_Atom] | None = None,
    node_limit: SupportsIndex | None = None,
    weights: _Matrix | None = None,
    missing: _Missing | None = None,
    match: _Match | None = None,
    threads: SupportsIndex | None = None,
    time_limit: float | None = None,
    progress: _Observer | None = None,
) -> Front: ...
def extract(
    X: _Matrix,
    rank: _Rank | None = None,
    *,
    method: _Extractor | None = None,
    p: SupportsIndex | None = None,
    aggregate: _Aggregate | None = None,
    k: SupportsIndex | None = None,
    tolerance: float | None = None,
    fixed: _Matrix | None = None,
    library: _Matrix | None = None,
    missing: _Missing | None = None,
    match: _Match | None = None,
    seed: SupportsIndex | None = None,
    threads: SupportsIndex | None = None,
    time_limit: float | None = None,
    progress: _Observer | None = None,
) -> Extraction: ...
def unmix(
    X: _Matrix,
    rank: _Rank | None = None,
    *,
    method: _Extractor | None = None,
    p: SupportsIndex | None = None,
    aggregate: _Aggregate | None = None,
    tolerance: float | None = None,
    fixed: _Matrix | None = None,
    library: _Matrix | None = None,
    k: SupportsIndex | None = None,
    nonzeros: SupportsIndex | None = None,
    mean_k: float | None = None,
    sum: _Sum | None = None,
    shade: bool = False,
    groups: Iterable[Hashable] | None = None,
    always: _Atom | Iterable[_Atom] | None = None,
    node_limit: SupportsIndex | None = None,
    missing: _Missing | None = None,
    match: _Match | None = None,
    seed: SupportsIndex | None = None,
    threads: SupportsIndex | None = None,
    time_limit: float | None = None,
    progress: _Observer | None = None,
) -> Unmixing: ...
def nmf(
    X: _Matrix,
    rank: _Rank,
    *,
    loss: _Loss | None = None,
    method: _Update | None = None,
    init: _Init | tuple[_Matrix, _Matrix] | None = None,
    starts: SupportsIndex | None = None,
    max_iter: SupportsIndex | None = None,
    tol: float | None = None,
    target_error: float | None = None,
    l1: float | None = None,
    l2: float | None = None,
    l1_w: float | None = None,
    l2_w: float | None = None,
    k: SupportsIndex | None = None,
    k_w: SupportsIndex | None = None,
    fixed: _Matrix | None = None,
    weights: _Matrix | None = None,
    missing: _Missing | None = None,
    match: _Match | None = None,
    extrapolate: bool | None = None,
    sweeps: SupportsIndex | None = None,
    precision: Literal["mixed", "double"] | None = None,
    seed: SupportsIndex | None = None,
    threads: SupportsIndex | None = None,
    time_limit: float | None = None,
    progress: _Observer | None = None,
) -> Factorization: ...
def functional_nmf(
    Y: _Matrix,
    rank: _Rank,
    *,
    degree: _Rank | None = None,
    knots: _Rank | None = None,
    t: ArrayLike | Dataset | Literal["chebyshev"] | None = None,
    projection: _Projection | None = None,
    method: Literal["hals", "ls"] | None = None,
    starts: SupportsIndex | None = None,
    max_iter: SupportsIndex | None = None,
    tol: float | None = None,
    target_error: float | None = None,
    extrapolate: bool | None = None,
    weights: _Matrix | None = None,
    missing: _Missing | None = None,
    seed: SupportsIndex | None = None,
    threads: SupportsIndex | None = None,
    time_limit: float | None = None,
    progress: _Observer | None = None,
) -> FunctionalFactorization: ...
@overload
def project_nonnegative(
    coefficients: ArrayLike,
    method: _Projection | None = None,
    *,
    knots: ArrayLike | None = None,
    full_output: Literal[False] = False,
) -> NDArray[np.float64]: ...
@overload
def project_nonnegative(
    coefficients: ArrayLike,
    method: _Projection | None = None,
    *,
    knots: ArrayLike | None = None,
    full_output: Literal[True],
) -> Projected: ...
def recovery(
    W: _Matrix, true_W: _Matrix, H: _Matrix | None = None, true_H: _Matrix | None = None
) -> Recovery: ...
def evaluate_curves(
    coefficients: ArrayLike, domain: tuple[float, float], knots: ArrayLike | None, t: ArrayLike
) -> NDArray[np.float64]: ...
def compare(W: _Matrix, reference: _Matrix) -> Comparison: ...
def make_scene(
    *,
    height: SupportsIndex | None = None,
    width: SupportsIndex | None = None,
    bands: SupportsIndex | None = None,
    materials: SupportsIndex | None = None,
    snr_db: float | None = None,
    seed: SupportsIndex | None = None,
) -> Scene: ...
def make_smoothed(
    W: _Matrix,
    *,
    samples: SupportsIndex | None = None,
    concentration: float | None = None,
    noise: float | None = None,
    seed: SupportsIndex | None = None,
) -> Mixture: ...
def make_middle_points(
    *,
    bands: SupportsIndex | None = None,
    rank: SupportsIndex | None = None,
    noise: float | None = None,
    seed: SupportsIndex | None = None,
) -> Mixture: ...
def make_sparse_separable(
    *,
    bands: SupportsIndex | None = None,
    samples: SupportsIndex | None = None,
    rank: SupportsIndex | None = None,
    k: SupportsIndex | None = None,
    noise: float | None = None,
    seed: SupportsIndex | None = None,
) -> Mixture: ...
def read(
    path: str | PathLike[str],
    variable: str | None = None,
    *,
    samples: Literal["columns", "rows"] | None = None,
    raw: bool = False,
    delimiter: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    skip_lines: SupportsIndex | None = None,
    header: bool | None = None,
    label_columns: SupportsIndex | None = None,
    axis: bool | None = None,
) -> Dataset: ...
def align(
    A: Dataset, b: Dataset, count: int, rule: str | None, keep_gaps: bool
) -> tuple[Any, list[int], list[int], bool, list[str]]: ...
def main(argv: Sequence[str]) -> int: ...

@final
class Factors:
    def __new__(cls, factors: Sequence[Any], is_complex: bool) -> Factors: ...
    @staticmethod
    def load(path: str | PathLike[str]) -> Factors: ...
    @staticmethod
    def transform(size: SupportsIndex, is_fourier: bool) -> Factors: ...
    def save(self, path: str | PathLike[str]) -> None: ...
    def describe(self) -> tuple[tuple[int, int], bool, int, float]: ...
    def parts(self) -> list[Any]: ...
    def transpose(self, is_conjugated: bool) -> Factors: ...
    def compose(self, other: Factors) -> Factors: ...
    def apply(self, vectors: NDArray[Any], threads: int | None) -> NDArray[Any]: ...
    def to_dense(self, threads: int | None) -> NDArray[Any]: ...
    def norm(self, kind: str, threads: int | None) -> float: ...

def factor(
    matrix: NDArray[Any], keywords: object
) -> tuple[Factors, float, str, NDArray[np.float64]]: ...
def project_matrix(matrix: NDArray[Any], constraint: object) -> NDArray[Any]: ...
