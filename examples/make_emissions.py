"""Makes data/speech.npy, speech.txt and speech_vocab.json from one LibriVox clip, with wav2vec 2.0."""

import json
from pathlib import Path

import librivox
import numpy as np

from tofro import audio

data = Path(__file__).with_name("data")
model, clip = audio.AcousticModel(), librivox.clips()[1]
np.save(data / "speech.npy", model.emissions(clip.samples))
(data / "speech.txt").write_text(clip.text + "\n")
(data / "speech_vocab.json").write_text(json.dumps(model.vocabulary.tokens) + "\n")
