"""The estimators for symbols and counts."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from tofro import _arrays, emissions
from tofro._arrays import Array, spread
from tofro._training import Prior, Statistics
from tofro.emissions import Emission
from tofro.hmm._base import BaseHMM


def _table(estimator: BaseHMM, name: str) -> Array:
    """An attribute of states x features."""
    values = np.asarray(getattr(estimator, name), dtype=np.float64)
    features = getattr(estimator, "n_features", None) or (values.shape[-1] if values.ndim else 0)
    return _arrays.doubles(name, values, (estimator.n_components, features))


def _parameters(emission: Emission) -> Array:
    return np.array(emission.parameters)


class CategoricalHMM(BaseHMM):
    """An HMM that emits one of the symbols 0 to n_features - 1, with probabilities emissionprob_."""

    _family = "categorical"
    _attributes: ClassVar = {"s": "startprob_", "t": "transmat_", "e": "emissionprob_"}
    emissionprob_prior: Any
    emissionprob_: Any

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        *,
        emissionprob_prior: ArrayLike = 1.0,
        n_features: int | None = None,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
    ) -> None:
        self._keep_arguments(locals())

    def _samples(self, X: ArrayLike) -> Array:
        samples = super()._samples(X)
        return samples.T if len(samples) == 1 else samples  # hmmlearn takes one row of symbols too

    def _check_and_set_n_features(self, X: ArrayLike) -> None:
        if (
            self.n_features is None
            and "e" not in self.init_params
            and hasattr(self, "emissionprob_")
        ):
            self.n_features = np.shape(self.emissionprob_)[-1]
        if self.n_features is None:
            self.n_features = int(np.clip(np.nanmax(X), 0, 2**30)) + 1

    def _shape(self) -> Emission:
        return Emission(self._family, symbols=self.n_features)

    def _emission(self) -> Emission:
        return emissions.categorical(_table(self, "emissionprob_"))

    def _take_emission(self, emission: Emission, letters: str) -> None:
        if "e" in letters:
            self.emissionprob_ = _parameters(emission)

    def _emission_scalars(self) -> dict[str, int]:
        return {"e": self.n_components * (self.n_features - 1)}

    def _prior(self, statistics: Statistics) -> Prior:
        return Prior(np.subtract(self.emissionprob_prior, 1))


class MultinomialHMM(BaseHMM):
    """An HMM that emits counts of n_features outcomes in n_trials, with probabilities emissionprob_."""

    _family = "multinomial"
    _attributes: ClassVar = {"s": "startprob_", "t": "transmat_", "e": "emissionprob_"}
    n_trials: Any
    emissionprob_: Any

    def __init__(
        self,
        n_components: int = 1,
        n_trials: ArrayLike | None = None,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
    ) -> None:
        self._keep_arguments(locals())

    def _check_and_set_n_features(self, X: ArrayLike) -> None:
        super()._check_and_set_n_features(X)
        totals = np.sum(X, axis=1)
        if self.n_trials is None:
            self.n_trials = totals
        elif np.ndim(self.n_trials) == 0 and np.any((totals != self.n_trials) & ~np.isnan(totals)):
            raise ValueError(
                f"every sample's counts must sum to n_trials, which is {self.n_trials}"
            )

    def _trials(self) -> int:
        trials = np.unique(self.n_trials if self.n_trials is not None else [])
        if len(trials) != 1:
            raise ValueError("sampling needs n_trials to be one number")
        return int(trials[0])

    def _emission(self) -> Emission:
        return emissions.multinomial(_table(self, "emissionprob_"))

    def _take_emission(self, emission: Emission, letters: str) -> None:
        if "e" in letters:
            self.emissionprob_ = _parameters(emission)

    def _emission_scalars(self) -> dict[str, int]:
        return {"e": self.n_components * (self.n_features - 1)}


class PoissonHMM(BaseHMM):
    """An HMM that emits independent counts with rates lambdas_."""

    _family = "poisson"
    _prior_follows_statistics = True
    _attributes: ClassVar = {"s": "startprob_", "t": "transmat_", "l": "lambdas_"}
    lambdas_prior: Any
    lambdas_weight: Any
    lambdas_: Any

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        lambdas_prior: ArrayLike = 0.0,
        lambdas_weight: ArrayLike = 0.0,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "stl",
        init_params: str = "stl",
        implementation: str = "log",
    ) -> None:
        self._keep_arguments(locals())

    def _emission(self) -> Emission:
        return emissions.poisson(_table(self, "lambdas_"))

    def _take_emission(self, emission: Emission, letters: str) -> None:
        if "l" in letters:
            self.lambdas_ = _parameters(emission)

    def _emission_scalars(self) -> dict[str, int]:
        return {"l": self.n_components * self.n_features}

    def _prior(self, statistics: Statistics) -> Prior:
        # hmmlearn weighs the prior against all the samples, not against the state's own.
        shares = statistics.visits[:, None] / statistics.visits.sum()
        shape = self.n_components, self.n_features
        return Prior(
            spread("lambdas_prior", self.lambdas_prior, shape) * shares,
            spread("lambdas_weight", self.lambdas_weight, shape) * shares,
        )
