import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats

import tofro
from tofro import HMM, emissions

START, MOVES = np.array([0.6, 0.4]), np.array([[0.8, 0.2], [0.3, 0.7]])
MEANS = np.array([[0.0, 1, 2], [3, 1, -1]])
MATRICES = np.array(
    [[[2, 0.5, 0.2], [0.5, 1, -0.3], [0.2, -0.3, 1]], [[1, -0.6, 0], [-0.6, 3, 0.4], [0, 0.4, 0.5]]]
)
SHARES = np.array([[0.2, 0.3, 0.5], [0.7, 0.25, 0.05]])


def normal(covariances, state, row):
    seen = ~np.isnan(row)
    return stats.multivariate_normal(
        MEANS[state, seen], covariances[state][np.ix_(seen, seen)]
    ).logpdf(row[seen])


def multinomial(state, row):
    seen = ~np.isnan(row)
    return stats.multinomial.logpmf(
        row[seen], row[seen].sum(), SHARES[state, seen] / SHARES[state, seen].sum()
    )


# Each family, and SciPy's log-density of a row in a state.
FAMILIES = {
    "spherical": (
        emissions.gaussian(MEANS, [1, 2]),
        lambda k, x: normal([np.eye(3), 2 * np.eye(3)], k, x),
    ),
    "diagonal": (
        emissions.gaussian(MEANS, SHARES),
        lambda k, x: normal(SHARES[..., None] * np.eye(3), k, x),
    ),
    "full": (emissions.gaussian(MEANS, MATRICES), lambda k, x: normal(MATRICES, k, x)),
    "tied": (
        emissions.gaussian(MEANS, MATRICES[0], "tied"),
        lambda k, x: normal(MATRICES[[0, 0]], k, x),
    ),
    "mixture": (
        emissions.gaussian_mixture(MOVES, [MEANS, MEANS], [MATRICES, MATRICES]),
        lambda k, x: special.logsumexp([normal(MATRICES, part, x) for part in (0, 1)], b=MOVES[k]),
    ),
    "poisson": (
        emissions.poisson(SHARES * [5, 60, 900]),
        lambda k, x: np.nansum(stats.poisson.logpmf(x, SHARES[k] * [5, 60, 900])),
    ),
    "bernoulli": (
        emissions.bernoulli(SHARES),
        lambda k, x: np.nansum(stats.bernoulli.logpmf(x, SHARES[k])),
    ),
    "multinomial": (emissions.multinomial(SHARES), multinomial),
    "product": (
        [emissions.categorical(SHARES), emissions.poisson([1, 4])],
        lambda k, x: (
            (0 if np.isnan(x[0]) else np.log(SHARES[k, int(x[0])]))
            + np.nansum(stats.poisson.logpmf(x[1:], [1, 4][k]))
        ),
    ),
}


def log_forward(start, transitions, log_densities):
    with np.errstate(divide="ignore"):
        alpha, logs = np.log(start) + log_densities[0], np.log(transitions)
    for row in log_densities[1:]:
        alpha = special.logsumexp(alpha[:, None] + logs, axis=0) + row
    return special.logsumexp(alpha)


@pytest.mark.parametrize("isa", ["avx512", "avx2", "baseline"])
@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("name", FAMILIES)
def test_families_agree_with_scipy(name, gaps, isa, monkeypatch):
    monkeypatch.setenv("TOFRO_ISA", isa)
    emission, density = FAMILIES[name]
    model = HMM(START, MOVES, emission)
    x = model.sample(75, seed=1, trials=20)[0].astype(float)
    if gaps:
        x[::10] = x[3::7, 0] = x[5::9, -1] = np.nan
    logs = np.array([[0 if np.isnan(row).all() else density(k, row) for k in (0, 1)] for row in x])
    assert_allclose(model.score(x), log_forward(START, MOVES, logs), rtol=1e-11)
    assert_allclose(
        model.posteriors(x), HMM(START, MOVES, emissions.scores(2)).posteriors(logs), atol=1e-10
    )


@pytest.mark.parametrize("name", FAMILIES)
def test_models_are_saved_to_the_same_bits(name, program):
    model = HMM(
        START, MOVES * 0.9, FAMILIES[name][0], [0.1, 0.1], names=['a"', "é"], labels=["x", "x"]
    )
    model.save(program.folder / "m.json")
    x = HMM(START, MOVES, FAMILIES[name][0]).sample(20, seed=0)[0]
    np.save(program.folder / "x.npy", x)
    program(
        "hmm",
        "train",
        "x.npy",
        "--model",
        "m.json",
        "--freeze",
        "start,transitions,emissions",
        "-o",
        "again.json",
    )
    for again in (HMM.load(program.folder / "again.json"), pickle.loads(pickle.dumps(model))):
        assert again.to_dict() == model.to_dict() and again.score(x) == model.score(x)


