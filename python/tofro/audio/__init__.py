"""From a recording to the emissions of a Hugging Face CTC model. It needs the `audio` extra."""

from tofro.audio._clips import cut_clips
from tofro.audio._model import DEFAULT_MODEL, AcousticModel
from tofro.audio._read import read_audio

__all__ = ["DEFAULT_MODEL", "AcousticModel", "cut_clips", "read_audio"]
