"""The forward-backward algorithm for hidden Markov models and for CTC."""

from tofro import _native, ctc, emissions, text
from tofro._model import HMM
from tofro._native import ImpossibleError
from tofro._stream import Stream
from tofro._training import Fit, Prior, Rules, Statistics, Step

__version__: str = _native.version
__all__ = [
    "HMM",
    "Fit",
    "ImpossibleError",
    "Prior",
    "Rules",
    "Statistics",
    "Step",
    "Stream",
    "ctc",
    "emissions",
    "isa",
    "text",
]


def isa() -> str | None:
    """The instruction set in use, or None if TOFRO_ISA names an unknown one."""
    return _native.isa()
