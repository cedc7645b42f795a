"""The settings and the results of training an HMM."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tofro import _arrays, _native, _sequences
from tofro._arrays import Array
from tofro._sequences import Data
from tofro.emissions import Emission, _texts

if TYPE_CHECKING:
    from tofro._model import HMM

_PARTS = ("start", "transitions", "emissions", "means", "covariances", "weights")  # in bit order


def _spread(name: str, values: ArrayLike | None, shape: tuple[int, ...]) -> Array | None:
    if values is None:
        return None
    spread = _arrays.spread(name, values, shape)
    if not np.isfinite(spread).all():
        raise ValueError(f"{name} must be finite")
    return spread


class Prior(NamedTuple):
    """A conjugate prior on an emission, as two arrays shaped like its `parameters`.

    Probabilities gain `value` as pseudocounts. A rate becomes (value + sum) / (weight + n), a mean
    (weight * value + sum) / (weight + n), and a covariance (value + scatter) / (weight + n).
    """

    value: ArrayLike | None = None
    weight: ArrayLike | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rules:
    """How a step of Baum-Welch treats the parameters. Starts and edges of probability 0 stay so."""

    freeze: Collection[str] = ()  # of start, transitions, emissions, means, covariances, weights
    pseudocount: float = 0.0  # for every start, edge, end and symbol
    start_prior: ArrayLike | None = None  # more pseudocounts, per state
    transition_prior: ArrayLike | None = None  # states x states
    emission_priors: Sequence[Prior] = ()  # one per emission
    variance_floor: float = 1e-10  # as a share of the data's own variance
    scatter_about_old_means: bool = False  # in mixtures, as hmmlearn does; same fixed points

    @property
    def _frozen(self) -> int:
        names = [self.freeze] if isinstance(self.freeze, str) else self.freeze
        return sum({1 << _arrays.choose("freeze", name, _PARTS) for name in names})

    def _for_native(
        self, states: int, emitting: int, emissions: Sequence[Emission]
    ) -> tuple[Any, ...]:
        """tofro_hmm_rules."""
        if self.emission_priors and len(self.emission_priors) != len(emissions):
            raise ValueError(
                f"there are {len(self.emission_priors)} priors for {len(emissions)} emissions"
            )
        priors = tuple(
            tuple(
                _spread("an emission's prior", part, (emitting, emission._width)) for part in prior
            )
            for prior, emission in zip(self.emission_priors, emissions, strict=False)
        )
        start = _spread("the start's prior", self.start_prior, (states,))
        transitions = _spread("the transitions' prior", self.transition_prior, (states, states))
        return (
            self._frozen,
            self.pseudocount,
            start,
            transitions,
            priors,
            self.variance_floor,
            self.scatter_about_old_means,
        )


@dataclasses.dataclass(frozen=True, eq=False)
class Statistics:
    """Expected counts under one model. Those of other data under the same model add with +."""

    values: Array
    _layout: tuple[int, ...]

    def __add__(self, other: "Statistics") -> "Statistics":
        if other._layout != self._layout:
            raise ValueError("these statistics are of different models")
        return Statistics(self.values + other.values, self._layout)

    def _part(self, index: int) -> Array:
        return self.values[self._layout[index] : self._layout[index + 1]]

    @property
    def log_likelihood(self) -> float:
        return float(self.values[0])

    @property
    def starts(self) -> Array:
        return self._part(0)

    @property
    def ends(self) -> Array:
        return self._part(1)

    @property
    def visits(self) -> Array:
        """The expected rows that each state emits."""
        return self._part(2)

    @property
    def transitions(self) -> Array:
        """One for each of the model's `edges`."""
        return self._part(3)


class Step(NamedTuple):
    """What a step of Baum-Welch found about the model that it started from."""

    objective: float  # the log-likelihood plus the log-prior
    unused_states: int  # these got no data, and keep their parameters
    floored: bool  # whether a variance stands at the floor


@dataclasses.dataclass(frozen=True)
class Fit:
    """A trained model, and figures that are of that model."""

    model: "HMM"
    converged: bool  # if not, the limit of iterations was reached
    iterations: int
    log_likelihood: float
    step: Step
    free_parameters: int
    aic: float
    bic: float


def stopping(iterations: int, tolerance: float) -> tuple[int, float]:
    """As the C library takes them, where 0 would mean its default."""
    if iterations < 1 or not tolerance >= 0:
        raise ValueError("iterations must be at least 1, and the tolerance at least 0")
    return iterations, tolerance or -1.0


def shape_of_family(family: str, x: Data) -> Emission:
    """The usual shape of a family, for all the columns of the data."""
    names = _texts(getattr(x, "columns", None))
    if family != "categorical":
        columns = np.shape(x)[1] if np.ndim(x) == 2 else 1
        return Emission(
            family, columns, components=2 * (family == "gaussian-mixture"), column_names=names
        )
    if isinstance(x, str | bytes):
        letters = x.decode() if isinstance(x, bytes) else x
        is_sequence = letters.isascii() and letters.isalpha()  # as in FASTA, and not prose
        alphabet = _native.hmm_find_letters(letters) if is_sequence else sorted(set(letters))
        return Emission(family, alphabet=tuple(alphabet))
    cells = np.asarray(x).ravel()
    if cells.dtype.kind not in "fiub":
        distinct = set(np.asarray(x, dtype=object).ravel().tolist())
        seen = [cell for cell in distinct if not _sequences._is_missing(cell)]
        if any(isinstance(cell, str | bytes) for cell in seen):
            texts = {_sequences.text_of(cell) for cell in seen}
            return Emission(family, alphabet=tuple(sorted(texts)), column_names=names)
        cells = np.array(seen, float)
    return Emission(family, symbols=int(np.nanmax(cells, initial=0)) + 1, column_names=names)
