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
