"""Imports, and the examples in docstrings and in the manual."""

import doctest
import importlib.metadata
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import conefit

NAMES = [*conefit.__all__, "FunctionalNMF", "NMF", "NNLSCoder", "Operator", "SeparableNMF"]
DOCUMENTS = {name: getattr(conefit, name).__doc__ for name in NAMES}
DOCUMENTS |= {
    page.name: page.read_text("utf-8") for page in (Path(__file__).parents[3] / "docs").glob("*.md")
}


@pytest.mark.parametrize("name", [name for name, text in DOCUMENTS.items() if ">>>" in text])
def test_examples_give_what_they_show(name):
    text, names = DOCUMENTS[name].replace("```", ""), {"conefit": conefit, "np": np}
    examples = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    assert doctest.DocTestRunner().run(examples).failed == 0


def test_every_name_is_listed_for_completion():
    assert set(NAMES) <= set(dir(conefit))


def test_the_version_is_the_wheels():
    assert conefit.__version__ == importlib.metadata.version("conefit")


def test_only_estimators_need_scikit_learn():
    script = """
import sys
sys.modules["sklearn"] = None
from conefit import *
assert not {"numpy", "scipy"} & set(sys.modules)
print(nnls([[2]], [6]).x)
from conefit import NNLSCoder
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "[3.]\n"
    assert "pip install 'conefit[sklearn]'" in done.stderr
