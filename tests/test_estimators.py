"""scikit-learn's own checks, as far as they apply to inputs that are not tables of numbers."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks

import hoplearn as hl
from hoplearn.core.names import resolve
from hoplearn.tasks import KINDS
from tests.apps.malware.made_up import traces
from tests.apps.ratings.made_up import ratings
from tests.apps.text.made_up import documents

WITHOUT_DATA = """
    check_estimator_cloneable check_estimator_repr check_no_attributes_set_in_init check_mixin_order
    check_parameters_default_constructible check_get_params_invariance check_set_params check_valid_tag_types
    check_do_not_raise_errors_in_init_or_set_params check_estimator_tags_renamed
""".split()  # noqa: SIM905
# A matrix of whole numbers is also a padded table of API ids.
ON_CALLS = """
    check_fit_score_takes_y check_dont_overwrite_parameters check_estimators_fit_returns_self
    check_estimators_overwrite_params check_estimators_pickle check_pipeline_consistency check_fit_idempotent
    check_methods_sample_order_invariance check_methods_subset_invariance check_classifiers_classes
    check_classifiers_one_label check_classifiers_regression_target check_fit_check_is_fitted
    check_dict_unchanged
""".split()  # noqa: SIM905
RATINGS = ratings(24, 16, share=0.5)[0]
ON_ROWS = {
    "malware": (hl.MalwareDetector("ngrams"), *traces(10)),
    "text": (hl.TextClassifier(epochs=2), *documents(30)),
    "ratings": (
        hl.RatingCompleter(epochs=1),
        RATINGS[["user", "item"]].to_numpy().tolist(),
        RATINGS["rating"],
    ),
}


def estimator(kind):
    return resolve(KINDS[kind].model)(**{"arms": ["a", "b"]} if kind == "linucb" else {})


@pytest.mark.parametrize("kind", KINDS)
def test_the_conventions_that_need_no_data(kind):
    for check in WITHOUT_DATA:
        getattr(estimator_checks, check)(kind, estimator(kind))


@pytest.mark.parametrize("kind", sorted(KINDS.keys() - {"linucb"}))  # A bandit chooses before it learns.
def test_an_unfitted_model_says_so(kind, tmp_path):
    estimator_checks.check_estimators_unfitted(kind, estimator(kind))
    with pytest.raises(NotFittedError):
        estimator(kind).save(tmp_path / "model.hop")


@pytest.mark.parametrize("check", ON_CALLS)
def test_the_detector_on_scikit_learns_own_data(check):
    getattr(estimator_checks, check)("MalwareDetector", hl.MalwareDetector("ngrams", n_folds=2))


@pytest.mark.parametrize("kind", ON_ROWS)
def test_fitting_keeps_the_settings_and_rows_are_answered_one_by_one(kind):
    model, X, y = ON_ROWS[kind]
    model = clone(model).set_params(random_state=0)
    settings = model.get_params()
    assert model.fit(X, y) is model
    assert model.get_params() == settings
    method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    answers, copy = getattr(model, method)(X), pickle.loads(pickle.dumps(model))
    np.testing.assert_allclose(getattr(copy, method)(X[:2:-1]), answers[:2:-1], rtol=1e-4)
    np.testing.assert_array_equal(getattr(model.fit(X, y), method)(X), answers)
