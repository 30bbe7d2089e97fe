"""What the studies beside the CPU's peers share: the public data, and timing."""

import sys
import time
import warnings

import pages
from pages import DATA, PAGE
from peers import THREADS, np

import conefit


def read(name):
    if not DATA.is_dir():
        sys.exit(f"there is no public data in {DATA}; set CONEFIT_DATA")
    values = conefit.read(DATA / name).values
    return values.astype(float) if hasattr(values, "tocsc") else np.asarray(values, float, "F")


def timed(call):
    """The result of one call, and its seconds."""
    # Idle BLAS threads spin for a while after their last call, and would take a core from this one.
    time.sleep(0.3)
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def publish(command, heading, tables, path=PAGE):
    """Prints the tables of this `command` of xtask, or without one rewrites their section."""
    warnings.simplefilter("ignore", conefit.ConvergenceWarning)
    opening = f"`cargo xtask bench {command}` prints these, from Python on {THREADS} threads."
    pages.publish(opening if command else "", heading, tables, path)
