"""HMMs on shapes that nothing was tuned to, for everywhere.py."""

import os
import subprocess
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import torch
from common import BUILD, Call, Case, milliseconds, timed, with_isa
from dynamax.hidden_markov_model import inference
from hmm_peers import tofro_calls
from hmm_speed import categorical, distributions, peer_times
from hmmlearn import hmm as hmmlearn

import tofro.torch
from tofro import hmm

random = np.random.default_rng(0)


def estimator_cases(
    name: str, peer: hmmlearn.BaseHMM, X: np.ndarray, *methods: str
) -> Iterator[Case]:
    peer.set_params(n_iter=2, random_state=0, implementation="scaling").fit(X[:3000]).set_params(
        init_params=""
    )
    own = hmm.from_hmmlearn(peer)
    for method in methods:
        argument = len(X) if method == "sample" else X
        yield timed(
            f"{name}: `{method}`",
            *(lambda e=each, m=method, a=argument: getattr(e, m)(a) for each in (peer, own)),
        )


def family_cases(folder: str) -> Iterator[Case]:
    reals = random.normal(size=(30_000, 7)) + random.integers(0, 3, (300, 1)).repeat(100, 0)
    usual = "score", "predict", "fit"
    yield from estimator_cases(
        "5 full Gaussians, 7 columns", hmmlearn.GaussianHMM(5, "full"), reals, *usual
    )
    yield from estimator_cases("3 mixtures of 4", hmmlearn.GMMHMM(3, 4), reals, *usual)
    yield from estimator_cases(
        "11 Poissons", hmmlearn.PoissonHMM(11), random.poisson(np.abs(reals)), *usual
    )
    yield from estimator_cases(
        "6 multinomials",
        hmmlearn.MultinomialHMM(6, 9),
        random.multinomial(9, [0.2] * 5, 30_000),
        *usual,
    )
    yield from estimator_cases(
        "3 Gaussians, 50 rows", hmmlearn.GaussianHMM(3), reals[::600, :2], *usual, "sample"
    )
    yield from estimator_cases(
        "13 states, 30 symbols",
        hmmlearn.CategoricalHMM(13),
        random.integers(0, 30, (20_000, 1)),
        "predict_proba",
        "sample",
    )
    with with_isa("avx2"):
        yield from estimator_cases(
            "4 Gaussians on AVX2", hmmlearn.GaussianHMM(4), np.tile(reals[:, :1], (9, 1)), *usual
        )

    peer = hmmlearn.GaussianHMM(3, implementation="scaling", random_state=0).fit(reals[:, :3])
    hmm.from_hmmlearn(peer).to_model().save(f"{folder}/m.json")
    pd.DataFrame(random.normal(size=(300_000, 3)), columns=list("abc")).to_csv(
        f"{folder}/x.csv", index=False
    )

    def program(command: str) -> Call:
        return lambda: subprocess.run(
            [BUILD / "tofro", "hmm", command, "m.json", "x.csv"],
            cwd=folder,
            stdout=subprocess.DEVNULL,
            check=True,
        )

    yield timed(
        "`tofro hmm score` on an 18 MB CSV, beside pandas",
        lambda: peer.score(pd.read_csv(f"{folder}/x.csv")),
        program("score"),
    )
    yield timed(
        "`tofro hmm posterior` on it",
        lambda: pd.DataFrame(peer.predict_proba(pd.read_csv(f"{folder}/x.csv"))).to_csv(os.devnull),
        program("posterior"),
    )


