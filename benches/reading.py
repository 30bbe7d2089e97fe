"""``conefit.read`` beside each format's usual Python reader, on the public data.

Run it through ``cargo xtask bench reading``. ``--write`` puts the table in docs/performance.md.
"""

import re
import sys
from functools import partial

import h5py
import numpy as np
import pandas as pd
import peers
import rasterio
import scipy.io
import spectral
from pages import DATA, ROOT

import conefit


def mat(path, name):
    return scipy.io.loadmat(path, variable_names=[name])[name]


def hdf5(path, name):
    with h5py.File(path) as file:
        return file[name][()]


def tiff(path):
    with rasterio.open(path) as file:
        return file.read()


FILES = [
    ("leadfield/meg_8192x248.npy", "NumPy", np.load),
    ("spectra/mixtures.npz:many", "NumPy", lambda path, name: np.load(path)[name]),
    ("scenes/jasperRidge2_R198.mat:Y", "SciPy", mat),
    ("counts/TDT2.mat:fea", "SciPy", mat),
    ("scenes/Sandiego.mat:hsi", "h5py", hdf5),
    ("counts/visium/matrix.mtx.gz", "SciPy", lambda path: scipy.io.mmread(path).tocsc()),
    ("counts/COSMIC_v3.4_SBS_GRCh37.txt", "pandas", partial(pd.read_csv, sep="\t", index_col=0)),
    ("spectra/s07_AV95_envi.hdr", "Spectral Python", lambda path: spectral.envi.open(path).spectra),
    ("formats/geotiff/L7_ETMs.tif", "rasterio", tiff),
]


def total(values):
    values = values.data if scipy.sparse.issparse(values) else values
    return np.abs(np.asarray(values, dtype=float)).sum()


def main():
    lines = ["| File | Reader | Its time | Ours | Ratio |", "|---|---|--:|--:|--:|"]
    for source, peer, reader in FILES:
        path, *name = source.split(":")
        theirs = partial(reader, str(DATA / path), *name)
        ours = partial(conefit.read, str(DATA / source), raw=True)
        if not np.isclose(total(ours().values), total(theirs()), rtol=1e-12):
            sys.exit(f"{source}: the values differ from those of {peer}")
        slow, fast = (np.median(peers.measure(call, 0.5, 5)) * 1e3 for call in (theirs, ours))
        lines.append(
            f"| `{source}` | {peer} | {slow:.3g} ms | {fast:.3g} ms | {slow / fast:.1f}x |"
        )
    print(*lines, sep="\n")
    if "--write" in sys.argv:
        page = ROOT / "docs/performance.md"
        old = r"\| File \| Reader \|.*\n(\|.*\n)*"
        page.write_text(re.sub(old, "\n".join(lines) + "\n", page.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    main()
