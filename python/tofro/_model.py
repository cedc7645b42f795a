"""Hidden Markov models on NumPy arrays."""

import dataclasses
import functools
import secrets
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from tofro import _arrays, _files, _handles, _native, _sampling, _sequences, _training
from tofro import emissions as families
from tofro._arrays import Array
from tofro._files import StrPath
from tofro._sequences import Alphabets, Data, Sequences
from tofro._stream import Stream
from tofro._training import Fit, Rules, Statistics, Step
from tofro.emissions import Covariance, Emission

FORWARD, BACKWARD, POSTERIOR, FILTER = range(4)


def _listed(emissions: Emission | Sequence[Emission]) -> tuple[Emission, ...]:
    return (emissions,) if isinstance(emissions, Emission) else tuple(emissions)


def _seed(seed: int | None) -> int:
    return secrets.randbits(64) if seed is None else int(seed) % 2**64


class HMM:
    """A hidden Markov model. It never changes: training gives a new one.

    `transitions` is a states x states array or SciPy sparse matrix. With `end`, a state's transitions
    and its end probability sum to 1; without, a sequence may stop anywhere. Several `emissions`
    multiply, each taking its own columns of the data. `silent` marks the states that emit nothing.

    Data are rows x columns, or just rows; NaN and None are missing. Symbols are strings from the
    alphabet or, unless it is made of numerals, their places in it. A string is a sequence of letters.
    With `lengths`, the rows are several sequences in turn, and scores come as an array.
    """

    def __init__(
        self,
        start: ArrayLike,
        transitions: Any,
        emissions: Emission | Sequence[Emission],
        end: ArrayLike | None = None,
        *,
        names: Iterable[object] | None = None,
        labels: Iterable[object] | None = None,
        silent: ArrayLike | None = None,
        _log_scores: bool = False,
    ) -> None:
        listed = _listed(emissions)
        self._adopt(
            _handles.create(start, transitions, listed, end, names, labels, silent, _log_scores)
        )
        # Found from the description, they would cost a new model's first question a copy of its edges.
        self._alphabets = _handles.alphabets(self._handle, listed)

    def _adopt(self, handle: object) -> None:
        self._handle = handle
        self.states, self.columns, self._layout = _native.hmm_sizes(handle)

    @classmethod
    def _of(cls, handle: object) -> Self:
        model = cls.__new__(cls)
        model._adopt(handle)
        return model

    # --- Making, saving and describing ---

    @classmethod
    def categorical(
        cls,
        start: ArrayLike,
        transitions: Any,
        emissions: ArrayLike,
        end: ArrayLike | None = None,
        *,
        alphabet: Iterable[object] | None = None,
        **more: Any,
    ) -> Self:
        """`emissions` is emitting states x symbols."""
        return cls(start, transitions, families.categorical(emissions, alphabet), end, **more)

    @classmethod
    def gaussian(
        cls,
        start: ArrayLike,
        transitions: Any,
        means: ArrayLike,
        covariances: ArrayLike,
        end: ArrayLike | None = None,
        *,
        covariance: Covariance | None = None,
        **more: Any,
    ) -> Self:
        """See `tofro.emissions.gaussian`; that module has the other families too."""
        return cls(
            start, transitions, families.gaussian(means, covariances, covariance), end, **more
        )

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """From what a model file holds."""
        return cls._of(_native.hmm_from_document(document))

    def to_dict(self) -> dict[str, Any]:
        return _native.hmm_to_document(self._handle)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        with _files.naming(path):
            return cls.from_dict(_files.read_json(path))

    def save(self, path: StrPath) -> None:
        """Writes the model file, whole or not at all. It reads back to the same bits."""
        _files.write_whole(path, _files.pretty_json(self.to_dict()).encode())

    def __reduce__(self) -> tuple[Any, ...]:
        make = functools.partial(
            type(self), names=self.names, labels=self.labels, silent=self.silent
        )
        return make, (self.start, self.edges, self.emissions, self.end)

    def __repr__(self) -> str:
        kinds = " x ".join(each.family for each in self.emissions)
        return f"<tofro.HMM: {self.states} states, {len(self.edges)} edges, {kinds}>"

    @functools.cached_property
    def _description(self) -> _handles.Description:
        return _handles.describe(self._handle)

    @property
    def names(self) -> tuple[str, ...]:
        return self._description.names

    @property
    def labels(self) -> tuple[str, ...]:
        return self._description.labels

    @property
    def silent(self) -> Array:
        return self._description.silent

    @property
    def start(self) -> Array:
        return self._description.start

    @property
    def end(self) -> Array | None:
        return self._description.end

    @property
    def edges(self) -> Array:
        """The transitions, with the fields source, target and probability."""
        return self._description.edges

    @property
    def transitions(self) -> Array:
        """The same as a matrix."""
        return self._as_matrix(self.edges["probability"])

    @property
    def emissions(self) -> tuple[Emission, ...]:
        return self._description.emissions

    def _as_matrix(self, per_edge: Array) -> Array:
        matrix = np.zeros((self.states, self.states))
        matrix[self.edges["source"], self.edges["target"]] = per_edge
        return matrix

    # --- Questions ---

    @functools.cached_property
    def _alphabets(self) -> Alphabets:
        return _handles.alphabets(self._handle, self.emissions)

    def _data(
        self,
        x: Data,
        lengths: ArrayLike | None,
        known: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> Sequences:
        if hasattr(x, "columns"):  # a data frame, from which the model's own columns are picked
            names = [name for each in self.emissions for name in each.column_names or ()]
            if len(names) == self.columns and any(name in x.columns for name in names):
                x = x[names]  # type: ignore[index]
        return _sequences.prepare(x, lengths, known, weights, self._alphabets)

    def score(
        self,
        x: Data,
        lengths: ArrayLike | None = None,
        *,
        known: ArrayLike | None = None,
        threads: int = 0,
    ) -> Any:
        """ln P(x). `known` holds, for each row, the state that the path must be in or -1."""
        data = self._data(x, lengths, known)
        scores = np.empty(data.sequences)
        _native.hmm_score(self._handle, data, threads, scores)
        return float(scores[0]) if lengths is None else scores

    def _table(
        self,
        kind: int,
        data: Sequences,
        threads: int,
        *,
        all_states: bool = False,
        ahead: int = 0,
        scores: Array | None = None,
    ) -> Array:
        table = np.empty((data.rows + all_states * data.sequences, self.states + 2 * all_states))
        _native.hmm_tabulate(self._handle, data, threads, kind, all_states, ahead, table, scores)
        return table

    def forward(
        self,
        x: Data,
        lengths: ArrayLike | None = None,
        *,
        all_states: bool = False,
        threads: int = 0,
    ) -> Array:
        """ln P(x[:i + 1], state i). `all_states` adds position 0, and begin and end columns."""
        return self._table(FORWARD, self._data(x, lengths), threads, all_states=bool(all_states))

    def backward(
        self,
        x: Data,
        lengths: ArrayLike | None = None,
        *,
        all_states: bool = False,
        threads: int = 0,
    ) -> Array:
        """ln P(x[i + 1:] | state i). `all_states` adds position 0, and begin and end columns."""
        return self._table(BACKWARD, self._data(x, lengths), threads, all_states=bool(all_states))

    def posteriors(
        self,
        x: Data,
        lengths: ArrayLike | None = None,
        *,
        known: ArrayLike | None = None,
        threads: int = 0,
    ) -> Array:
        """P(state i | x). This and what follows raise ImpossibleError if P(x) is 0."""
        return self._table(POSTERIOR, self._data(x, lengths, known), threads)

    def filter(
        self, x: Data, lengths: ArrayLike | None = None, *, ahead: int = 0, threads: int = 0
    ) -> Array:
        """P(state i + ahead | x[:i + 1]), which never looks at later rows."""
        return self._table(FILTER, self._data(x, lengths), threads, ahead=ahead)

    def stream(self, ahead: int = 0) -> Stream:
        """A filter for one sequence that arrives in pieces."""
        return Stream(self, ahead)

    def decode(
        self,
        x: Data,
        lengths: ArrayLike | None = None,
        *,
        method: Literal["viterbi", "posterior", "legal"] = "viterbi",
        known: ArrayLike | None = None,
        threads: int = 0,
    ) -> tuple[Any, Array]:
        """A score and a state for each row.

        "posterior" takes the most probable state of each row, even if no edge joins two of them.
        "legal" takes the possible path with the most states right on average. Their score is that
        number of states, and Viterbi's is its path's log-probability.
        """
        decoder = _arrays.choose("method", method, ("viterbi", "posterior", "legal"))
        data = self._data(x, lengths, known)
        path, scores = np.empty(data.rows, np.int64), np.empty(data.sequences)
        _native.hmm_decode(self._handle, data, threads, decoder, path, scores)
        return float(scores[0]) if lengths is None else scores, path

    def viterbi(
        self, x: Data, lengths: ArrayLike | None = None, *, threads: int = 0
    ) -> tuple[Any, Array]:
        """The log-probability of the best path, and that path. Ties go to lower states, last first."""
        return self.decode(x, lengths, threads=threads)

    def transition_counts(
        self, x: Data, lengths: ArrayLike | None = None, *, threads: int = 0
    ) -> Array:
        """The expected uses of each transition, as a matrix."""
        return self._as_matrix(self.statistics(x, lengths, threads=threads).transitions)

    def sample_paths(
        self,
        x: Data,
        count: int = 1,
        lengths: ArrayLike | None = None,
        *,
        seed: int | None = None,
        threads: int = 0,
    ) -> Array:
        """Paths drawn from the posterior: count x rows."""
        data = self._data(x, lengths)
        paths = np.empty((count, data.rows), np.int32)
        _native.hmm_sample_paths(self._handle, data, threads, count, _seed(seed), paths)
        return paths

    def sample(
        self,
        length: int | None = None,
        *,
        seed: int | None = None,
        trials: int = 1,
        first_state: int | None = None,
    ) -> tuple[Array, Array]:
        """Rows x columns of values, and their states. It stops at `length` or the end state."""
        if length is None and self.end is None:
            raise ValueError("a model with no end state needs a length")
        if (length or 0) < 0 or trials < 1 or not 0 <= (first_state or 0) < self.states:
            raise ValueError(
                "the length must not be negative, trials must be positive, and first_state a state"
            )
        state = _sampling.NO_STATE if first_state is None else first_state
        values, states = _sampling.draw(
            self._handle, self.columns, length, _seed(seed), trials, state
        )
        is_whole = not any(each.family.startswith("gaussian") for each in self.emissions)
        for column, alphabet in self._alphabets.items():
            if alphabet.numerals is not None:  # so that the model reads its own sample
                values[:, column] = alphabet.numerals[values[:, column].astype(np.int64)]
        is_whole = is_whole and bool(((values == np.trunc(values)) & (values < 2.0**63)).all())
        return values.astype(np.int64) if is_whole else values, states

    # --- Training ---

    def _statistics(
        self, data: Sequences, threads: int = 0, posteriors: Array | None = None
    ) -> Statistics:
        values = np.zeros(self._layout[-1])
        _native.hmm_accumulate(self._handle, data, threads, values, posteriors)
        return Statistics(values, self._layout)

    def statistics(
        self,
        x: Data,
        lengths: ArrayLike | None = None,
        *,
        known: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        threads: int = 0,
    ) -> Statistics:
        """The E-step. `weights` has one per sequence."""
        return self._statistics(self._data(x, lengths, known, weights), threads)

    def _rules(self, rules: Rules | None) -> tuple[Any, ...]:
        if rules is None or not rules.emission_priors:
            return (rules or Rules())._for_native(self.states, 0, ())
        return rules._for_native(self.states, self.states - int(self.silent.sum()), self.emissions)

    def update(self, statistics: Statistics, rules: Rules | None = None) -> tuple[Self, Step]:
        """The M-step: the next model, which is always valid."""
        if statistics._layout != self._layout:
            raise ValueError("these statistics are of another model")
        values = _arrays.doubles("the statistics", statistics.values, self._layout[-1:])
        return self._update(values, self._rules(rules))

    def _update(self, statistics: Array, rules: tuple[Any, ...]) -> tuple[Self, Step]:
        handle, step = _native.hmm_update(self._handle, statistics, rules)
        return self._of(handle), Step(*step)

    @classmethod
    def _fit(cls, *arguments: Any) -> Fit:
        handle, converged, iterations, log_likelihood, step, parameters, aic, bic = (
            _native.hmm_train(*arguments)
        )
        return Fit(
            cls._of(handle),
            converged,
            iterations,
            log_likelihood,
            Step(*step),
            parameters,
            aic,
            bic,
        )

    def train(
        self,
        x: Data,
        lengths: ArrayLike | None = None,
        *,
        known: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        rules: Rules | None = None,
        iterations: int = 1000,
        tolerance: float = 1e-9,
        threads: int = 0,
    ) -> Fit:
        """Baum-Welch from this model, until a step gains less than `tolerance` per row."""
        data = self._data(x, lengths, known, weights)
        return self._fit(
            self._handle,
            data,
            threads,
            self._rules(rules),
            *_training.stopping(iterations, tolerance),
            1,
            0,
        )

    @classmethod
    def fit(
        cls,
        x: Data,
        states: int,
        emissions: str | Emission | Sequence[Emission],
        lengths: ArrayLike | None = None,
        *,
        known: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        rules: Rules | None = None,
        iterations: int = 1000,
        tolerance: float = 1e-9,
        restarts: int = 10,
        seed: int = 0,
        threads: int = 0,
    ) -> Fit:
        """The best fully connected model of several, each trained from a start found in the data.

        `emissions` is a family's name, or shapes such as Emission("gaussian", 3, covariance="full").
        Unless some are `known`, states come in rising order of the first column's mean.
        """
        if restarts < 1:
            raise ValueError("restarts must be at least 1")
        shapes, data = _shapes_and_data(x, emissions, lengths, known, weights)
        shape = states, None, tuple(each._for_native(None) for each in shapes)
        native_rules = (rules or Rules())._for_native(states, states, shapes)
        return cls._fit(
            shape,
            data,
            threads,
            native_rules,
            *_training.stopping(iterations, tolerance),
            restarts,
            _seed(seed),
        )

    @classmethod
    def initialise(
        cls,
        x: Data,
        states: int,
        emissions: str | Emission | Sequence[Emission],
        lengths: ArrayLike | None = None,
        *,
        seed: int = 0,
        threads: int = 0,
    ) -> Self:
        """The first of the starts that `fit` would use."""
        shapes, data = _shapes_and_data(x, emissions, lengths, None, None)
        shape = states, None, tuple(each._for_native(None) for each in shapes)
        return cls._of(_native.hmm_initialise(shape, data, threads, _seed(seed)))


def _shapes_and_data(
    x: Data,
    emissions: str | Emission | Sequence[Emission],
    lengths: ArrayLike | None,
    known: ArrayLike | None,
    weights: ArrayLike | None,
) -> tuple[tuple[Emission, ...], Sequences]:
    shapes = _listed(
        _training.shape_of_family(emissions, x) if isinstance(emissions, str) else emissions
    )
    # A model of one state with the same alphabets reads the data as the fitted one will.
    stand_ins = [
        dataclasses.replace(each, parameters=np.full((1, each._symbols), 1 / max(each._symbols, 1)))
        if each.family == "categorical"
        else Emission(
            "poisson",
            each.columns,
            column_names=each.column_names,
            parameters=np.ones((1, each.columns)),
        )
        for each in shapes
    ]
    return shapes, HMM([1], [[1]], stand_ins)._data(x, lengths, known, weights)
