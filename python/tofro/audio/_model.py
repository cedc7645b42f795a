"""Running a CTC model over a recording of any length."""

import math

import numpy as np
import torch
import transformers
from tqdm import tqdm

from tofro._arrays import Array
from tofro.text import Vocabulary

DEFAULT_MODEL = "facebook/wav2vec2-base-960h"


class AcousticModel:
    """A Hugging Face CTC model, by name or folder. `device` is PyTorch's name for one."""

    def __init__(self, name: str = DEFAULT_MODEL, device: str | None = None) -> None:
        self.device = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        self._model = transformers.AutoModelForCTC.from_pretrained(name).to(self.device).eval()
        self._features = transformers.AutoFeatureExtractor.from_pretrained(name)
        self.rate: int = self._features.sampling_rate
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        classes = self._model.config.vocab_size
        by_class = {number: token for token, number in tokenizer.get_vocab().items()}
        by_class[tokenizer.get_vocab().get(getattr(tokenizer, "word_delimiter_token", ""), -1)] = (
            " "
        )
        tokens = [by_class.get(number, f"<{number}>") for number in range(classes)]
        self.vocabulary = Vocabulary(tokens, self._model.config.pad_token_id)
        # Measured, since not every kind of model states it.
        short, long = (
            len(self._logits(np.zeros(seconds * self.rate, np.float32))) for seconds in (1, 3)
        )
        self.frame_samples = round(2 * self.rate / (long - short))
        self.frame_seconds = self.frame_samples / self.rate

    def _logits(self, samples: Array) -> Array:
        inputs = self._features(samples, sampling_rate=self.rate, return_tensors="pt")
        with torch.inference_mode():
            logits: Array = (
                self._model(**inputs.to(self.device, self._model.dtype))
                .logits[0]
                .float()
                .cpu()
                .numpy()
            )
        return logits

    def emissions(
        self,
        samples: Array,
        *,
        chunk_seconds: float = 15.0,
        context_seconds: float = 2.0,
        progress: bool = False,
    ) -> Array:
        """Logits of frames x classes for mono samples at `rate`.

        The model hears each chunk with some context on either side, and only the chunk's own frames
        are kept, so the frames are evenly spaced throughout.
        """
        hop = self.frame_samples
        chunk, context = (
            max(round(seconds / self.frame_seconds), 2)
            for seconds in (chunk_seconds, context_seconds)
        )
        samples = np.pad(samples, (0, max(self.rate // 4 - len(samples), 0)))  # models refuse less
        frames = math.ceil(len(samples) / hop)
        step = frames if frames <= chunk + 2 * context else chunk
        pieces = []
        for first in tqdm(
            range(0, frames, step),
            unit="chunk",
            leave=False,
            delay=0.5,
            disable=None if progress else True,
        ):
            heard_from = max(first - context, 0)
            logits = self._logits(samples[heard_from * hop : (first + step + context) * hop])
            pieces.append(logits[first - heard_from :][:step])
        return np.concatenate(pieces)
