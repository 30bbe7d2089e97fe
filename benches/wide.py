"""Every algorithm on tiny, usual and ten-times inputs: ``cargo xtask bench wide [FILTER] [--write]``."""

import json
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

from pages import ROOT, duration, header, row
from peers import THREADS, measure, np, scipy
from study import publish
from wide_cases import CASES, SIZES

import conefit

FORMS = [(dtype, order) for dtype in ("f8", "f4") for order in "FC"]
COMMAND = ROOT / "target/release/conefit"


def seconds(call):
    """The median of the calls in a tenth of a second, after one more unless that took long."""
    [first] = measure(call, 0, 1)
    return first if first > 0.5 else np.median(measure(call, 0.1, 1))


def in_form(values, dtype, order):
    if isinstance(values, conefit.Operator):
        return values
    if scipy.sparse.issparse(values):
        return values.astype(dtype).asformat("csc" if order == "F" else "csr")
    return np.asarray(values, dtype, order)


def save(values, stem):
    if isinstance(values, conefit.Operator):
        values.save(path := stem.with_suffix(".mat"))
    elif scipy.sparse.issparse(values):
        scipy.sparse.save_npz(path := stem.with_suffix(".npz"), values, False)
    else:
        np.save(path := stem.with_suffix(".npy"), values)
    return path


def whole_process(case, arrays, folder):
    """The seconds of the command and of the library call in it, and its peak memory."""
    files = [save(values, folder / str(at)) for at, values in enumerate(arrays)]
    name, *flags = case.command.split()
    words = [COMMAND, name, *files, *flags, "-o", folder / "out", "--force", "--quiet"]
    # A child of this large process would start out with its peak memory.
    probe = "import os, sys, time; t = time.perf_counter(); a = sys.argv; _, s, u = os.wait4(os.posix_spawn(a[1], a[1:], {}), 0); print(time.perf_counter() - t, u.ru_maxrss); sys.exit(s > 0)"
    done = subprocess.run(
        [sys.executable, "-S", "-c", probe, *words, f"--threads={THREADS}"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    whole, peak = map(float, done.stdout.split())
    return whole, json.loads((folder / "out/summary.json").read_text())["seconds"], peak * 1024


def measure_case(case, size, folder):
    """Our worst times from Python, in Rust and as a command, the peak memory, and the peer's time."""
    arrays = case.make(size)
    forms = [[in_form(it, *form) for it in arrays] for form in FORMS]
    # Idle BLAS threads spin for a while after their last call.
    time.sleep(0.3)
    python = max(seconds(lambda form=form: case.ours(*form, threads=THREADS)) for form in forms)
    runs = (
        [whole_process(case, forms[at], folder) for at in (0, 3)]
        if case.command
        else [(np.nan,) * 3]
    )
    whole, rust, peak = np.max(runs, axis=0)
    peer = case.peer.time(forms[0], partial(case.ours, threads=THREADS), seconds)
    return python, rust, whole, peak, *peer


def table():
    yield from [
        "The inputs are generated, in shapes and ranks that no other benchmark has. Python is the worst of C and",
        "Fortran order in `float32` and `float64`. The command is the whole process with reading and the report, on the worse of",
        "two of those forms, and Rust the one cold library call inside it. For the separable methods other than `auto`, both also find the",
        "abundances, and Python does not. The peer gets the form that it prefers; a slow one is timed on some columns and",
        "scaled. Where it reports a comparable fit, a row says if our error is over 1% larger. Where there is no like peer, a job in",
        "brackets sets the scale. Each cell lists a tiny input, a usual one and ten times that; the memory is the command's, on the last.",
        "",
    ]
    yield from header(
        "Work", "Python", "Rust", "Command", "Memory", "Peer", "Its time over Python's"
    )
    wanted = "".join(it for it in sys.argv[1:] if it != "--write")
    for case in (it for it in CASES if wanted in it.name):
        with tempfile.TemporaryDirectory() as folder:
            python, rust, whole, peak, peer, excess = np.transpose(
                [measure_case(case, size, Path(folder)) for size in SIZES]
            )
        times = (
            " / ".join(map(duration, it)) if np.isfinite(it[0]) else ""
            for it in (python, rust, whole)
        )
        ratios = " / ".join(f"{it:.2g}" if it < 10 else f"{it:.0f}" for it in peer / python)
        is_slower = case.peer.is_like and (peer < python).any()
        remark = ", slower" * bool(is_slower)
        remark += f", error up to {excess.max():.0%} larger" * bool(excess.max() > 0.01)
        name = case.peer.name if case.peer.is_like else f"({case.peer.name})"
        yield row(
            case.name,
            *times,
            f"{peak[-1] / 2**20:.0f} MB" if case.command else "",
            name,
            ratios + remark,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    publish("wide", "Every algorithm", [table])
