"""The estimators for real numbers."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from tofro import _arrays, emissions
from tofro._arrays import Array, spread
from tofro._training import Prior, Statistics
from tofro.emissions import Covariance, Emission
from tofro.hmm._base import BaseHMM

_KINDS: dict[str, Covariance] = {
    "spherical": "spherical",
    "diag": "diagonal",
    "full": "full",
    "tied": "tied",
}


def _side_by_side(*parts: Array) -> Array:
    return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)


class _NormalHMM(BaseHMM):
    covariance_type: str
    min_covar: float
    means_prior: Any
    means_weight: Any
    covars_prior: Any
    covars_weight: Any
    means_: Any

    @property
    def _kind(self) -> Covariance:
        if self.covariance_type not in _KINDS:
            _arrays.choose("covariance_type", self.covariance_type, list(_KINDS))
        return _KINDS[self.covariance_type]

    @property
    def _has_matrices(self) -> bool:
        return self._kind in ("full", "tied")

    @classmethod
    def _arguments_for(cls, emission: Emission) -> dict[str, Any]:
        return {
            "covariance_type": next(
                name for name, kind in _KINDS.items() if kind == emission.covariance
            )
        }

    def _emission_freezes(self) -> list[str]:
        return [
            part
            for letter, part in (("m", "means"), ("c", "covariances"), ("w", "weights"))
            if letter not in self.params
        ]

    def _covariance_scalars(self) -> int:
        """Those of one covariance."""
        features: int = self.n_features
        return {"spherical": 1, "diagonal": features}.get(
            self._kind, features * (features + 1) // 2
        )

    def _widened(self, covariances: Array) -> Array:
        return covariances + self.min_covar * (np.eye(self.n_features) if self._has_matrices else 1)


class GaussianHMM(_NormalHMM):
    """An HMM that emits from a normal distribution with means_ and covars_.

    covars_ always reads as states x features x features, and is set in that shape or in the one that
    covariance_type suggests.
    """

    _family = "gaussian"
    _attributes: ClassVar = {"s": "startprob_", "t": "transmat_", "m": "means_", "c": "covars_"}

    def __init__(
        self,
        n_components: int = 1,
        covariance_type: str = "diag",
        min_covar: float = 1e-3,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        means_prior: ArrayLike = 0,
        means_weight: ArrayLike = 0,
        covars_prior: ArrayLike = 1e-2,
        covars_weight: ArrayLike = 1,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "stmc",
        init_params: str = "stmc",
        implementation: str = "log",
    ) -> None:
        self._keep_arguments(locals())

    @property
    def covars_(self) -> Array:
        given = self._covars_
        if self._has_matrices:
            return np.array([given] * self.n_components) if self._kind == "tied" else given
        features = np.shape(self.means_)[1] if hasattr(self, "means_") else given.shape[1]
        return np.asarray(given[:, :, None] * np.eye(features))

    @covars_.setter
    def covars_(self, covars: ArrayLike) -> None:
        given = np.array(covars, dtype=np.float64)
        if self._kind == "tied" and given.ndim == 3 and (given == given[:1]).all():
            given = given[0]
        if not self._has_matrices and given.ndim == 3:
            diagonals = np.diagonal(given, axis1=1, axis2=2)
            given = (
                diagonals.copy()
                if np.count_nonzero(given) == np.count_nonzero(diagonals)
                else given
            )
        if self._kind == "spherical" and given.size == self.n_components:
            given = given.reshape(-1, 1)
        if given.ndim != (3 if self._kind == "full" else 2) or not np.all(
            (np.linalg.eigvalsh(given) if self._has_matrices else given) > 0
        ):
            raise ValueError(
                f"{self.covariance_type} covars_ must be positive and of the right shape, not {given.shape}"
            )
        self._covars_ = given

    def _has(self, name: str) -> bool:
        return hasattr(self, "_covars_" if name == "covars_" else name)  # which need not be built

    def _shape(self) -> Emission:
        return Emission(self._family, self.n_features, covariance=self._kind)

    def _emission(self) -> Emission:
        covariances = self._covars_
        if self._kind == "spherical":
            if (covariances != covariances[:, :1]).any():
                raise ValueError("spherical covars_ must have one variance for each state")
            covariances = covariances[:, 0]
        return emissions.gaussian(self.means_, covariances, self._kind)

    def _take_emission(self, emission: Emission, letters: str) -> None:
        if "m" in letters:
            self.means_ = emission.means.copy()
        if "c" in letters:
            own = emission.covariances
            self._covars_ = (
                np.repeat(own[:, None], emission.columns, 1)
                if self._kind == "spherical"
                else (own[0] if self._kind == "tied" else own).copy()
            )

    def _widen_start(self) -> None:
        self._covars_ = self._widened(self._covars_)

    def _emission_scalars(self) -> dict[str, int]:
        covariances = 1 if self._kind == "tied" else self.n_components
        return {
            "m": self.n_components * self.n_features,
            "c": covariances * self._covariance_scalars(),
        }

    def _prior(self, statistics: Statistics) -> Prior:
        states, features = by_feature = self.n_components, self.n_features
        shape = (states, features, features) if self._has_matrices else by_feature
        scale = spread("covars_prior", self.covars_prior, shape)
        spent = features if self._has_matrices else 1
        count = np.maximum(spread("covars_weight", self.covars_weight, shape) - spent, 0)
        if self._kind == "spherical":
            scale, count = scale.sum(1), count.sum(1)
        return Prior(
            _side_by_side(spread("means_prior", self.means_prior, by_feature), scale),
            _side_by_side(spread("means_weight", self.means_weight, by_feature), count),
        )


class GMMHMM(_NormalHMM):
    """An HMM that emits from a mixture of n_mix normal distributions: weights_, means_ and covars_.

    With covariance_type "tied", a state's components share a covariance.
    """

    _family = "gaussian-mixture"
    _attributes: ClassVar = {
        "s": "startprob_",
        "t": "transmat_",
        "m": "means_",
        "c": "covars_",
        "w": "weights_",
    }
    n_mix: int
    weights_prior: Any
    weights_: Any
    covars_: Any

    def __init__(
        self,
        n_components: int = 1,
        n_mix: int = 1,
        min_covar: float = 1e-3,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        weights_prior: ArrayLike = 1.0,
        means_prior: ArrayLike = 0.0,
        means_weight: ArrayLike = 0.0,
        covars_prior: ArrayLike | None = None,
        covars_weight: ArrayLike | None = None,
        algorithm: str = "viterbi",
        covariance_type: str = "diag",
        random_state: Any = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "stmcw",
        init_params: str = "stmcw",
        implementation: str = "log",
    ) -> None:
        self._keep_arguments(locals())

    @classmethod
    def _arguments_for(cls, emission: Emission) -> dict[str, Any]:
        return {**super()._arguments_for(emission), "n_mix": emission.components}

    def _shape(self) -> Emission:
        return Emission(self._family, self.n_features, components=self.n_mix, covariance=self._kind)

    def _emission(self) -> Emission:
        weights = _arrays.doubles("weights_", self.weights_, (self.n_components, self.n_mix))
        return emissions.gaussian_mixture(weights, self.means_, self.covars_, self._kind)

    def _take_emission(self, emission: Emission, letters: str) -> None:
        if "w" in letters:
            self.weights_ = emission.weights.copy()
        if "m" in letters:
            self.means_ = emission.means.copy()
        if "c" in letters:
            self.covars_ = (
                emission.covariances[:, 0] if self._kind == "tied" else emission.covariances
            ).copy()

    def _widen_start(self) -> None:
        self.covars_ = self._widened(self.covars_)

    def _emission_scalars(self) -> dict[str, int]:
        components = self.n_components * self.n_mix
        covariances = self.n_components if self._kind == "tied" else components
        return {
            "m": components * self.n_features,
            "c": covariances * self._covariance_scalars(),
            "w": components - self.n_components,
        }

    def _wishart_prior(self) -> tuple[Array, Array]:
        """covars_prior is the scale of an inverse Wishart, and covars_weight its degrees of freedom."""
        features, sharing = self.n_features, self.n_mix if self._kind == "tied" else 1
        owners = (self.n_components,) if self._kind == "tied" else (self.n_components, self.n_mix)
        neutral = -(features + 1 + sharing)
        scale = spread(
            "covars_prior",
            0 if self.covars_prior is None else self.covars_prior,
            (*owners, features, features),
        )
        count = (
            spread(
                "covars_weight",
                neutral if self.covars_weight is None else self.covars_weight,
                owners,
            )
            - neutral
        )
        shape = self.n_components, self.n_mix, features, features
        return np.broadcast_to(
            scale.reshape(self.n_components, -1, features, features), shape
        ), np.broadcast_to(count.reshape(self.n_components, -1, 1, 1), shape)

    def _gamma_prior(self) -> tuple[Array, Array]:
        """covars_prior is the shape of an inverse gamma, and covars_weight its scale."""
        is_spherical = self._kind == "spherical"
        shape = (
            (self.n_components, self.n_mix)
            if is_spherical
            else (self.n_components, self.n_mix, self.n_features)
        )
        neutral = -1 - (self.n_features if is_spherical else 1) / 2
        scale = spread(
            "covars_weight", 0 if self.covars_weight is None else self.covars_weight, shape
        )
        count = (
            spread(
                "covars_prior", neutral if self.covars_prior is None else self.covars_prior, shape
            )
            - neutral
        )
        return 2 * scale, 2 * count

    def _prior(self, statistics: Statistics) -> Prior:
        components = self.n_components, self.n_mix
        by_feature = *components, self.n_features
        scale, count = self._wishart_prior() if self._has_matrices else self._gamma_prior()
        means_weight = np.broadcast_to(
            spread("means_weight", self.means_weight, components)[..., None], by_feature
        )
        return Prior(
            _side_by_side(
                spread("weights_prior", self.weights_prior, components) - 1,
                spread("means_prior", self.means_prior, by_feature),
                scale,
            ),
            _side_by_side(np.zeros(components), means_weight, count),
        )
