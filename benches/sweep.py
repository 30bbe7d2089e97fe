"""NNLS over many shapes, orders and precisions, beside the better of SPAMS and SciPy.

Run it through ``cargo xtask bench sweep``. Prints the worst ratio for each shape, then the worst of
all. ``--write`` puts the same in docs/performance.md.
"""

import itertools
import re
import sys
from pathlib import Path

import peers
from peers import np

ROWS = 200
ATOMS = [2, 4, 8, 16, 32, 64, 128, 256, 512]
COLUMNS = [1, 10, 100, 1000, 10_000, 100_000]
# A peer's time grows in proportion beyond this many columns, so it is timed on no more.
MOST_COLUMNS = {"SPAMS": 10_000, "SciPy": 20}


def problem(atoms, columns):
    """Positive atoms, about five of them in each column, at 30 dB."""
    rng = np.random.default_rng([atoms, columns])
    a = rng.random((ROWS, atoms))
    b = a @ np.maximum(1 - rng.random((atoms, columns)) * max(atoms / 5, 1.25), 0)
    b += a[:, :1]
    return a, b + rng.standard_normal(b.shape) * np.sqrt(np.mean(b**2) / 1000)


def timed(call):
    result, times = peers.timed(call, 0.02, 3, enough=0.2)
    return result, np.median(times)


def residuals(a, b, x):
    return np.linalg.norm(a.astype(float) @ x.reshape(a.shape[1], -1) - b, axis=0)


def compare(a, b):
    """Our worse order against the better peer, which gets the order that it prefers."""
    columns, theirs, least = b.shape[1], [], {}
    for name, function in [("SPAMS", peers.spams_nnls), ("SciPy", peers.scipy_nnls)]:
        some = np.asfortranarray(b[:, : MOST_COLUMNS[name]])
        single = name == "SciPy" and columns == 1
        x, seconds = timed(function(np.asfortranarray(a), some[:, 0] if single else some))
        theirs.append((seconds * columns / some.shape[1], name))
        least[name] = residuals(a, some, x)
    ours = []
    for order in "CF":
        data = np.asarray(b[:, 0] if columns == 1 else b, order=order)
        x, seconds = timed(peers.conefit_nnls(np.asarray(a, order=order), data))
        ours.append((seconds, order))
        for name, norms in least.items():
            some, x = b[:, : len(norms)], x.reshape(a.shape[1], -1)
            slack = 100 * np.finfo(a.dtype).eps * np.linalg.norm(some, axis=0)
            if not (
                x.min() >= 0 and np.all(residuals(a, some, x[:, : len(norms)]) <= norms + slack)
            ):
                sys.exit(f"{name} is better on {a.shape[1]} atoms and {columns} columns")
    (seconds, order), (peer_seconds, peer) = max(ours), min(theirs)
    what = f"{a.shape[1]} atoms, {columns} columns, {a.dtype}, {order} order"
    return (
        peer_seconds / seconds,
        f"{what}: {seconds * 1e3:.3g} ms against {peer}'s {peer_seconds * 1e3:.3g} ms",
    )


def main():
    lines = ["| Atoms \\ columns | " + " | ".join(f"{n:,}" for n in COLUMNS) + " |"]
    lines.append("|--:" * (len(COLUMNS) + 1) + "|")
    print(*lines, sep="\n")
    points = []
    for atoms in ATOMS:
        row = []
        for a, b in itertools.starmap(problem, itertools.product([atoms], COLUMNS)):
            row.append(min(compare(a.astype(kind), b.astype(kind)) for kind in ("f8", "f4")))
        points += row
        lines.append(f"| {atoms} | " + " | ".join(f"{ratio:.1f}x" for ratio, _ in row) + " |")
        print(lines[-1], flush=True)
    lines += ["", "The worst point is {:.1f}x, at {}.".format(*min(points))]
    print(*lines[-2:], sep="\n")
    if "--write" in sys.argv:
        path = Path(__file__).parent.parent / "docs/performance.md"
        old = r"(?s)\| Atoms \\ columns.*?The worst point[^\n]*"
        path.write_text(re.sub(old, lambda _: "\n".join(lines), path.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    main()
