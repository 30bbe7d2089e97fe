"""The command on 4 GB scenes with its heap capped. Run it through ``cargo xtask bench scale``.

It needs Linux, and 10 GB of free disk under ``target``.
"""

import json
import os
import resource
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pages import ROOT, duration, header, row
from study import THREADS, np, publish

import conefit

BYTES, CAP = 4 * 10**9, 512 * 2**20
BANDS, WIDTH, RANK = 224, 1200, 6
# The name, the stored type, the order of the axes (line, pixel, band), and more of the header.
SCENES = [
    (".npy, float32", "<f4", (0, 1, 2), None),
    ("ENVI BIL, float32, 20% no-data", "<f4", (0, 2, 1), "bil\ndata ignore value = -9999"),
    ("ENVI BSQ, int16, scaled", "<i2", (2, 0, 1), "bsq\nreflectance scale factor = 10000"),
    ("ENVI BIP, big-endian int16, scaled", ">i2", (0, 1, 2), "bip\nreflectance scale factor = 1e4"),
]


def write_scene(folder, dtype, axes, more):
    """A generated strip, repeated down the image. Returns the file and its number of pixels."""
    dtype, strip = np.dtype(dtype), 200
    scene = conefit.make_scene(height=strip, width=WIDTH, bands=BANDS, materials=RANK)
    np.save(folder / "spectra.npy", scene.W.astype("f4"))
    cube = (scene.cube * (1e4 if dtype.kind == "i" else 1)).astype(dtype)
    if more and "ignore" in more:
        cube[:, : WIDTH // 10] = cube[:, -WIDTH // 10 :] = -9999
    repeats = -(-BYTES // cube.nbytes)
    path, lines = folder / ("scene.img" if more else "scene.npy"), repeats * strip
    with path.open("wb") as file:
        if more is None:
            form = {"descr": dtype.str, "fortran_order": False, "shape": (lines, WIDTH, BANDS)}
            np.lib.format.write_array_header_1_0(file, form)
        stored = np.ascontiguousarray(cube.transpose(axes))
        for part in stored if axes[0] == 2 else [stored]:
            file.writelines([part] * repeats)
    if more:
        code, order = {"f": 4, "i": 2}[dtype.kind], int(dtype.byteorder == ">")
        path.with_suffix(".hdr").write_text(
            f"ENVI\nsamples = {WIDTH}\nlines = {lines}\nbands = {BANDS}\ndata type = {code}\n"
            f"byte order = {order}\ninterleave = {more}\n"
        )
    return path, lines * WIDTH


def clear(folder):
    shutil.rmtree(folder / "out", ignore_errors=True)
    os.sync()


def start(folder, *words):
    clear(folder)
    flags = ["-o", folder / "out", "--threads", THREADS, "--quiet"]
    return subprocess.Popen(
        map(str, [sys.executable, "-m", "conefit", *words, *flags]),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP)),
        stderr=subprocess.PIPE,
    )


def run(folder, *words):
    """The seconds of the whole process, its peak memory outside of files, and its summary."""
    process, peak, began = start(folder, *words), 0, time.perf_counter()
    while process.poll() is None:
        status = Path(f"/proc/{process.pid}/status").read_text().partition("RssAnon:")[2]
        peak = max(peak, int(status.split()[0]) * 1024 if status else 0)
        time.sleep(0.01)
    seconds = time.perf_counter() - began
    assert process.returncode == 0, process.stderr.read()
    return seconds, peak, json.loads((folder / "out/summary.json").read_text())


def read_and_write(path, size):
    """The seconds to read a file once, and to write so many bytes."""
    clear(path.parent)
    buffer, began = bytearray(2**20), time.perf_counter()
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass
    with tempfile.TemporaryFile(dir=path.parent) as file:
        file.writelines([buffer] * (size // len(buffer)))
        return time.perf_counter() - began


def interrupt(folder, words, after):
    """The seconds from Ctrl-C to the end of the process, which must leave all or nothing."""
    process = start(folder, *words)
    time.sleep(after)
    process.send_signal(signal.SIGINT)
    began = time.perf_counter()
    assert process.wait() == 130 or (folder / "out/summary.json").exists()
    assert (folder / "out/summary.json").exists() or not (folder / "out").exists()
    assert not list(folder.rglob(".*"))
    return time.perf_counter() - began


def table():
    yield from [
        f"Generated scenes of 4 GB with {BANDS} bands and {RANK} materials, from the page cache. The whole process",
        "is timed, with its maps and report, under `ulimit -d` of 512 MB. The floor is to read the file once and",
        "write as many bytes as the results have; `nnls`, the median of five, may take three times that. Memory is",
        "the peak outside of mapped files. Ctrl-C is the longest time to exit, when it comes at 25%, 50% and 75% of the run.",
        "",
    ]
    yield from header("Scene", "Command", "Time", "Over the floor", "Memory", "Ctrl-C", "Error")
    for name, *form in SCENES:
        with tempfile.TemporaryDirectory(dir=ROOT / "target") as folder:
            folder = Path(folder)
            path, pixels = write_scene(folder, *form)
            for words in [
                ("nnls", folder / "spectra.npy", path),
                ("unmix", path, "--rank", RANK),
                ("nmf", path, "--rank", RANK),
            ]:
                runs = []
                for _ in range(5 if words[0] == "nnls" else 1):
                    seconds, peak, summary = run(folder, *words)
                    assert summary["relative_error"] < 0.04 and summary["advice"] is None
                    assert (folder / "out/report.html").stat().st_size < 10**7
                    size = sum(it.stat().st_size for it in (folder / "out").rglob("*"))
                    runs.append((seconds, read_and_write(path, size), peak))
                seconds, floor, peak = map(statistics.median, zip(*runs, strict=True))
                stop = max(interrupt(folder, words, seconds * it) for it in (0.25, 0.5, 0.75))
                is_missed = words[0] == "nnls" and seconds > 3 * floor
                yield row(
                    f"{name}, {pixels / 1e6:.1f} million pixels" if words[0] == "nnls" else "",
                    f"`{words[0]}`",
                    duration(seconds),
                    f"{seconds / floor:.1f}x" + ", missed" * is_missed,
                    f"{peak / 2**20:.0f} MB",
                    duration(stop),
                    f"{summary['relative_error']:.2%}",
                )


if __name__ == "__main__":
    publish("scale", "Scenes larger than memory", [table])
