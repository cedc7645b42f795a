"""A pytest plugin that puts tofro's estimators under hmmlearn's names, for hmmlearn's own tests."""

import hmmlearn.hmm
import pytest

import tofro.hmm

NAMES = ("CategoricalHMM", "GaussianHMM", "GMMHMM", "MultinomialHMM", "PoissonHMM")
LEFT_OUT = {
    "test_underflow_from_scaling[scaling]": "it demands an underflow, and tofro has none",
    "test__check_and_set_categorical_n_features": "it asks a private method for checks that tofro makes elsewhere",
    "test__check_and_set_multinomial_n_features_n_trials": "the same",
}

for name in NAMES:
    setattr(hmmlearn.hmm, name, getattr(tofro.hmm, name))


@pytest.fixture(autouse=True)
def only_ours_are_made(request, monkeypatch):
    for start, reason in LEFT_OUT.items():
        if request.node.name.startswith(start):
            pytest.skip(reason)
    made, keep = [], tofro.hmm.BaseHMM._keep_arguments
    monkeypatch.setattr(
        tofro.hmm.BaseHMM,
        "_keep_arguments",
        lambda self, given: (made.append(self), keep(self, given)),
    )
    monkeypatch.setattr(
        hmmlearn.base._AbstractHMM,
        "__init__",
        lambda *_, **__: pytest.fail("hmmlearn's class was used"),
    )
    yield
    assert made, "the test made no estimator of tofro's"
