"""The public-domain LibriVox clips in Debian's pocketsphinx-testdata: Sense and Sensibility, chapter 1."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tofro import audio

FOLDER = Path("/usr/share/pocketsphinx/test/data/librivox")
RATE = 16000


class Clip(NamedTuple):
    samples: np.ndarray
    text: str


def clips() -> list[Clip]:
    lines = re.findall(r"<s> (.*) </s> \((.*)\)", (FOLDER / "transcription").read_text())
    return [Clip(audio.read_audio(FOLDER / f"{name}.wav", RATE), text) for text, name in lines]
