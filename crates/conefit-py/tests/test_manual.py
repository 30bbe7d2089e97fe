"""The commands and the Python of the README and the manual, on generated files of those names."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pandas
import pytest
import scipy.io
import scipy.linalg
import scipy.sparse

import conefit

matplotlib.use("agg")
ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SCENE = conefit.make_scene(height=20, width=20, bands=60, materials=5)
RNG = np.random.default_rng(0)
W, X, T = SCENE.W, abs(SCENE.X), SCENE.wavelengths / 1000
FIELD = RNG.normal(size=(300, 20)) @ RNG.normal(size=(20, 120))
NAMES = {"A": W, "b": X[:, 0], "B": X, "X": X, "Y": X, "M": FIELD, "wavelengths": T}
NAMES |= {"new_signals": X[::2, :3], "other_wavelengths": T[::2], "x": FIELD[0], "y": FIELD[:, 0]}


def blocks(page, kind):
    return re.findall(rf"```{kind}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def write_envi(name, values, lines):
    values.astype("<f8").tofile(name)
    sizes = "lines = {}\nsamples = {}\nbands = {}".format(*values.shape)
    axis = f"wavelength units = Micrometers\nwavelength = {{{', '.join(map(str, T))}}}"
    header = f"ENVI\n{sizes}\ndata type = 5\ninterleave = bip\n{axis}\n{lines}\n"
    Path(name).with_suffix(".hdr").write_text(header)


def command(*words):
    subprocess.run([sys.executable, "-m", "conefit", *words], check=True, capture_output=True)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arrays = {"spectra": W, "Y": X, "t": T, "matrix": FIELD, "leadfield": FIELD}
    for name, values in (arrays | {"vectors": np.ones((16, 2))}).items():
        np.save(name, values)
    tables = {"scene": {"Y": X}, "transform": {"H": scipy.linalg.hadamard(16, float)}}
    for name, variables in (tables | {"faces": {"X": RNG.random((361, 60))}}).items():
        scipy.io.savemat(f"{name}.mat", variables)
    for name, values in {"spectra": X, "known": W[:, :1]}.items():
        table = pandas.DataFrame(values, pandas.Index(T, name="wavelength (um)"))
        table.add_prefix("s").to_csv(f"{name}.csv")
    write_envi("scene.img", SCENE.cube, "")
    for name in ("library.sli", "usgs.sli"):
        write_envi(name, W.T[..., None], "file type = ENVI Spectral Library")
    Path("counts").mkdir()
    for name in ("counts.mtx", "counts/matrix.mtx"):
        scipy.io.mmwrite(name, scipy.sparse.coo_matrix(RNG.poisson(X[:, :50])))
    for name, count in {"features": 60, "barcodes": 50}.items():
        Path(f"counts/{name}.tsv").write_text("".join(f"id{at}\n" for at in range(count)))
    np.save("rgb", conefit.make_sparse_separable().X.T.reshape(5, 5, 3))
    np.save("eye", np.eye(3))
    command("nnls", "eye.npy", "rgb.npy", "--format", "tif", "-o", "picture")
    Path("picture/coefficients.tif").rename("rgb.tif")


@pytest.mark.parametrize(
    "page", [it for it in PAGES if blocks(it, "(?:sh|python)")], ids=lambda it: it.name
)
def test_the_examples_of_a_page_run(page, files):
    for line in "".join(blocks(page, "sh")).splitlines():
        if (words := shlex.split(line, comments=True))[:1] == ["conefit"]:
            command(*words[1:], *([] if "--force" in words else ["--force"]))
    command("nnls", "spectra.npy", "Y.npy", "--front", "--force")
    names = NAMES | {"conefit": conefit, "numpy": np, "pandas": pandas}
    for block in blocks(page, "python"):
        exec(block, names)


@pytest.mark.parametrize("page", PAGES, ids=lambda it: it.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8")) if anchor else []
        slugs = [re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings]
        assert target.exists() and (not anchor or anchor in slugs), f"{name}#{anchor}"
