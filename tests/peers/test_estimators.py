import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import hmmlearn.hmm
import numpy as np
import pandas as pd
import pytest
import sklearn.base
import sklearn.exceptions
import sklearn.model_selection
from numpy.testing import assert_allclose, assert_array_equal

from tofro import hmm

random = np.random.default_rng(0)
LENGTHS = [150, 1, 249]
REALS = random.normal(size=(400, 2)) + 3 * random.integers(0, 3, (80, 1)).repeat(5, 0)
KINDS = ("spherical", "diag", "full", "tied")
MEAN_PRIORS = {"means_prior": 1.5, "means_weight": 2}


def covariance_prior(kind):
    return 0.7 * np.eye(2) + 0.1 if kind in ("full", "tied") else 0.7


# The class, its arguments, its priors, and data.
CASES = [
    ("CategoricalHMM", {}, {"emissionprob_prior": 2.5}, random.integers(0, 4, (400, 1))),
    ("MultinomialHMM", {"n_trials": 6}, {}, random.multinomial(6, [0.2, 0.3, 0.5], 400)),
    ("PoissonHMM", {}, {"lambdas_prior": 30, "lambdas_weight": 9}, random.poisson(np.abs(REALS))),
    *(
        (
            "GaussianHMM",
            {"covariance_type": k},
            {**MEAN_PRIORS, "covars_prior": covariance_prior(k), "covars_weight": 5},
            REALS,
        )
        for k in KINDS
    ),
    *(
        (
            "GMMHMM",
            {"covariance_type": k, "n_mix": 2},
            {
                **MEAN_PRIORS,
                "weights_prior": 3,
                "covars_prior": covariance_prior(k),
                "covars_weight": 2,
            },
            REALS,
        )
        for k in KINDS
    ),
]


@pytest.mark.parametrize("with_priors", [False, True])
@pytest.mark.parametrize(("name", "arguments", "priors", "X"), CASES)
def test_iterations_follow_hmmlearn(name, arguments, priors, X, with_priors):
    priors = {**priors, "startprob_prior": 2, "transmat_prior": 1.5} if with_priors else {}
    theirs = getattr(hmmlearn.hmm, name)(3, n_iter=1, random_state=0, **arguments, **priors).fit(
        X, LENGTHS
    )
    theirs.set_params(init_params="", n_iter=8)
    theirs.monitor_ = hmmlearn.base.ConvergenceMonitor(-np.inf, 8, False)
    ours = hmm.from_hmmlearn(theirs).set_params(tol=-np.inf)
    ours.fit(X, LENGTHS), theirs.fit(X, LENGTHS)
    assert_allclose(ours.monitor_.history, theirs.monitor_.history, rtol=1e-8)
    for attribute in ours._attributes.values():
        attribute = "_covars_" if (name, attribute) == ("GaussianHMM", "covars_") else attribute  # noqa: PLW2901
        assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), rtol=1e-8, atol=1e-8)
    # hmmlearn counts a mixture's weights for one state only.
    for method in ("score", "predict_proba", *(() if name == "GMMHMM" else ("aic", "bic"))):
        assert_allclose(
            getattr(ours, method)(X, LENGTHS),
            getattr(theirs, method)(X, LENGTHS),
            rtol=1e-8,
            atol=1e-8,
        )
    for algorithm in ("viterbi", "map"):
        assert_allclose(
            ours.decode(X, LENGTHS, algorithm)[0],
            theirs.decode(X, LENGTHS, algorithm)[0],
            rtol=1e-8,
        )
    assert_allclose(ours.get_stationary_distribution(), theirs.get_stationary_distribution())
    assert hmm.from_model(ours.to_model()).score(X) == ours.to_model().score(X) == ours.score(X)


def test_pandas_pickle_clone_and_search():
    frame = pd.DataFrame(REALS, columns=["a", "b"])
    fitted = hmm.GaussianHMM(3, random_state=1).fit(frame)
    assert_array_equal(sklearn.base.clone(fitted).fit(REALS).means_, fitted.means_)
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).filter(frame), fitted.filter(REALS))
    assert repr(fitted) == "GaussianHMM(n_components=3, random_state=1)"
    search = sklearn.model_selection.GridSearchCV(
        hmm.GaussianHMM(random_state=0), {"n_components": [1, 3]}, cv=2
    )
    assert search.fit(REALS).best_params_ == {"n_components": 3}
    with pytest.raises(sklearn.exceptions.NotFittedError):
        hmm.GaussianHMM().score(REALS)


def test_monitors():
    class StopsAtThree(hmm.ConvergenceMonitor):
        converged = property(lambda self: self.iter == 3)

    estimator = hmm.GaussianHMM(3, n_iter=2, tol=1e-12).fit(REALS)
    assert estimator.monitor_.iter == 2 and not estimator.monitor_.converged
    estimator.n_iter, estimator.monitor_ = 50, StopsAtThree(0, 50, False)
    assert len(estimator.fit(REALS).monitor_.history) == 3


def test_hmmlearns_own_tests_pass_against_ours(tmp_path):
    folder = Path(hmmlearn.__file__).with_name("tests")
    files = [path for path in folder.glob("test_*_hmm*.py") if "variational" not in path.name]
    paths = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "hmmlearn_swap",
        "-p",
        "no:cacheprovider",
        "--rootdir",
        tmp_path,
        *files,
    ]
    result = subprocess.run(
        command,
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": paths, "HMMLEARN_SEED": "0"},
        capture_output=True,
        text=True,
        check=False,
    )
    print(result.stdout[-6000:])
    assert result.returncode == 0 and int(re.search(r"(\d+) passed", result.stdout)[1]) >= 180
