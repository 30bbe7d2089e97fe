"""Tables, and their section of a page of the docs."""

import itertools
import os
import re
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
DATA = ROOT / os.environ.get("CONEFIT_DATA", "../shared/data")
PAGE = ROOT / "docs/performance.md"


def duration(seconds):
    if seconds < 0.9995e-4:
        return f"{seconds * 1e6:.3g} µs"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def row(*cells):
    return "| " + " | ".join(map(str, cells)) + " |"


def header(first, *others):
    return [row(first, *others), "|---" + "|--:" * len(others) + "|"]


def publish(opening, heading, tables, path=PAGE):
    """Prints the tables. With ``--write`` or no `opening`, they replace that section."""
    lines = [opening]
    for table in tables:
        for line in itertools.chain([""], table()):
            print(line, flush=True)
            lines.append(line)
    if "--write" in sys.argv or not opening:
        old, new = rf"(?ms)^## {heading}\n.*?^(?=## )", "\n".join(lines).strip()
        page, count = re.subn(old, lambda _: f"## {heading}\n\n{new}\n\n", path.read_text("utf-8"))
        if count != 1:
            sys.exit(f"{path} needs one heading '## {heading}', with another after it")
        path.write_text(page, "utf-8")
