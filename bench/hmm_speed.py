"""HMM inference and training through Python, beside hmmlearn, dynamax and pomegranate."""

import statistics
import time
import warnings
from collections.abc import Callable

import numpy as np
from common import figure, heading, milliseconds, ratio, row, table
from hmm_peers import PEERS, QUESTIONS, hmmlearn, tofro_calls

import tofro.hmm

random = np.random.default_rng(0)
LETTERS = dict(zip(PEERS, "hldcp", strict=True))


def distributions(rows: int, columns: int) -> np.ndarray:
    return random.dirichlet(np.full(columns, 2.0), rows)


def categorical(states: int, symbols: int, transitions: np.ndarray | None = None) -> tofro.HMM:
    transitions = distributions(states, states) if transitions is None else transitions
    return tofro.HMM.categorical(
        np.full(states, 1 / states), transitions, distributions(states, symbols)
    )


def gaussian(states: int, columns: int) -> tofro.HMM:
    means, variances = (
        random.normal(0, 2, (states, columns)),
        random.uniform(0.5, 2, (states, columns)),
    )
    return tofro.HMM.gaussian(
        np.full(states, 1 / states), distributions(states, states), means, variances
    )


def three_edges_each(states: int) -> tofro.HMM:
    transitions = np.zeros((states, states))
    for state, weights in enumerate(distributions(states, 3)):
        others = random.choice(np.delete(np.arange(states), state), 2, replace=False)
        transitions[state, [state, *others]] = weights
    return categorical(states, 20, transitions)


def left_to_right(states: int, steps: int) -> tuple[tofro.HMM, np.ndarray]:
    """The data visit the states out of order, which is what per-step scaling gets wrong."""
    transitions = np.eye(states) * (1 - 1e-5) + np.eye(states, k=1) * 1e-5
    transitions[-1, -1] = 1
    emissions = distributions(states, 4)
    visits = [0, 3, 1, 2, 4]
    x = np.concatenate(
        [
            random.choice(4, steps // (40 if state == 3 else 4), p=emissions[state])
            for state in visits
        ]
    )
    return tofro.HMM.categorical(np.eye(states)[0], transitions, emissions), x[:steps, None]


def once(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return 1e3 * (time.perf_counter() - start)


def peer_times(
    model: tofro.HMM, x: np.ndarray, lengths: np.ndarray | None
) -> dict[str, dict[str, float]]:
    """Per question and peer. A peer that is far behind on a part of the data is not given the rest."""
    times: dict[str, dict[str, float]] = {question: {} for question in QUESTIONS}
    few = None if lengths is None else lengths[: len(lengths) // 10]
    rows = max(len(x) // 200, 20) if few is None else few.sum()
    for name, make in PEERS.items():
        whole, part = make(model, x, lengths), make(model, x[:rows], few)
        # pomegranate's score has an end state in it, and the batched peers get other sequences.
        is_right = (
            name == "pomegranate"
            or lengths is not None
            or scores_right(whole["score"], model.score(x))
        )
        for question in whole if is_right else ["Viterbi"]:
            part[question]()
            if once(part[question]) * len(x) / rows < 6 * min(
                times[question].values(), default=np.inf
            ):
                times[question][name] = milliseconds(whole[question], 0.2)
    return times


def scores_right(score: Callable[[], float], right: float) -> bool:
    try:
        return bool(np.isclose(score(), right, rtol=1e-7))
    except ValueError:
        return False


def compare(
    name: str, model: tofro.HMM, x: np.ndarray, target: float, lengths: np.ndarray | None = None
) -> list[float]:
    peers, cells, ratios = peer_times(model, x, lengths), [], []
    for question, call in tofro_calls(model, x, lengths).items():
        own, times = milliseconds(call), peers[question]
        fastest = min(times, key=times.__getitem__)
        ratios.append(times[fastest] / own)
        cell = f"{figure(own)}, **{ratio(times[fastest], own)}** {LETTERS[fastest]}"
        if times.pop("constant dynamax", None) and ratios[-1] < target:
            cell += f", missed; {ratio(min(times.values()), own)} without c"
        elif ratios[-1] < target:
            cell += ", missed"
        cells.append(cell)
    row(name, f"{len(x):,}", *cells, f"{target}×")
    return ratios


def compare_fits() -> None:
    table("Default fit, 10 iterations", "Rows", "hmmlearn ms", "tofro ms", "Ratio")
    problems = [
        ("CategoricalHMM", categorical(8, 4), 200_000),
        ("GaussianHMM", gaussian(4, 1), 200_000),
        ("GaussianHMM", gaussian(16, 13), 50_000),
        ("GaussianHMM", gaussian(3, 2), 2_000),
    ]
    for kind, model, steps in problems:
        x = model.sample(steps, seed=0)[0]

        def fit_time(
            module: object,
            kind: str = kind,
            model: tofro.HMM = model,
            x: np.ndarray = x,
            **more: str,
        ) -> float:
            make = getattr(module, kind)
            return milliseconds(
                lambda: make(model.states, tol=-np.inf, random_state=0, **more).fit(x), 0.3
            )

        peer, own = fit_time(hmmlearn, implementation="scaling"), fit_time(tofro.hmm)
        row(
            f"{kind}, {model.states} states, {model.columns} column{'s' * (model.columns > 1)}",
            f"{steps:,}",
            peer,
            own,
            ratio(peer, own, 10),
        )


def main() -> None:
    warnings.simplefilter("ignore")
    heading("HMMs", "hmmlearn", "dynamax", "pomegranate")
    print("\nMilliseconds, and the ratio to the fastest peer that gets the score right:")
    print("h is hmmlearn with scaling, l hmmlearn with logs, d dynamax, p pomegranate,")
    print("and c dynamax with the transitions compiled in as a constant.")
    table("Model", "Steps", *QUESTIONS, "Target")
    ratios = []
    for name, model, steps in [
        ("2 states, 4 symbols", categorical(2, 4), 10**6),
        ("8 states, 4 symbols", categorical(8, 4), 10**6),
        ("32 states, 20 symbols", categorical(32, 20), 10**5),
        ("256 states, 64 symbols", categorical(256, 64), 5000),
        ("1,024 states, 64 symbols", categorical(1024, 64), 500),
        ("4 Gaussians, 1 column", gaussian(4, 1), 10**6),
        ("16 Gaussians, 13 columns", gaussian(16, 13), 10**5),
    ]:
        ratios += compare(name, model, model.sample(steps, seed=0)[0], 6)
    model, lengths = categorical(8, 4), random.integers(30, 71, 10_000)
    compare(
        "10,000 sequences, 8 states",
        model,
        model.sample(int(lengths.sum()), seed=0)[0],
        20,
        lengths,
    )
    model = three_edges_each(1000)
    compare("1,000 states, 3 edges each", model, model.sample(1000, seed=0)[0], 100)
    compare("5 states, left to right", *left_to_right(5, 10**6), 10)
    print(
        f"\nGeometric mean of the first seven rows: {ratio(statistics.geometric_mean(ratios), 1, 15)}"
    )
    compare_fits()


if __name__ == "__main__":
    main()
