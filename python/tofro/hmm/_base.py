"""What all the estimators share.

An estimator is its attributes. Every method builds a tofro.HMM from them, so they can be set or
changed in place at any time.
"""

import abc
import inspect
import logging
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from tofro import _arrays, _model, _sequences
from tofro._arrays import Array
from tofro._model import HMM
from tofro._sequences import Sequences
from tofro._training import Prior, Rules, Statistics
from tofro.emissions import Emission
from tofro.hmm._monitor import ConvergenceMonitor

_log = logging.getLogger("tofro.hmm")


class NotFittedError(ValueError, AttributeError):
    """An estimator was asked a question before it had parameters."""


def _not_fitted(message: str) -> Exception:
    try:
        from sklearn import exceptions
    except ImportError:
        return NotFittedError(message)
    error: Exception = exceptions.NotFittedError(message)  # which is what callers of hmmlearn catch
    return error


def draw_seed(random_state: Any) -> int:
    """From an integer, a RandomState, a Generator, or for None NumPy's global state."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**63))
    if random_state is None or hasattr(random_state, "randint"):
        return int((random_state or np.random).randint(2**63, dtype=np.int64))
    return int(random_state)


class BaseHMM(abc.ABC):
    """An HMM in the manner of scikit-learn. X is samples x features; `lengths` cuts it into sequences."""

    _family: ClassVar[str]
    # The attribute that each letter of `params` and `init_params` stands for.
    _attributes: ClassVar[dict[str, str]]
    _prior_follows_statistics: ClassVar[bool] = False

    n_components: int
    n_features: Any
    startprob_prior: Any
    transmat_prior: Any
    algorithm: str
    random_state: Any
    n_iter: int
    tol: float
    verbose: bool
    params: str
    init_params: str
    implementation: str
    startprob_: Any
    transmat_: Any

    # --- What a family supplies ---

    @abc.abstractmethod
    def _emission(self) -> Emission:
        """Its attributes as an emission."""

    @abc.abstractmethod
    def _take_emission(self, emission: Emission, letters: str) -> None:
        """Sets the attributes that the letters name."""

    @abc.abstractmethod
    def _emission_scalars(self) -> dict[str, int]:
        """The free parameters behind each letter."""

    def _prior(self, statistics: Statistics) -> Prior:
        return Prior()

    def _widen_start(self) -> None:  # noqa: B027
        """Adjusts covariances that have just been initialised."""

    def _shape(self) -> Emission:
        return Emission(self._family, self.n_features)

    def _emission_freezes(self) -> list[str]:
        return [] if set(self._attributes) - {"s", "t"} <= set(self.params) else ["emissions"]

    def _check_and_set_n_features(self, X: ArrayLike) -> None:
        features = np.shape(X)[1]
        if getattr(self, "n_features", None) not in (None, features):
            raise ValueError(f"X has {features} features, but the estimator has {self.n_features}")
        self.n_features = features

    @classmethod
    def _arguments_for(cls, emission: Emission) -> dict[str, Any]:
        return {}

    # --- scikit-learn's conventions ---

    @classmethod
    def _argument_names(cls) -> list[str]:
        parameters = list(inspect.signature(cls.__init__).parameters.values())[1:]
        return [
            each.name
            for each in parameters
            if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        ]

    def _keep_arguments(self, arguments: dict[str, Any]) -> None:
        for name, value in arguments.items():
            if name not in ("self", "__class__"):
                setattr(self, name, value)
        self.monitor_: Any = ConvergenceMonitor(self.tol, self.n_iter, self.verbose)
        self._own_monitor = self.monitor_, self.tol, self.verbose

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in sorted(self._argument_names())}

    def set_params(self, **params: Any) -> Self:
        for name, value in params.items():
            if name not in self._argument_names():
                raise ValueError(f"{type(self).__name__} has no parameter {name!r}")
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self).__init__).parameters
        changed = [
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(defaults[name].default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        return Tags(None, TargetTags(required=False), input_tags=InputTags(allow_nan=True))

    def __sklearn_is_fitted__(self) -> bool:
        return all(map(self._has, self._attributes.values()))

    def _has(self, name: str) -> bool:
        return hasattr(self, name)

    # --- To and from a model ---

    def to_model(self) -> HMM:
        """The estimator's parameters as a tofro.HMM. It raises ValueError if they are not valid."""
        for name in self._attributes.values():
            if not self._has(name):
                raise _not_fitted(f"this {type(self).__name__} has no {name}: call fit, or set it")
        states = self.n_components
        start = _arrays.doubles("startprob_", self.startprob_, (states,))
        model = HMM(
            start, _arrays.doubles("transmat_", self.transmat_, (states, states)), self._emission()
        )
        if getattr(self, "n_features", None) is None:
            self.n_features = model.emissions[0].symbols or model.columns
        return model

    def _check(self) -> None:
        """hmmlearn's users and its own tests call this."""
        self.to_model()

    def _take(self, model: HMM, letters: str) -> None:
        if "s" in letters:
            self.startprob_ = model.start.copy()
        if "t" in letters:
            self.transmat_ = model.transitions
        emission = model.emissions[0]
        self.n_features = emission.symbols or emission.columns
        self._take_emission(emission, letters)

    def _samples(self, X: ArrayLike) -> Array:
        samples = np.asarray(X)
        if samples.ndim != 2 or len(samples) == 0:
            raise ValueError(
                f"X must be samples x features, with at least one sample, not of shape {samples.shape}"
            )
        return _sequences.prepare(samples).values

    def _data(self, X: ArrayLike, lengths: ArrayLike | None) -> Sequences:
        return _sequences.prepare(self._samples(X), lengths)

    # --- Questions ---

    def score(self, X: ArrayLike, lengths: ArrayLike | None = None) -> float:
        """The log-likelihood."""
        return float(np.sum(self.to_model().score(self._samples(X), lengths)))

    def score_samples(self, X: ArrayLike, lengths: ArrayLike | None = None) -> tuple[float, Array]:
        """The log-likelihood, and the posterior of each state for each sample."""
        data = self._data(X, lengths)
        scores = np.empty(data.sequences)
        posteriors = self.to_model()._table(_model.POSTERIOR, data, 0, scores=scores)
        return float(scores.sum()), posteriors

    def predict_proba(self, X: ArrayLike, lengths: ArrayLike | None = None) -> Array:
        return self.score_samples(X, lengths)[1]

    def filter(self, X: ArrayLike, lengths: ArrayLike | None = None, *, ahead: int = 0) -> Array:
        """The probability of each state, `ahead` samples on, given only the samples so far."""
        return self.to_model().filter(self._samples(X), lengths, ahead=ahead)

    def decode(
        self, X: ArrayLike, lengths: ArrayLike | None = None, algorithm: str | None = None
    ) -> tuple[float, Array]:
        """A score and the states, by "viterbi" or by "map", whose score is the sum of the posteriors."""
        by_posterior = _arrays.choose("algorithm", algorithm or self.algorithm, ("viterbi", "map"))
        scores, states = self.to_model().decode(
            self._samples(X), lengths, method="posterior" if by_posterior else "viterbi"
        )
        return float(np.sum(scores)), states

    def predict(self, X: ArrayLike, lengths: ArrayLike | None = None) -> Array:
        return self.decode(X, lengths)[1]

    def _trials(self) -> int:
        return 1

    def sample(
        self, n_samples: int = 1, random_state: Any = None, currstate: int | None = None
    ) -> tuple[Array, Array]:
        """Samples and their states, the first of which is `currstate` if that is given."""
        seed = draw_seed(self.random_state if random_state is None else random_state)
        return self.to_model().sample(
            n_samples, seed=seed, trials=self._trials(), first_state=currstate
        )

    def get_stationary_distribution(self) -> Array:
        """The shares of the states in the long run."""
        states = self.n_components
        equations = np.vstack([self.to_model().transitions.T - np.eye(states), np.ones(states)])
        shares = np.maximum(np.linalg.lstsq(equations, np.eye(states + 1)[-1], rcond=None)[0], 0)
        return np.asarray(shares / shares.sum())

    def _get_n_fit_scalars_per_param(self) -> dict[str, int]:
        states = self.n_components
        return {"s": states - 1, "t": states * (states - 1), **self._emission_scalars()}

    def aic(self, X: ArrayLike, lengths: ArrayLike | None = None) -> float:
        return -2 * self.score(X, lengths) + 2 * sum(self._get_n_fit_scalars_per_param().values())

    def bic(self, X: ArrayLike, lengths: ArrayLike | None = None) -> float:
        return -2 * self.score(X, lengths) + float(np.log(np.shape(X)[0])) * sum(
            self._get_n_fit_scalars_per_param().values()
        )

    # --- Fitting ---

    def _letters_to_initialise(self) -> str:
        letters = ""
        for letter, name in self._attributes.items():
            if letter in self.init_params and self._has(name):
                _log.warning(
                    "%s is set, but will be overwritten because init_params holds %r", name, letter
                )
            letters += letter if letter in self.init_params or not self._has(name) else ""
        return letters

    def _init(self, X: ArrayLike, lengths: ArrayLike | None = None) -> None:
        samples = self._samples(X)
        self._check_and_set_n_features(samples)
        letters = self._letters_to_initialise()
        if letters:
            seed = draw_seed(self.random_state)
            self._take(
                HMM.initialise(samples, self.n_components, self._shape(), seed=seed), letters
            )
            if "c" in letters:
                self._widen_start()
            if "t" in letters:  # so that each random_state explores something else
                scatter = np.random.default_rng(seed % 2**63).dirichlet(
                    np.ones(self.n_components), self.n_components
                )
                self.transmat_ = 0.7 * self.transmat_ + 0.3 * scatter
        scalars = sum(
            count
            for letter, count in self._get_n_fit_scalars_per_param().items()
            if letter in self.params
        )
        if samples.size < scalars:
            _log.warning(
                "fitting %d parameters to %d values will give a degenerate solution",
                scalars,
                samples.size,
            )

    def _rules(self, statistics: Statistics) -> Rules:
        freezes = [
            part
            for letter, part in (("s", "start"), ("t", "transitions"))
            if letter not in self.params
        ]
        transition_prior = np.subtract(self.transmat_prior, 1)
        return Rules(
            freeze=freezes + self._emission_freezes(),
            start_prior=np.subtract(self.startprob_prior, 1),
            transition_prior=transition_prior if transition_prior.any() else None,
            emission_priors=[self._prior(statistics)],
            scatter_about_old_means=True,
        )

    def _ready_monitor(self) -> None:
        """Passes on settings that were changed since the estimator made its monitor."""
        monitor, tol, verbose = self._own_monitor
        if self.monitor_ is monitor:
            monitor.n_iter = self.n_iter
            monitor.tol = monitor.tol if self.tol == tol else self.tol
            monitor.verbose = monitor.verbose if self.verbose == verbose else self.verbose
            self._own_monitor = monitor, self.tol, self.verbose
        if hasattr(self.monitor_, "_reset"):
            self.monitor_._reset()

    def fit(self, X: ArrayLike, lengths: ArrayLike | None = None) -> Self:
        """Initialises what `init_params` names, then trains what `params` names by Baum-Welch."""
        _arrays.choose("implementation", self.implementation, ("log", "scaling"))
        data = self._data(X, lengths)
        self._init(data.values, lengths)
        model = self.to_model()
        self._ready_monitor()
        rules, unused = None, 0
        is_watched = self.monitor_ is not self._own_monitor[0]
        try:
            for _ in range(self.n_iter):
                statistics = model._statistics(data)
                if rules is None or self._prior_follows_statistics:
                    rules = model._rules(self._rules(statistics))
                model, step = model._update(statistics.values, rules)
                unused = step.unused_states
                if is_watched:
                    self._take(model, self.params)
                self.monitor_.report(statistics.log_likelihood)
                if self.monitor_.converged:
                    break
        finally:  # Ctrl-C keeps what was learnt
            self._take(model, self.params)
        if unused:
            _log.warning("%d of the states got no data, and kept their parameters", unused)
        return self
