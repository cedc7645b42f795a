"""Baum-Welch over a Dask collection, for data that are too much for one machine.

Each step sends the model to the workers, gathers their statistics and merges them in a fixed
order. Dask recomputes whatever a lost worker held.
"""

import math
import os
from collections.abc import Callable, Iterable
from typing import Any

import dask
import dask.bag
import numpy as np

from tofro import _native, _training
from tofro._model import HMM
from tofro._sequences import Data
from tofro._training import Fit, Rules, Statistics

__all__ = ["fit", "statistics"]


def _load_if_path(item: Any) -> Any:
    is_path = isinstance(item, os.PathLike) or (isinstance(item, str) and item.endswith(".npy"))
    return np.load(item) if is_path else item


def _bag(sequences: Any, load: Callable[[Any], Data] | None) -> Any:
    if not isinstance(sequences, dask.bag.Bag):
        sequences = dask.bag.from_sequence(sequences)
    return sequences.map(load or _load_if_path)


def _partition_statistics(model: HMM, partition: Iterable[Any]) -> Statistics:
    sequences = list(partition)
    lengths = [len(sequence) for sequence in sequences]
    if not sequences:
        return model.statistics(np.empty((0, model.columns)), [])
    if all(isinstance(sequence, str) for sequence in sequences):
        return model.statistics("".join(sequences), lengths, threads=1)
    if all(isinstance(sequence, np.ndarray) for sequence in sequences):
        return model.statistics(np.concatenate(sequences), lengths, threads=1)
    first, *rest = (model.statistics(sequence, threads=1) for sequence in sequences)
    return sum(rest, first)


def _gather(model: HMM, bag: Any) -> Statistics:
    shared = dask.delayed(model, traverse=False)
    tasks = [
        dask.delayed(_partition_statistics)(shared, partition) for partition in bag.to_delayed()
    ]
    first, *rest = dask.compute(*tasks)
    return sum(rest, first)  # type: ignore[no-any-return]


def statistics(
    model: HMM, sequences: Any, *, load: Callable[[Any], Data] | None = None
) -> Statistics:
    """One E-step. The arguments are those of `fit`."""
    return _gather(model, _bag(sequences, load))


def fit(
    start: HMM,
    sequences: Any,
    *,
    load: Callable[[Any], Data] | None = None,
    rules: Rules | None = None,
    iterations: int = 1000,
    tolerance: float = 1e-9,
    persist: bool = True,
    callback: Callable[[int, float], object] | None = None,
) -> Fit:
    """What `start.train` gives on all the sequences, up to the rounding of sums.

    `sequences` is a bag or a list. Its items are sequences or paths of .npy files, or anything that
    `load` turns into a sequence on a worker. Unless `persist` is false, they are loaded once and
    kept in the cluster's memory. `callback` gets each iteration's number and log-likelihood.
    """
    iterations, tolerance = _training.stopping(iterations, tolerance)
    bag = _bag(sequences, load)
    bag = bag.persist() if persist else bag
    model, before = start, -math.inf
    for iteration in range(iterations + 1):
        counts = _gather(model, bag)
        rows = counts.visits.sum()
        if not rows > 0:
            raise ValueError("there are no data to train on")
        following, step = model.update(counts, rules)
        if callback:
            callback(iteration, counts.log_likelihood)
        converged = bool(tolerance > 0 and step.objective - before < tolerance * rows)
        if converged or iteration == iterations:
            break
        model, before = following, step.objective
    free = _native.hmm_free_parameters(start._handle, (rules or Rules())._frozen)
    deviance = -2 * counts.log_likelihood
    return Fit(
        model,
        converged,
        iteration,
        counts.log_likelihood,
        step,
        free,
        deviance + 2 * free,
        deviance + math.log(rows) * free,
    )
