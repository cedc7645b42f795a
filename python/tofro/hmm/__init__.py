"""hmmlearn's estimators: `from tofro import hmm` in place of `from hmmlearn import hmm`."""

from typing import Any

from tofro._model import HMM
from tofro.hmm._base import BaseHMM
from tofro.hmm._discrete import CategoricalHMM, MultinomialHMM, PoissonHMM
from tofro.hmm._gaussian import GMMHMM, GaussianHMM
from tofro.hmm._monitor import ConvergenceMonitor

__all__ = [
    "GMMHMM",
    "BaseHMM",
    "CategoricalHMM",
    "ConvergenceMonitor",
    "GaussianHMM",
    "MultinomialHMM",
    "PoissonHMM",
    "from_hmmlearn",
    "from_model",
]

_ESTIMATORS: tuple[type[BaseHMM], ...] = (
    CategoricalHMM,
    GaussianHMM,
    GMMHMM,
    MultinomialHMM,
    PoissonHMM,
)


def from_model(model: HMM) -> BaseHMM:
    """The estimator that holds this model's parameters. Its `fit` goes on from them."""
    kinds: dict[str, Any] = {estimator._family: estimator for estimator in _ESTIMATORS}
    if (
        len(model.emissions) > 1
        or model.emissions[0].family not in kinds
        or model.end is not None
        or model.silent.any()
    ):
        raise ValueError(
            f"an estimator has no end state, no silent states, and one of these families: {', '.join(kinds)}"
        )
    emission = model.emissions[0]
    estimator: BaseHMM = kinds[emission.family](
        model.states, init_params="", **kinds[emission.family]._arguments_for(emission)
    )
    estimator._take(model, estimator.params)
    return estimator


def from_hmmlearn(other: Any) -> BaseHMM:
    """A copy of one of hmmlearn's estimators, with its arguments and whatever parameters it has."""
    kinds = {estimator.__name__: estimator for estimator in _ESTIMATORS}
    kind = next(
        (kinds[base.__name__] for base in type(other).__mro__ if base.__name__ in kinds), None
    )
    if kind is None:
        raise TypeError(f"{type(other).__name__} is not one of {', '.join(kinds)}")
    estimator = kind(**{name: getattr(other, name) for name in kind._argument_names()})
    for name in kind._attributes.values():
        # hmmlearn's GaussianHMM holds its covariances, in the shape that it was given, under this name.
        value = getattr(
            other, "_covars_" if name == "covars_" and kind is GaussianHMM else name, None
        )
        if value is not None:
            setattr(estimator, name, value.copy())
    if getattr(other, "n_features", None) is not None:
        estimator.n_features = other.n_features
    return estimator
