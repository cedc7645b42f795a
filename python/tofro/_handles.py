"""Between a model's arrays and the C library's handle on it."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tofro import _arrays, _native, _sequences
from tofro._arrays import Array
from tofro._sequences import Alphabet, Alphabets
from tofro.emissions import Emission, _texts

EDGE = np.dtype([("source", np.int32), ("target", np.int32), ("probability", np.float64)])


class Description(NamedTuple):
    names: tuple[str, ...]
    labels: tuple[str, ...]
    silent: Array
    start: Array
    end: Array | None
    edges: Array
    emissions: tuple[Emission, ...]


def _per_state(name: str, texts: Iterable[object] | None, states: int) -> tuple[str, ...] | None:
    listed = _texts(texts)
    if listed is not None and len(listed) != states:
        raise ValueError(f"there are {len(listed)} {name} for {states} states")
    return listed


def _edges_of(sparse: Any, states: int) -> Array:
    if sparse.shape != (states, states):
        raise ValueError(f"the transitions must have shape {(states, states)}, not {sparse.shape}")
    entries = sparse.tocoo(copy=True)
    entries.sum_duplicates()
    edges = np.empty(entries.nnz, EDGE)
    edges["source"], edges["target"], edges["probability"] = entries.row, entries.col, entries.data
    return edges


def create(
    start: ArrayLike,
    transitions: Any,
    emissions: Sequence[Emission],
    end: ArrayLike | None,
    names: Iterable[object] | None,
    labels: Iterable[object] | None,
    silent: ArrayLike | None,
    log_scores: bool,
) -> object:
    states = np.size(start)
    mute = (
        np.zeros(states, bool)
        if silent is None
        else _arrays.doubles("silent", silent, (states,)) != 0
    )
    emitting = states - int(np.count_nonzero(mute))
    matrix = edges = None
    if hasattr(transitions, "tocoo"):
        edges = _edges_of(transitions, states)
    elif getattr(transitions, "dtype", None) == EDGE:
        edges = _arrays.contiguous(transitions)
    else:
        matrix = _arrays.doubles("the transitions", transitions, (states, states))
    shape = (
        states,
        _per_state("names", names, states),
        tuple(each._for_native(emitting) for each in emissions),
    )
    return _native.hmm_create(
        shape,
        _per_state("labels", labels, states),
        mute,
        _arrays.doubles("start", start, (states,)),
        None if end is None else _arrays.doubles("end", end, (states,)),
        matrix,
        edges,
        0 if edges is None else edges.size,
        log_scores,
    )


def describe(handle: object) -> Description:
    names, labels, silent, start, end, edges, emissions = _native.hmm_describe(handle)
    emitting = silent.count(0)
    return Description(
        names,
        labels,
        np.frombuffer(silent, bool),
        np.frombuffer(start),
        None if end is None else np.frombuffer(end),
        np.frombuffer(edges, EDGE),
        tuple(Emission._from_native(each, emitting) for each in emissions),
    )


def alphabets(handle: object, emissions: Sequence[Emission]) -> Alphabets:
    by_column = (each for each in emissions for _ in range(each.columns))
    return {
        column: Alphabet(
            each._symbols,
            functools.partial(_native.hmm_symbol_code, handle, column),
            _sequences.numerals_of(_texts(each.alphabet) or ()),
        )
        for column, each in enumerate(by_column)
        if each.family == "categorical"
    }
