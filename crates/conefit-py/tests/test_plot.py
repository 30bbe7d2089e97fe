"""What `plot` draws, and what `repr` shows."""

import io

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose, assert_array_equal

import conefit

matplotlib.use("agg")
SCENE = conefit.make_scene(height=12, width=20, bands=30, materials=3)


def drawn(result, *arguments, **keywords):
    figure = result.plot(*arguments, **keywords)
    figure.savefig(io.BytesIO(), dpi=40)
    plt.close(figure)
    return figure


def maps(figure):
    return {it.get_title(): it.images[0].get_array() for it in figure.axes if it.images}


def axis_names(figure):
    return {it.get_xlabel() for it in figure.axes}


@pytest.mark.parametrize("order", "CF")
def test_samples_are_drawn_in_the_picture_and_over_the_axis_of_their_file(order):
    values = SCENE.cube.reshape((-1, 30), order=order).T
    data = conefit.Dataset(values, image=conefit.Image(12, 20, order), axis=SCENE.wavelengths)
    found = conefit.unmix(data, 3)
    figure = drawn(found, data, names=["a", "$b^$", "c"])
    expected = conefit.nnls(found.W, SCENE.cube)
    assert_allclose(maps(figure)["c"], expected.x[..., 2], atol=1e-12)
    assert_allclose(maps(figure)["residual"], expected.residual_norm)
    assert_array_equal(figure.axes[0].lines[1].get_xydata(), np.c_[data.axis, found.W[:, 1]])


def test_each_result_draws_its_own_curves():
    X = SCENE.X
    assert {"feature", "iteration", "rank"} <= axis_names(drawn(conefit.nmf(X, "auto")))
    smooth = conefit.functional_nmf(X, 3, t=SCENE.wavelengths)
    assert {"position", "knots"} <= axis_names(drawn(smooth))
    assert {"feature", "rank"} <= axis_names(drawn(conefit.extract(X, "auto")))
    front = conefit.pareto_front(SCENE.W, SCENE.cube, sum="eq")
    mean = drawn(front).axes[0].lines[-1].get_ydata()
    assert_allclose(mean, front.residual_norm.mean(axis=(1, 2)))
    F = conefit.hadamard(8)
    assert_array_equal(maps(drawn(F))["factor 1: 8 x 8"], F.factors[1].toarray() != 0)


def test_few_samples_get_bars_of_the_atoms_that_they_use():
    fit = conefit.nnls(np.eye(40), 3 * np.eye(40)[17])
    panel = drawn(fit).axes[0]
    assert [it.get_text() for it in panel.get_legend().texts] == ["component 17"]
    assert panel.patches[-1].get_height() == 3
    with pytest.raises(ValueError, match="1 names, but 40 components"):
        fit.plot(names=["a"])


def test_a_repr_is_short_and_has_the_outcome():
    assert repr(conefit.nnls([[1, 0], [0, 2], [0, 0]], [3, 0, 4])).split("\n  ")[3:] == [
        "relative_error  0.8",
        "nonzeros        1",
        "x               [3, 0]",
        "residual_norm   4",
    ]
    for found in (conefit.unmix(SCENE.cube, 3), conefit.nmf(SCENE.cube, 3)):
        assert "12 x 20 x 3 float64" in repr(found) and found.status in repr(found)
        assert len(repr(found)) < 400


def test_missing_samples_and_a_glint_do_not_distort_a_figure():
    Y = SCENE.X.copy()
    Y[:, 100:] = np.nan
    front = conefit.pareto_front(SCENE.W, Y, missing="omit")
    assert_allclose(
        drawn(front).axes[0].lines[-1].get_ydata(), front.residual_norm[:, :100].mean(axis=1)
    )
    cube = conefit.make_scene(height=40, width=40, bands=30, materials=3).cube
    cube[3, 4] *= 1000
    panels = drawn(conefit.unmix(cube, 3)).axes
    assert max(it.images[0].get_clim()[1] for it in panels if it.images) < 3
