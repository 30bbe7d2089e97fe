"""Files that NumPy and SciPy wrote."""

import pickle

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import conefit


@pytest.mark.parametrize("shape", [(5,), (5, 4), (5, 4, 3), (5, 0)], ids=str)
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["f8", "f4", "u2", "i1", ">i8"])
def test_npy_files_keep_their_shape_and_type(tmp_path, shape, order, dtype):
    values = np.random.default_rng(0).integers(0, 100, shape).astype(dtype, order=order)
    np.save(tmp_path / "a.npy", values)
    found = conefit.read(tmp_path / "a.npy").values
    assert_array_equal(found, values.astype(values.dtype.newbyteorder("=")), strict=True)


def test_a_mat_file_gives_its_variable_and_picture(tmp_path):
    path, Y = tmp_path / "scene.mat", np.arange(18.0).reshape(3, 6)
    scipy.io.savemat(path, {"Y": Y, "M": np.eye(3), "nRow": 2, "nCol": 3})
    for data in [conefit.read(f"{path}:Y"), pickle.loads(pickle.dumps(conefit.read(path, "Y")))]:
        assert_array_equal(data.values, Y)
        assert (data.variable, data.image) == ("Y", (2, 3, "F"))
    assert_allclose(conefit.nnls(conefit.read(path, "M"), data).x, Y)
    with pytest.raises(ValueError, match="choose a variable"):
        conefit.read(path)


def test_a_sparse_variable_stays_sparse(tmp_path):
    S = scipy.sparse.csc_array([[0, 2.5, 0], [1, 0, 0]])
    scipy.io.savemat(tmp_path / "s.mat", {"S": S})
    data = conefit.read(tmp_path / "s.mat")
    assert isinstance(data.values, scipy.sparse.csc_array)
    assert_array_equal(data.values.toarray(), S.toarray())
    assert_allclose(conefit.nnls(np.eye(2), data).x, S.toarray())


def test_absent_and_damaged_files_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="a.npy"):
        conefit.read(tmp_path / "a.npy")
    np.save(tmp_path / "a.npy", np.ones(100))
    (tmp_path / "a.npy").write_bytes((tmp_path / "a.npy").read_bytes()[:-8])
    with pytest.raises(ValueError, match="a.npy: the file is truncated"):
        conefit.read(tmp_path / "a.npy")


def test_large_integers_and_complex_values_are_exact(tmp_path):
    Z = np.array([[1 + 2j, 0], [complex(3, np.inf), -1j]], np.complex64)
    for values in [np.array([[2**63 - 1, -(2**53) - 1]]), Z]:
        np.save(tmp_path / "a.npy", values)
        assert_array_equal(conefit.read(tmp_path / "a.npy").values, values, strict=True)
    with pytest.raises(TypeError, match="real"):
        conefit.nnls(np.eye(2), conefit.read(tmp_path / "a.npy"))
    S = scipy.sparse.csc_array([[1j, 0], [2, 3 - 1j]])
    scipy.io.savemat(tmp_path / "s.mat", {"S": S})
    assert_array_equal(conefit.read(tmp_path / "s.mat").values.toarray(), S.toarray())


def table(folder, text, **options):
    (folder / "table.csv").write_text(text, encoding="utf-8")
    return conefit.read(folder / "table.csv", **options)


def test_labelled_rows_are_matched_with_their_weights(tmp_path):
    A = table(tmp_path, "type,p,q\na,4,0\nb,1,1\nc,0,2\n")
    b = table(tmp_path, "id;c;a;b\nx;6,0;8,0;99,5\n", samples="rows", decimal="comma")
    assert (A.sample_names, b.feature_names) == (["p", "q"], ["c", "a", "b"])
    assert_allclose(conefit.nnls(A, b, weights=[1, 1, 0]).x, [[2], [3]])
    assert_allclose(conefit.sparse_nnls(A, b, 2, weights=[1, 1, 0]).x, [[2], [3]])
    b.feature_names[2] = "d"
    with pytest.raises(ValueError, match='match="intersect"'):
        conefit.nnls(A, b)
    assert_allclose(conefit.nnls(A, b, match="intersect").x, [[2], [3]])
    assert_allclose(conefit.nnls(A, b, match="position").x, conefit.nnls(A.values, b.values).x)


def test_a_scene_is_decoded_and_fitted_by_a_library_with_gaps(tmp_path):
    stored = np.array([[[650, 7, 450, 350], [-1, -1, -1, -1]]], "<i2")
    stored.transpose(2, 0, 1).tofile(tmp_path / "scene.img")
    (tmp_path / "scene.hdr").write_text(
        "ENVI\nsamples = 2\nlines = 1\nbands = 4\ndata type = 2\ninterleave = bsq\nbyte order = 0\n"
        "data ignore value = -1\nreflectance scale factor = 100\nbbl = {1, 0, 1, 1}\n"
        "wavelength units = nm\nwavelength = {450, 550, 650, 750}\n"
        "map info = {UTM, 1, 1, 500000, 4000000, 30, 30, 12, North, WGS-84}\n"
    )
    assert_array_equal(conefit.read(tmp_path / "scene.hdr", raw=True).values, stored, strict=True)
    scene = conefit.read(tmp_path / "scene.hdr")
    assert_array_equal(scene.values, np.where(stored < 0, np.nan, stored / 100))
    assert (scene.bad_bands, scene.transform) == ([1], (500000, 30, 0, 4000000, 0, -30))

    lines = ["0.4,1,1,5", "0.5,1,1,4", "0.6,-1.23e34,1,3", "0.7,1,1,2", "0.8,1,1,1"]
    library = table(tmp_path, "\n".join(["wavelength (um),torn,flat,slope", *lines]))
    with pytest.warns(UserWarning, match="gaps: 1 of 3"):
        fit = conefit.nnls(library, scene, upper=[0, 9, 9])
    assert (fit.atoms, fit.empty_columns) == ([1, 2], 1)
    assert_allclose(fit.x[0, 0], [2, 1])


def test_sparse_matrices_are_matched_by_label():
    S = scipy.sparse.csc_array([[4.0, 0], [1, 1], [0, 2]])
    A = conefit.Dataset(S, feature_names=["a", "b", "c"])
    b = conefit.Dataset(scipy.sparse.csc_array([[6.0], [8], [5]]), feature_names=["c", "a", "b"])
    assert_allclose(conefit.nnls(A, b).x, [[2], [3]])
