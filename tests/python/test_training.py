import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tofro import HMM, Prior, Rules, emissions
from tofro.emissions import Emission

EVEN = np.full((2, 2), 0.5)
KINDS = ("spherical", "diagonal", "full", "tied")
SHAPES = [
    Emission("categorical", symbols=3),
    *(Emission(family, 2) for family in ("poisson", "bernoulli", "multinomial")),
    *(Emission("gaussian", 2, covariance=kind) for kind in KINDS),
    *(Emission("gaussian-mixture", 2, components=2, covariance=kind) for kind in KINDS),
]


def random_model(random, x, shape, has_silent, has_end):
    """Three emitting states with some edges missing, and perhaps a silent fourth."""
    count = 3 + has_silent
    weights = random.random((count, count + 1)) * (random.random((count, count + 1)) < 0.7)
    weights[:, 0] += 0.1
    weights[:, -1] = 0.1 * has_end
    weights[3:, 3:count] = 0
    weights /= weights.sum(1, keepdims=True)
    emission = HMM.initialise(x, 3, shape, seed=int(random.integers(99))).emissions
    return HMM(
        np.full(count, 1 / count),
        weights[:, :-1],
        emission,
        weights[:, -1] if has_end else None,
        silent=np.arange(count) == 3,
    )


@settings(max_examples=250, derandomize=True, deadline=None, database=None)
@given(
    st.integers(0, 10**6),
    st.sampled_from(SHAPES),
    st.booleans(),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)
def test_the_objective_never_falls_and_every_model_is_valid(
    seed, shape, has_silent, has_end, has_gaps, has_prior
):
    random = np.random.default_rng(seed)
    lengths = random.integers(1, 30, 3)
    x = random.integers(
        0, 2 if shape.family == "bernoulli" else 3, (lengths.sum(), shape.columns)
    ).astype(float)
    if shape.family.startswith("gaussian") and seed % 3:  # otherwise they are full of equal values
        x = (x + random.normal(size=x.shape)) * 10.0 ** random.integers(-6, 6)
    x[random.random(x.shape) < 0.15 * has_gaps] = np.nan
    model = random_model(random, x, shape, has_silent, has_end)
    prior = Prior(np.abs(model.emissions[0].parameters[0]), 2)
    rules = Rules(pseudocount=0.5, emission_priors=[prior]) if has_prior else None
    before = -np.inf
    for _ in range(12):
        model, step = model.update(model.statistics(x, lengths, weights=[1, 0.5, 3]), rules)
        assert step.objective >= before - (1e-3 if step.floored else 1e-9 * abs(step.objective))
        assert HMM.from_dict(model.to_dict()).to_dict() == model.to_dict()
        before = step.objective


def test_a_state_with_no_data_keeps_its_parameters():
    x = np.random.default_rng(0).normal(size=100)
    fit = HMM.gaussian(EVEN[0], EVEN, [0, 1e6], [1, 1]).train(x)
    assert fit.step.unused_states == 1
    assert fit.model.emissions[0].parameters[1].tolist() == [1e6, 1]
    assert_array_equal(fit.model.transitions[1], 0.5)


def test_fifty_zeros_and_a_hundred():
    fit = HMM.fit([0] * 50 + [100], 2, "gaussian")
    assert_allclose(fit.model.emissions[0].means.ravel(), [0, 100], atol=1e-9)
    assert fit.step.floored and np.isfinite(fit.log_likelihood)


def test_covariances_stay_definite_with_equal_columns():
    column = np.random.default_rng(0).normal(size=200).round()
    model = HMM.initialise(
        x := np.c_[column, column], 2, Emission("gaussian", 2, covariance="full")
    )
    for _ in range(20):
        model, _ = model.update(model.statistics(x))
        assert (np.linalg.eigvalsh(model.emissions[0].covariances) > 0).all()


def test_float32_far_from_zero():
    x = np.random.default_rng(0).normal(1e4, 0.1, 5000).astype(np.float32)
    assert_allclose(
        HMM.fit(x, 1, "gaussian").model.emissions[0].covariances, x.astype(float).var(), rtol=1e-9
    )


def test_scatter_is_about_frozen_means():
    x = np.array([1.0, 2, 6])
    fit = HMM.gaussian([1], [[1]], [1], [1]).train(x, rules=Rules(freeze=["means"]))
    assert_allclose(fit.model.emissions[0].parameters, [[1, 26 / 3]])
    assert fit.free_parameters == 1


def test_the_report_is_true_of_the_model_returned():
    x = np.random.default_rng(0).poisson([2, 9], (100, 2)).ravel()
    start = HMM(EVEN[0], EVEN, emissions.poisson([4, 5]))
    cut_short, finished = start.train(x, iterations=2), start.train(x)
    assert (cut_short.converged, cut_short.iterations, finished.converged) == (False, 2, True)
    assert_allclose(cut_short.log_likelihood, cut_short.model.score(x), rtol=1e-14)


@pytest.fixture
def coins():
    return HMM.categorical([0.3, 0.7], [[0.6, 0.4], [0.1, 0.9]], [[0.8, 0.2], [0.3, 0.7]])


def test_a_weight_of_two_is_listing_twice_and_statistics_merge(coins):
    first, second = [0, 0, 1, 0], [1, 1, 0]
    weighted = coins.statistics(first + second, [4, 3], weights=[2, 1])
    assert_allclose(weighted.values, coins.statistics(first + first + second, [4, 4, 3]).values)
    assert_allclose(
        weighted.values, (coins.statistics(first) + coins.statistics(first + second, [4, 3])).values
    )


def test_known_states(coins):
    x = [0, 0, 1, 1, 0]
    counted = coins.train(x, known=[0, 0, 0, 1, 1]).model
    assert_allclose(counted.transitions, [[2 / 3, 1 / 3], [0, 1]])
    assert_allclose(counted.emissions[0].parameters, [[2 / 3, 1 / 3], [0.5, 0.5]])
    logs = np.log(coins.emissions[0].parameters.T[x])
    logs[2, 1] = -np.inf
    constrained = HMM(coins.start, coins.transitions, emissions.scores(2))
    assert_allclose(coins.posteriors(x, known=[-1, -1, 0, -1, -1]), constrained.posteriors(logs))


def test_a_fit_does_not_depend_on_threads():
    x = HMM.gaussian(EVEN[0], [[0.9, 0.1], [0.2, 0.8]], [4, 0], [1, 2]).sample(20_000, seed=0)[0]
    one, two = (HMM.fit(x, 2, "gaussian", restarts=3, threads=threads).model for threads in (1, 2))
    assert one.to_dict() == two.to_dict()
    assert_allclose(one.emissions[0].parameters, [[0, 2], [4, 1]], atol=0.1)
