"""What the states of an HMM emit. Every parameter has a row for each emitting state."""

import dataclasses
import math
from collections.abc import Iterable
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from tofro import _arrays
from tofro._arrays import Array

__all__ = [
    "Emission",
    "bernoulli",
    "categorical",
    "gaussian",
    "gaussian_mixture",
    "multinomial",
    "poisson",
    "scores",
]

Covariance: TypeAlias = Literal["diagonal", "spherical", "full", "tied"]
_COVARIANCES: tuple[Covariance, ...] = ("diagonal", "spherical", "full", "tied")


@dataclasses.dataclass(frozen=True, eq=False)
class Emission:
    """A family of distributions over some columns. Without parameters, it is a shape to fit."""

    family: str
    columns: int = 1
    _: dataclasses.KW_ONLY
    symbols: int = 0  # categorical
    alphabet: tuple[str, ...] | None = None
    components: int = 0  # gaussian-mixture
    covariance: Covariance = "diagonal"
    column_names: tuple[str, ...] | None = None
    parameters: Array | None = None  # states x width, laid out as the C library's header says

    @property
    def _covariance_shape(self) -> tuple[int, ...]:
        dimensions = {"spherical": 0, "diagonal": 1}.get(self.covariance, 2)
        return (self.columns,) * dimensions

    @property
    def _width(self) -> int:
        if self.family.startswith("gaussian"):
            components = self.components if self.family == "gaussian-mixture" else 0
            return components + max(components, 1) * (
                self.columns + math.prod(self._covariance_shape)
            )
        return {"categorical": self._symbols, "scores": 0}.get(self.family, self.columns)

    @property
    def _symbols(self) -> int:
        return self.symbols if self.alphabet is None else len(self.alphabet)

    def _gaussian_part(self, index: int, shape: tuple[int, ...]) -> Array:
        if self.parameters is None or not self.family.startswith("gaussian"):
            raise AttributeError(f"this {self.family} emission has no such parameters")
        cuts = 0, self.components, self.components + max(self.components, 1) * self.columns, None
        leading = (
            (len(self.parameters), self.components) if self.components else (len(self.parameters),)
        )
        return self.parameters[:, cuts[index] : cuts[index + 1]].reshape(leading + shape)

    @property
    def weights(self) -> Array:
        return self._gaussian_part(0, ())

    @property
    def means(self) -> Array:
        return self._gaussian_part(1, (self.columns,))

    @property
    def covariances(self) -> Array:
        """Per state, and per component in a mixture: a variance, one per column, or a matrix."""
        return self._gaussian_part(2, self._covariance_shape)

    def _for_native(self, emitting: int | None) -> tuple[Any, ...]:
        """tofro_emission. With `emitting` None, it is a shape."""
        covariance = _arrays.choose("covariance", self.covariance, _COVARIANCES)
        parameters = None
        if emitting is not None and self.parameters is not None:
            parameters = _arrays.doubles(
                f"the {self.family} parameters", self.parameters, (emitting, self._width)
            )
        if self.column_names is not None and len(self.column_names) != self.columns:
            raise ValueError(
                f"there are {len(self.column_names)} column names for {self.columns} columns"
            )
        return (
            self.family,
            self.columns,
            _texts(self.column_names),
            self._symbols,
            _texts(self.alphabet),
            self.components,
            covariance,
            parameters,
        )

    @classmethod
    def _from_native(cls, described: tuple[Any, ...], emitting: int) -> Self:
        family, columns, names, symbols, alphabet, components, covariance, values = described
        parameters = None if values is None else np.frombuffer(values).reshape(emitting, -1)
        return cls(
            family,
            columns,
            symbols=symbols,
            alphabet=alphabet,
            components=components,
            covariance=_COVARIANCES[covariance],
            column_names=names,
            parameters=parameters,
        )


def _texts(names: Iterable[object] | None) -> tuple[str, ...] | None:
    return None if names is None else tuple(map(str, names))


def _rows(name: str, values: ArrayLike, dimensions: int = 2) -> Array:
    """An array whose last dimension, the columns, may be left out if there is one."""
    array = np.asarray(values, dtype=np.float64)
    if array.ndim not in (dimensions - 1, dimensions):
        raise ValueError(f"{name} must have {dimensions} dimensions, not shape {array.shape}")
    return array if array.ndim == dimensions else array[..., None]


def categorical(probabilities: ArrayLike, alphabet: Iterable[object] | None = None) -> Emission:
    """One symbol. `alphabet` names the symbols, such as "ACGT"."""
    rows = _rows("the emission probabilities", probabilities)
    return Emission(
        "categorical", symbols=rows.shape[1], alphabet=_texts(alphabet), parameters=rows
    )


def _per_column(family: str, values: ArrayLike) -> Emission:
    rows = _rows(f"the {family} parameters", values)
    return Emission(family, rows.shape[1], parameters=rows)


def poisson(rates: ArrayLike) -> Emission:
    return _per_column("poisson", rates)


def bernoulli(probabilities: ArrayLike) -> Emission:
    return _per_column("bernoulli", probabilities)


def multinomial(probabilities: ArrayLike) -> Emission:
    """Counts of outcomes. Each row's own total is its number of trials."""
    return _per_column("multinomial", probabilities)


def scores(states: int) -> Emission:
    """The data are log-likelihoods, with a column for each emitting state."""
    return Emission("scores", states)


def _normal(
    family: str, weights: Array, means: Array, covariances: ArrayLike, covariance: Covariance | None
) -> Emission:
    leading, columns = means.shape[:-1], means.shape[-1]
    spread = np.asarray(covariances, dtype=np.float64)
    if covariance is None:
        by_dimensions: dict[int, Covariance] = {0: "spherical", 1: "diagonal"}
        covariance = (
            "diagonal" if columns == 1 else by_dimensions.get(spread.ndim - len(leading), "full")
        )
    shape = Emission(family, columns, components=weights.shape[1], covariance=covariance)
    wanted = leading + shape._covariance_shape
    if covariance == "tied" and spread.ndim == len(wanted) - 1:
        spread = np.repeat(np.expand_dims(spread, -3), leading[-1], axis=-3)
    if spread.shape != wanted and not (columns == 1 and spread.size == np.prod(wanted)):
        raise ValueError(f"{covariance} covariances must have shape {wanted}, not {spread.shape}")
    parts = [
        part.reshape(len(means), part.size // max(len(means), 1))
        for part in (weights, means, spread)
    ]
    return dataclasses.replace(shape, parameters=np.concatenate(parts, axis=1))


def gaussian(
    means: ArrayLike, covariances: ArrayLike, covariance: Covariance | None = None
) -> Emission:
    """Means are states x columns. Unless it is "tied", the covariances' shape tells their kind."""
    centres = _rows("the means", means)
    return _normal("gaussian", np.empty((len(centres), 0)), centres, covariances, covariance)


def gaussian_mixture(
    weights: ArrayLike,
    means: ArrayLike,
    covariances: ArrayLike,
    covariance: Covariance | None = None,
) -> Emission:
    """Weights are states x components, and means states x components x columns."""
    centres = _rows("the means", means, 3)
    return _normal(
        "gaussian-mixture",
        _arrays.doubles("the weights", weights, centres.shape[:2]),
        centres,
        covariances,
        covariance,
    )
