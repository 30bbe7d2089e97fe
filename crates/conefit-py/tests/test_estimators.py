"""The scikit-learn estimators."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator
from support import check_optimal, problem

import conefit


@pytest.mark.parametrize(
    "estimator",
    [
        conefit.NNLSCoder(),
        conefit.NNLSCoder(sum="eq", l2=0.1),
        conefit.NNLSCoder(k=2, sum="le"),
        conefit.SeparableNMF(),
        conefit.FunctionalNMF(),
        conefit.NMF(),
        conefit.NMF(2, beta_loss="kullback-leibler", solver="mu"),
        conefit.SeparableNMF(2, method="svca", p=1, sum="eq"),
    ],
    ids=str,
)
def test_scikit_learns_checks_pass(estimator):
    checks = check_estimator(estimator, on_skip=None)
    skipped = {check["check_name"] for check in checks if check["status"] != "passed"}
    assert skipped <= {"check_array_api_input"}


def test_the_coder_takes_samples_and_atoms_in_rows():
    A, B = problem()
    options = {"upper": 0.3, "l1": 0.1}
    coder = conefit.NNLSCoder(A.T, **options)
    codes = coder.fit_transform(B.T)
    check_optimal(A, B, codes.T, **options)
    assert_allclose(coder.inverse_transform(codes), codes @ A.T)
    assert coder.transform(B.T.astype(np.float32)).dtype == np.float32


@pytest.mark.parametrize(
    "options",
    [
        {"k": 2, "method": "nnomp"},
        {"k": 0, "always": 0, "node_limit": 1000},
        {"groups": list("abacb"), "shade": True},
    ],
    ids=str,
)
def test_sparse_codes_are_those_of_sparse_nnls(options):
    A, B = problem()
    codes = conefit.NNLSCoder(A.T, **options).fit_transform(B.T)
    assert_allclose(codes.T, conefit.sparse_nnls(A, B, **options).x)


def test_a_pipeline_gets_named_columns_with_shade_and_gaps():
    frame = pd.DataFrame({"red": [0.25, np.nan], "green": [0.25, 0.5]}, index=["a", "b"])
    coder = conefit.NNLSCoder([[1, 1]], shade=True, missing="omit")
    codes = make_pipeline(coder).set_output(transform="pandas").fit_transform(frame)
    assert (list(codes.index), list(codes)) == (["a", "b"], ["nnlscoder0", "nnlscoder1"])
    assert_allclose(codes, [[0.25, 0.75], [0.5, 0.5]])
    assert_allclose(coder.inverse_transform(codes), [[0.25, 0.25], [0.5, 0.5]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dictionary": np.eye(2)}, "3 features"),
        ({"sum": "one"}, "sum is"),
        ({"k": 1, "l1": 0.5}, "k cannot be combined with l1"),
        ({"always": [0]}, "without k or groups"),
        ({"groups": [0, 1]}, "2 labels"),
    ],
)
def test_fit_refuses_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        conefit.NNLSCoder(**options).fit(np.eye(3))


def test_separable_nmf_learns_components_and_encodes_new_samples():
    scene = conefit.make_scene(height=30, width=40, bands=25, materials=3)
    train, test = scene.X.T[::2], scene.X.T[1::2]
    model = conefit.SeparableNMF(fixed=scene.W.T[:1]).fit(train)
    assert model.n_components_ == 3
    assert conefit.compare(model.components_.T, scene.W).sad_degrees.mean < 1
    check_optimal(model.components_.T, test.T, model.transform(test).T)
    residual = model.inverse_transform(model.transform(train)) - train
    assert model.reconstruction_err_ == pytest.approx(np.linalg.norm(residual))