def profile(columns: int) -> tuple[tofro.HMM, tofro.HMM]:
    """A profile that wraps round, and the same with its delete states summed out, for the peers."""
    moves = np.zeros((3 * columns, 3 * columns))
    for column in range(columns):
        match, insert, delete = column, columns + column, 2 * columns + column
        after = (column + 1) % columns
        moves[[match, insert, delete], after] = 0.85, 0.5, 0.6 if after else 1
        moves[[match, insert], insert] = (0.1 if after else 0.15), 0.5
        if after:
            moves[[match, delete], 2 * columns + after] = 0.05, 0.4
    silent = np.arange(3 * columns) >= 2 * columns
    letters, start = distributions(2 * columns, 20), np.eye(3 * columns)[0]
    through = np.linalg.solve(np.eye(columns) - moves[silent][:, silent], moves[silent][:, ~silent])
    summed_out = moves[~silent][:, ~silent] + moves[~silent][:, silent] @ through
    return (
        tofro.HMM.categorical(start, moves, letters, silent=silent),
        tofro.HMM.categorical(start[~silent], np.maximum(summed_out, 0), letters),
    )


def gaussians(transitions: np.ndarray, columns: int, spread: float) -> tofro.HMM:
    states = len(transitions)
    means = random.normal(0, spread, (states, columns))
    moves = transitions / transitions.sum(1, keepdims=True)
    return tofro.HMM.gaussian(np.full(states, 1 / states), moves, means, np.ones(means.shape))


def model_cases(
    name: str, model: tofro.HMM, rows: int, length: int = 0, for_peers: tofro.HMM | None = None
) -> Iterator[Case]:
    x, lengths = model.sample(rows, seed=0)[0], np.full(rows // length, length) if length else None
    peers = peer_times(for_peers or model, x, lengths)
    for question, call in tofro_calls(model, x, lengths).items():
        yield Case(f"{name}: {question}", min(peers[question].values()), milliseconds(call, 0.15))


def topology_cases() -> Iterator[Case]:
    for columns in 7, 90:
        with_silent, summed_out = profile(columns)
        yield from model_cases(
            f"A profile of {columns} columns, with silent states",
            with_silent,
            200_000 // columns,
            0,
            summed_out,
        )
    yield from model_cases("3 sticky states", categorical(3, 5, np.eye(3) * 0.9997 + 1e-4), 300_000)
    yield from model_cases("21 states, 500 sequences", categorical(21, 9), 20_000, 40)
    yield from model_cases(
        "A ring of 37 Gaussians", gaussians(np.eye(37) * 9 + np.roll(np.eye(37), 1, 1), 5, 3), 9000
    )


def question_cases() -> Iterator[Case]:
    """Beside dynamax, which alone has these."""
    model = categorical(11, 6)
    x = model.sample(50_000, seed=0)[0]
    inputs = (
        jnp.array(model.start),
        jnp.array(model.transitions),
        jnp.log(model.emissions[0].parameters).T[x[:, 0]],
    )
    for name, peer, own in [
        ("filter", lambda *given: inference.hmm_filter(*given).filtered_probs, model.filter),
        (
            "forward",
            lambda *given: jnp.log(inference.hmm_filter(*given).filtered_probs),
            model.forward,
        ),
        (
            "sample_paths",
            lambda *given: inference.hmm_posterior_sample(jax.random.key(0), *given),
            model.sample_paths,
        ),
    ]:
        compiled = jax.jit(peer)
        yield timed(
            f"11 states: `{name}`",
            lambda run=compiled: jax.block_until_ready(run(*inputs)),
            lambda own=own: own(x),
        )


def chain_case(items: int, frames: int, states: int) -> Case:
    scores = torch.randn(items, frames, states, requires_grad=True)
    moves = torch.randn(states, states, requires_grad=True)

    def by_loop(scores: torch.Tensor, moves: torch.Tensor) -> torch.Tensor:
        alpha, *rest = scores.unbind(1)
        for emission in rest:
            alpha = torch.logsumexp(alpha[:, :, None] + moves, 1) + emission
        return alpha.logsumexp(1)

    return timed(
        f"A CRF's gradient in PyTorch, {items, frames, states}",
        *(
            lambda f=f: torch.autograd.grad(f(scores, moves).sum(), (scores, moves))
            for f in (by_loop, tofro.torch.hmm_log_likelihood)
        ),
    )


def hmm_cases(folder: str) -> Iterator[Case]:
    yield from family_cases(folder)
    yield from topology_cases()
    yield from question_cases()
    yield chain_case(31, 47, 19)
