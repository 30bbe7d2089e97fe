"""Nonnegative and sparse least squares and matrix factorization.

Functions take one sample per column: ``B ≈ A X`` when the dictionary is known, and ``X ≈ W H``
when it is learned. Estimators, which need scikit-learn, take one sample per row.
"""

# Nothing imported here loads NumPy or SciPy, so the `conefit` command starts without them.
import importlib
from typing import TYPE_CHECKING

from . import constraints
from ._conefit import (
    VERSION,
    Dictionary,
    compare,
    extract,
    functional_nmf,
    make_middle_points,
    make_scene,
    make_smoothed,
    make_sparse_separable,
    nmf,
    nnls,
    nnls_gram,
    pareto_front,
    project_nonnegative,
    read,
    recovery,
    sparse_nnls,
    unmix,
)
from ._factor import bhtp, butterfly, compress, dft, hadamard, hierarchical, palm
from ._results.compare import Comparison, Matching
from ._results.dataset import Dataset, Image
from ._results.front import Front
from ._results.functional import Curves, FunctionalFactorization, Projected, Recovery
from ._results.nmf import Factorization, History
from ._results.nnls import Fit
from ._results.scene import Mixture, Scene
from ._results.separable import Choice, Entry, Extraction, RankEstimate, Unmixing
from ._run import ConvergenceWarning, Progress

__version__ = VERSION

# Without the classes that extend SciPy's or scikit-learn's, which are imported at their first use.
__all__ = [
    "Choice",
    "Comparison",
    "ConvergenceWarning",
    "Curves",
    "Dataset",
    "Dictionary",
    "Entry",
    "Extraction",
    "Factorization",
    "Fit",
    "Front",
    "FunctionalFactorization",
    "History",
    "Image",
    "Matching",
    "Mixture",
    "Progress",
    "Projected",
    "RankEstimate",
    "Recovery",
    "Scene",
    "Unmixing",
    "bhtp",
    "butterfly",
    "compare",
    "compress",
    "constraints",
    "dft",
    "extract",
    "functional_nmf",
    "hadamard",
    "hierarchical",
    "make_middle_points",
    "make_scene",
    "make_smoothed",
    "make_sparse_separable",
    "nmf",
    "nnls",
    "nnls_gram",
    "palm",
    "pareto_front",
    "project_nonnegative",
    "read",
    "recovery",
    "sparse_nnls",
    "unmix",
]

_MODULES = {
    "FunctionalNMF": "._estimators.functional",
    "NMF": "._estimators.nmf",
    "NNLSCoder": "._estimators.coder",
    "Operator": "._operator",
    "SeparableNMF": "._estimators.separable",
}

if TYPE_CHECKING:
    from ._estimators.coder import NNLSCoder as NNLSCoder
    from ._estimators.functional import FunctionalNMF as FunctionalNMF
    from ._estimators.nmf import NMF as NMF
    from ._estimators.separable import SeparableNMF as SeparableNMF
    from ._operator import Operator as Operator
else:

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(_MODULES[name], __name__), name)

    def __dir__():
        return sorted([*globals(), *_MODULES])
