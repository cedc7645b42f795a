"""One model in tofro and in each of its peers, behind the same four calls."""

import copy
import logging
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
from dynamax.hidden_markov_model import inference
from hmmlearn import hmm as hmmlearn
from pomegranate import distributions
from pomegranate.hmm import DenseHMM, SparseHMM

import tofro

jax.config.update("jax_enable_x64", True)
logging.getLogger("hmmlearn").setLevel(logging.ERROR)

Calls = dict[str, Callable[[], Any]]
QUESTIONS = ("score", "posteriors", "Viterbi", "EM step")


def tofro_calls(model: tofro.HMM, x: np.ndarray, lengths: np.ndarray | None) -> Calls:
    return {
        "score": lambda: np.sum(model.score(x, lengths)),
        "posteriors": lambda: model.posteriors(x, lengths),
        "Viterbi": lambda: model.viterbi(x, lengths),
        "EM step": lambda: model.update(model.statistics(x, lengths)),
    }


def hmmlearn_calls(
    model: tofro.HMM, x: np.ndarray, lengths: np.ndarray | None, implementation: str
) -> Calls:
    settings = {"implementation": implementation, "n_iter": 1, "init_params": ""}
    emission = model.emissions[0]
    if emission.family == "categorical":
        peer = hmmlearn.CategoricalHMM(model.states, **settings)
        peer.emissionprob_ = emission.parameters.copy()
    else:
        peer = hmmlearn.GaussianHMM(model.states, **settings)
        peer.means_, peer.covars_ = emission.means.copy(), emission.covariances.copy()
    peer.startprob_, peer.transmat_ = model.start.copy(), model.transitions
    return {
        "score": lambda: peer.score(x, lengths),
        "posteriors": lambda: peer.predict_proba(x, lengths),
        "Viterbi": lambda: peer.decode(x, lengths),
        "EM step": lambda: copy.copy(peer).fit(x, lengths),
    }


def dynamax_calls(
    model: tofro.HMM, x: np.ndarray, lengths: np.ndarray | None, compiled_in: bool
) -> Calls:
    """Its bare recursions under jit. Its EM step is the E-step with the sums that an M-step needs.

    The transitions are an argument, as in its own models, or else a constant of the compiled code.
    """
    emission, start, matrix = (
        model.emissions[0],
        jnp.array(model.start),
        jnp.array(model.transitions),
    )

    def inputs(transitions: jax.Array, rows: jax.Array) -> tuple[jax.Array, ...]:
        if emission.family == "categorical":
            logs = jnp.log(emission.parameters).T[rows[:, 0]]
        else:
            logs = jax.scipy.stats.norm.logpdf(
                rows[:, None], emission.means, np.sqrt(emission.covariances)
            ).sum(-1)
        return start, matrix if compiled_in else transitions, logs

    def statistics(transitions: jax.Array, rows: jax.Array) -> Any:
        found = inference.hmm_two_filter_smoother(*inputs(transitions, rows))
        features = (
            jax.nn.one_hot(rows[:, 0], emission.symbols)
            if emission.symbols
            else jnp.hstack([rows, rows**2])
        )
        return found.trans_probs, found.smoothed_probs.T @ features

    functions = {
        "score": lambda *given: inference.hmm_filter(*inputs(*given)).marginal_loglik,
        "posteriors": lambda *given: inference.hmm_smoother(*inputs(*given)).smoothed_probs,
        "Viterbi": lambda *given: inference.hmm_posterior_mode(*inputs(*given)),
        "EM step": statistics,
    }
    batch = jnp.array(x if lengths is None else equal_sequences(x, lengths))

    def compiled(function: Callable[..., Any]) -> Callable[[], Any]:
        run = jax.jit(function if lengths is None else jax.vmap(function, (None, 0)))
        return lambda: jax.block_until_ready(run(matrix, batch))

    # Training changes the transitions at every step, so there they cannot be a constant.
    return {
        question: compiled(function)
        for question, function in functions.items()
        if not (compiled_in and question == "EM step")
    }


def equal_sequences(x: np.ndarray, lengths: np.ndarray | None) -> np.ndarray:
    """These peers are at their best on sequences of one length, so that is what they get."""
    count = 1 if lengths is None else len(lengths)
    return x[: len(x) // count * count].reshape(count, -1, x.shape[1])


def pomegranate_calls(model: tofro.HMM, x: np.ndarray, lengths: np.ndarray | None) -> Calls:
    emission = model.emissions[0]
    if emission.family == "categorical":
        states = [distributions.Categorical(torch.tensor(row[None])) for row in emission.parameters]
    else:
        pairs = zip(emission.means, emission.covariances, strict=True)
        states = [
            distributions.Normal(torch.tensor(mean), torch.tensor(spread), covariance_type="diag")
            for mean, spread in pairs
        ]
    settings = {
        "starts": torch.tensor(model.start),
        "ends": torch.ones(model.states).double() / model.states,
        "max_iter": 1,
    }
    if len(model.edges) < model.states**2 / 10:
        peer = SparseHMM(
            states, [(states[i], states[j], p) for i, j, p in model.edges.tolist()], **settings
        )
    else:
        peer = DenseHMM(states, torch.tensor(model.transitions), **settings)
    peer, batch = peer.double(), torch.tensor(equal_sequences(x, lengths))
    return {
        "score": lambda: peer.log_probability(batch),
        "posteriors": lambda: peer.predict_proba(batch),
        "Viterbi": lambda: peer.viterbi(batch),
        "EM step": lambda: peer.summarize(batch),
    }


PEERS: dict[str, Callable[[tofro.HMM, np.ndarray, np.ndarray | None], Calls]] = {
    "hmmlearn scaling": lambda *problem: hmmlearn_calls(*problem, "scaling"),
    "hmmlearn log": lambda *problem: hmmlearn_calls(*problem, "log"),
    "dynamax": lambda *problem: dynamax_calls(*problem, False),
    "constant dynamax": lambda *problem: dynamax_calls(*problem, True),
    "pomegranate": pomegranate_calls,
}