@pytest.mark.parametrize("name", FAMILIES)
def test_training_recovers_what_was_sampled(name):
    truth = HMM(START, MOVES, FAMILIES[name][0])
    x, states = truth.sample(60_000, seed=2, trials=9)
    x = np.where(np.random.default_rng(0).random(x.shape) < 0.1, np.nan, x)
    fitted = truth.train(x, known=states, iterations=8).model
    assert_allclose(fitted.transitions, MOVES, atol=0.01)
    for got, want in zip(fitted.emissions, truth.emissions, strict=True):
        assert_allclose(
            got.parameters, want.parameters, rtol=0.06 if name != "poisson" else 0.02, atol=0.04
        )


def test_far_off_gaussians_stay_finite():
    x = np.array([0, 50.0])
    model = HMM.gaussian([0.5, 0.5], np.eye(2), [0, 1], [1, 1])
    assert_allclose(
        model.score(x),
        log_forward([0.5, 0.5], np.eye(2), stats.norm.logpdf(x[:, None], [0, 1])),
        rtol=1e-13,
    )
    random = np.random.default_rng(0)
    ring, means, x = (
        (np.eye(6) + np.roll(np.eye(6), 1, 1)) / 2,
        random.normal(size=(6, 35)),
        random.normal(size=(300, 35)),
    )
    logs = stats.norm.logpdf(x[:, None], means, 0.01).sum(-1)
    model = HMM.gaussian(np.eye(6)[0], sparse.csr_array(ring), means, np.full(6, 1e-4))
    assert_allclose(model.score(x), log_forward(np.eye(6)[0], ring, logs), rtol=1e-12)
    assert_allclose(model.posteriors(x).sum(1), 1)


def test_a_profile_with_delete_states_equals_enumeration():
    matches = [[0.9, 0.1], [0.2, 0.8], [0.6, 0.4]]
    states = []
    for column in range(3):
        onward = (
            {"to": {f"M{column + 1}": 0.7, f"D{column + 1}": 0.3}} if column < 2 else {"end": 1}
        )
        states += [
            {"name": f"M{column}", "emit": dict(zip("ab", matches[column], strict=True)), **onward},
            {"name": f"D{column}", **onward},
        ]
    model = HMM.from_dict(
        {"tofro": 1, "alphabet": ["a", "b"], "start": {"M0": 0.7, "D0": 0.3}, "states": states}
    )
    for word in ("", "b", "ab", "bba"):
        paths = [
            np.prod([matches[c]["ab".index(s)] for c, s in zip(used, word, strict=True)])
            for used in itertools.combinations(range(3), len(word))
        ]
        moves = 0.7 ** len(word) * 0.3 ** (3 - len(word))
        assert_allclose(
            np.exp([model.score(word), model.viterbi(word)[0]]),
            [moves * sum(paths), moves * max(paths)],
        )


@pytest.mark.parametrize("transitions", [MOVES, [[0.9, 0.1], [0, 1]]])
@pytest.mark.parametrize("ahead", [0, 3])
def test_filtering_is_causal_and_can_be_streamed(transitions, ahead):
    model = HMM.gaussian(START, transitions, [0, 3], [1, 1])
    x = np.random.default_rng(0).normal(1.5, 3, 3000)
    whole = model.filter(x, ahead=ahead)
    assert_allclose(whole, model.filter(x) @ np.linalg.matrix_power(transitions, ahead), atol=1e-13)
    for length in (1, 100, 1500):
        assert_array_equal(model.filter(x[:length], ahead=ahead), whole[:length])
    stream = model.stream(ahead)
    pieces = [stream.feed(piece) for piece in np.split(x[:2000], [1, 1, 700])]
    with pytest.raises(ValueError, match="position 2002"):
        stream.feed([0, np.inf])
    assert_allclose(np.concatenate([*pieces, stream.feed(x[2000:])]), whole, atol=1e-13)


def test_sampled_paths_and_sequences_have_the_exact_probabilities(examples):
    model = HMM.load(examples / "models/taga.json")
    paths = model.sample_paths("TAGA", 40_000, seed=0)
    assert_allclose(np.eye(4)[paths].mean(0), model.posteriors("TAGA"), atol=0.01)
    assert_allclose((paths == [0, 0, 2, 2]).all(1).mean(), 0.00013824 / 0.00046224, atol=0.01)
    drawn = [model.sample(seed=seed)[0].ravel().tolist() for seed in range(20_000)]
    for word in ([0, 1], [3, 2], [0, 0, 1]):
        assert_allclose(drawn.count(word) / len(drawn), np.exp(model.score(word)), atol=0.004)


