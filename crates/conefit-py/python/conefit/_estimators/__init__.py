"""scikit-learn estimators, a module for each. They are imported at their first use."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ImportError("conefit's estimators need scikit-learn: pip install 'conefit[sklearn]'")
