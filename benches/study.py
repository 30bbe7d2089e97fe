"""What the studies share: the public data, tables, and their section of docs/performance.md."""

import itertools
import os
import re
import sys
import time
import warnings
from pathlib import Path

from peers import THREADS, np

import conefit

ROOT = Path(__file__).parent.parent
DATA = ROOT / os.environ.get("CONEFIT_DATA", "../shared/data")
PAGE = ROOT / "docs/performance.md"


def read(name):
    values = conefit.read(DATA / name).values
    return values.astype(float) if hasattr(values, "tocsc") else np.asarray(values, float, "F")


def timed(call):
    """The result of one call, and its seconds."""
    # Idle BLAS threads spin for a while after their last call, and would take a core from this one.
    time.sleep(0.3)
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def duration(seconds):
    if seconds < 0.9995e-4:
        return f"{seconds * 1e6:.3g} µs"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def row(*cells):
    return "| " + " | ".join(map(str, cells)) + " |"


def header(first, *others):
    return [row(first, *others), "|---" + "|--:" * len(others) + "|"]


def publish(command, heading, tables, path=PAGE):
    """Prints the lines of each table. With ``--write`` or no `command`, they replace that section."""
    if not DATA.is_dir():
        sys.exit(f"there is no public data in {DATA}; set CONEFIT_DATA")
    warnings.simplefilter("ignore", conefit.ConvergenceWarning)
    lines = [f"`cargo xtask bench {command}` prints these, from Python on {THREADS} threads."]
    lines = lines if command else []
    for table in tables:
        for line in itertools.chain([""], table()):
            print(line, flush=True)
            lines.append(line)
    if "--write" in sys.argv or not command:
        old, new = rf"(?ms)^## {heading}\n.*?^(?=## )", "\n".join(lines).strip()
        page, count = re.subn(old, lambda _: f"## {heading}\n\n{new}\n\n", path.read_text("utf-8"))
        if count != 1:
            sys.exit(f"{path} needs one heading '## {heading}', with another after it")
        path.write_text(page, "utf-8")