def test_legal_decoding_keeps_to_edges():
    moves = [[1, 0, 0, 0], [0, 0, 0, 1], [0, 0, 0, 1], [0, 0, 0, 1]]
    model = HMM.categorical([0.4, 0.3, 0.3, 0], moves, np.ones((4, 1)))
    assert model.decode([0, 0], method="posterior")[1].tolist() == [0, 3]
    score, path = model.decode([0, 0], method="legal")
    assert (score, path.tolist()) == (pytest.approx(0.9), [1, 3])
    assert_allclose(model.transition_counts([0, 0]), model.start[:, None] * moves)


def test_a_rate_of_zero():
    model = HMM([1], [[1]], emissions.poisson([0]))
    assert model.score([0, 0]) == 0
    with pytest.raises(tofro.ImpossibleError, match="position 2"):
        model.posteriors([0, 1])
    with pytest.raises(ValueError, match="position 2: the value 0.5 is not a count"):
        model.score([0, 0.5])


def test_symbols_in_every_form():
    model = HMM.categorical(START, MOVES, SHARES, alphabet=["sun", "fog", "rain"])
    want = model.score([2, np.nan, 0])
    for x in (
        ["rain", None, "Sun"],
        ["rain", np.nan, "sun"],
        pd.Series(["rain", pd.NA, "sun"], dtype="string"),
        np.ma.masked_less([2, -1, 0], 0),
    ):
        assert model.score(x) == want
    with pytest.raises(ValueError, match="position 2: the symbol 'hail'"):
        model.score(["sun", "hail"])
    with pytest.raises(ValueError, match="lengths sum to 2, but the data have 3"):
        model.score([0, 1, 2], [1, 1])


def tied_edges(kind, random):
    if kind == "dense":
        return np.ones((7, 7), bool)
    if kind == "scattered":
        return np.eye(200, dtype=bool) | np.eye(200, dtype=bool)[
            random.integers(0, 200, (2, 200))
        ].any(0)
    return np.triu(np.tri(8, k=2 if kind == "skips" else 1, dtype=bool))


@pytest.mark.parametrize("length", [30, 301])
@pytest.mark.parametrize("kind", ["dense", "left to right", "skips", "scattered"])
def test_ties_go_to_the_lowest_predecessor_in_every_kernel(kind, length):
    random = np.random.default_rng(5)
    edges = tied_edges(kind, random)
    states, transitions = len(edges), edges / 8
    ends = 1 - transitions.sum(1)
    likes = random.integers(0, 2, states)
    model = HMM.categorical(
        np.full(states, 1 / states), transitions, np.where(np.eye(2)[likes], 0.75, 0.25), end=ends
    )
    x = random.integers(0, 2, length)
    matches, pointers = (likes == x[0]).astype(int), []
    for symbol in x[1:]:
        ways = np.where(edges, matches[:, None], -1)
        pointers.append(ways.argmax(0))
        matches = ways.max(0) + (likes == symbol)
    path = [np.argmax(matches * np.log(3) + np.log(ends))]
    for row in reversed(pointers):
        path.append(row[path[-1]])
    assert_array_equal(model.viterbi(x)[1], path[::-1])


def test_a_tie_through_a_silent_state_goes_to_the_lowest_origin():
    moves = np.eye(4)[[3, 2, 2, 2]]
    model = HMM.categorical([0.5, 0.5, 0, 0], moves, np.eye(2)[[0, 0, 1]], silent=[0, 0, 0, 1])
    assert model.viterbi([0, 1])[1].tolist() == [0, 2]


def test_a_short_sequence_of_costly_rows_has_the_same_bits_on_any_threads():
    random = np.random.default_rng(1)
    model = HMM.gaussian(
        np.full(5, 0.2),
        random.dirichlet(np.ones(5), 5),
        random.normal(0, 0.1, (5, 39)),
        [np.eye(39)] * 5,
    )
    x = random.normal(size=(200, 39))
    assert_array_equal(model.posteriors(x, threads=1), model.posteriors(x, threads=2))


def test_none_among_numbers_changes_nothing_else():
    x = [*range(12), *[2] * 12]
    fitted = HMM.fit([*x, None], 1, "categorical").model
    assert_allclose(fitted.emissions[0].parameters[0], np.bincount(x) / 24)
    with pytest.raises(ValueError, match="position 2: the symbol '7'"):
        HMM.categorical([1], [[1]], [[0.25] * 4], alphabet="ACGT").score([0, 7, None])


def test_a_fit_to_dna_has_the_four_bases():
    assert HMM.fit("ACGTNacgt", 1, "categorical").model.emissions[0].alphabet == tuple("ACGT")


def test_counts_beyond_64_bits_are_sampled_as_floats():
    assert_allclose(
        HMM([1], [[1]], emissions.poisson([[1e20]])).sample(3, seed=1)[0], 1e20, rtol=1e-6
    )
