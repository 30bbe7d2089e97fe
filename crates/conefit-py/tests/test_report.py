"""Each kind of report.html, in headless Chromium without a network."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import conefit

NAMES = ("chromium", "chromium-browser", "google-chrome")
BROWSER = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, NAMES)), None)
QUIET = ["background-networking", "component-update", "sync", "quic"]
MARKUP = "<img src=x onerror=alert(1)>&amp;</style>"
pytestmark = pytest.mark.skipif(BROWSER is None, reason="no chromium on PATH or in CHROMIUM")

# The number of figures in each section.
MAPS = {"components": 1, "maps": 3, "residual": 1}
KINDS = {
    "demo": MAPS | {"maps": 5},
    "unmix cube.npy --rank auto": MAPS | {"rank": 1},
    "unmix tiny.npy --rank 3": MAPS,
    "nnls w.npy cube.npy --k 2 --front --mask mask.npy": MAPS | {"sparsity-fronts": 1},
    "nnls w.csv x.csv": {"components": 3, "coefficients": 1, "residual": 1},
    "nmf cube.npy --rank auto": MAPS | {"convergence": 1, "rank": 1},
    "nmf cube.npy --rank 3 --basis auto": MAPS | {"convergence": 1, "basis": 1},
    "nmf x.npy --rank 3 --feature-image 5x6": {
        "basis-images": 3,
        "coefficients": 1,
        "residual": 1,
        "convergence": 1,
    },
    "factor h.npy --method hierarchical": {"factor-supports": 4, "convergence": 1},
    "apply h.mat h.npy": {"factor-supports": 4},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    scene, H = conefit.make_scene(height=20, width=24, bands=30, materials=3), conefit.hadamard(16)
    arrays = {"cube": scene.cube, "tiny": 1e-290 * scene.cube, "x": scene.X, "w": scene.W}
    for name, values in (arrays | {"h": H.toarray(), "mask": np.tri(20, 24)}).items():
        np.save(folder / name, values)
    H.save(folder / "h.mat")
    for name, values in {"w": scene.W, "x": scene.X[:, :5]}.items():
        lines = [",".join(["name", *(f"{MARKUP}{at}" for at in range(values.shape[1]))])]
        lines += [",".join([f"{MARKUP}{at}x", *map(str, row)]) for at, row in enumerate(values)]
        (folder / f"{name}.csv").write_text("\n".join(lines))
    return folder


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = [f"--disable-{it}" for it in QUIET]
        yield playwright.chromium.launch(executable_path=BROWSER, args=flags)


def open_report(browser, folder, line):
    """The page, copied away from its folder, with the summary and the warnings of its run."""
    words = [sys.executable, "-m", "conefit", *line.split()]
    flags = ["-o", "out", "--force", "--json"]
    done = subprocess.run([*words, *flags], cwd=folder, capture_output=True, text=True, check=True)
    alone = shutil.copy(folder / "out/report.html", folder / "alone.html")
    page, faults = browser.new_context(offline=True).new_page(), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda it: faults.append(str(it)))
    page.on("request", lambda it: it.url.startswith((alone.as_uri(), "data:")) or faults.append(it))
    page.goto(alone.as_uri())
    assert not faults and alone.stat().st_size < 10**7
    return page, json.loads(done.stdout), done.stderr


@pytest.mark.parametrize("line", KINDS)
def test_a_report_shows_its_figures(browser, folder, line):
    page, summary, _ = open_report(browser, folder, line)
    count = "all => all.map(it => [it.id, it.querySelectorAll('figure').length])"
    assert dict(page.eval_on_selector_all("main section", count)) == KINDS[line]
    sizes = "all => all.map(it => it.naturalWidth ?? it.getBBox().width)"
    assert min(page.eval_on_selector_all("img, svg path", sizes)) > 0
    assert page.locator("img").count() == page.locator(".scale + .ends").count()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert summary["version"] in page.inner_text("#version")
    assert page.locator("#settings tr").count() and page.locator("#input tr").count()
    assert not page.locator("#advice").count()
    assert (MARKUP in page.inner_text("main")) == ("csv" in line)


def test_a_dictionary_in_other_units_is_called_out_with_a_flag_that_cures_it(browser, folder):
    np.save(folder / "counts.npy", 1e4 * np.load(folder / "cube.npy"))
    line = "nnls w.npy counts.npy --sum eq"
    page, summary, warnings = open_report(browser, folder, line)
    assert summary["advice"] in page.inner_text("#advice") and summary["advice"] in warnings
    assert "--scale 0.0001," in warnings
    _, summary, warnings = open_report(browser, folder, f"{line} --scale 0.0001")
    assert summary["relative_error"] < 0.05 and not warnings


def test_noise_in_every_map_stays_under_the_limit(browser, folder):
    np.save(folder / "eye.npy", np.eye(30))
    np.save(folder / "noise.npy", np.random.default_rng(0).integers(0, 256, (400, 400, 30), "u1"))
    page, *_ = open_report(browser, folder, "nnls eye.npy noise.npy")
    assert page.locator("#maps img").count() == 24 and "24 of 30" in page.inner_text("#maps")
