"""Text for CTC: vocabularies, and transcripts with the time of every word."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from tofro import _arrays, _files, _native, ctc
from tofro._arrays import Array, Input
from tofro._files import StrPath

__all__ = ["FORMATS", "LEVELS", "Cues", "TimedText", "Transcript", "Unit", "Vocabulary"]

Level: TypeAlias = Literal["word", "token", "line", "sentence", "cue"]
LEVELS = ("word", "token", "line", "sentence", "cue")
FORMATS = ("tsv", "json", "srt", "vtt", "ctm", "textgrid")


class Vocabulary:
    """The tokens of a CTC model: a sequence, or a mapping of tokens to classes.

    The blank is `blank`, or else the token <blank>, <blk>, <pad> or [PAD]. `classes` is the number
    that the model emits, if that is not the number of tokens.
    """

    def __init__(
        self,
        tokens: Sequence[str] | Mapping[str, int],
        blank: int | None = None,
        *,
        classes: int | None = None,
    ) -> None:
        if isinstance(tokens, Mapping):
            by_class = {
                number: token
                for token, number in tokens.items()
                if isinstance(number, int | float | np.integer)
            }
            if set(by_class) != set(range(len(tokens))):
                raise ValueError(f"the {len(tokens)} tokens must be numbered from 0, each once")
            tokens = [by_class[number] for number in range(len(tokens))]
        self.tokens = tuple(tokens)
        self.classes = len(self.tokens) if classes is None else classes
        self._handle, self.blank = _native.vocabulary_create(self.tokens, self.classes, blank)

    def __reduce__(self) -> tuple[object, ...]:
        return _rebuild_vocabulary, (self.tokens, self.blank, self.classes)

    @classmethod
    def load(cls, path: StrPath, blank: int | None = None, *, classes: int | None = None) -> Self:
        """Reads a JSON list, or a Hugging Face vocab.json."""
        with _files.naming(path):
            tokens = _files.read_json(path)
            if not isinstance(tokens, list | dict) or not all(
                isinstance(token, str) for token in tokens
            ):
                raise ValueError(
                    "a vocabulary is a list of tokens, or an object of tokens and their numbers"
                )
            return cls(tokens, blank, classes=classes)

    def encode(self, text: str) -> Array:
        """The labels of a text. A character that is not in the vocabulary in either case is an error."""
        return np.frombuffer(
            _native.transcript_create(self._handle, text, False)[1], np.int32
        ).copy()

    def decode(self, labels: ArrayLike) -> str:
        """The text that labels spell."""
        numbers = np.clip(
            _arrays.whole_numbers("labels", labels).astype(np.int64), -(2**31), 2**31 - 1
        ).astype(np.int32)
        return _native.vocabulary_spell(self._handle, numbers, numbers.size)


def _rebuild_vocabulary(tokens: Sequence[str], blank: int, classes: int) -> Vocabulary:
    return Vocabulary(tokens, blank, classes=classes)


class Unit(NamedTuple):
    """A token, word, line, sentence or cue. Times are in frames; `end` is one past its last."""

    text: str
    start: int
    end: int
    confidence: float
    guessed: bool  # its times rest on a wildcard or on its neighbours


class Cues(NamedTuple):
    """The limits of a subtitle."""

    lines: int = 2
    width: int = 42
    seconds: float = 7.0


class Transcript:
    """A text made ready for alignment.

    Letter case, accents and punctuation that the vocabulary lacks do no harm. Digits and other
    unknown letters, and the word `*`, match whatever is said there.
    """

    def __init__(self, text: str | bytes, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._handle, labels = _native.transcript_create(vocabulary._handle, text, True)
        self.labels = np.frombuffer(labels, np.int32)

    def align(
        self,
        x: ArrayLike,
        frame_seconds: float | None = None,
        *,
        input: Input = "logits",
        free_start: bool = False,
        free_end: bool = False,
        threads: int = 0,
    ) -> "TimedText":
        """Aligns the text with scores of frames x classes."""
        scores = np.asarray(x)
        if scores.ndim != 2 or scores.shape[1] != self.vocabulary.classes:
            raise ValueError(
                f"scores must be frames x {self.vocabulary.classes} classes, not {scores.shape}"
            )
        alignment = ctc.align(
            scores,
            self.labels,
            input=input,
            blank=self.vocabulary.blank,
            free_start=free_start,
            free_end=free_end,
            threads=threads,
        )
        if np.isnan(alignment.score):
            raise ValueError("the scores hold NaN, +inf or a negative probability")
        if not alignment.feasible:
            raise _native.ImpossibleError(
                f"no path spells the text's {len(self.labels)} tokens in {len(scores)} frames"
            )
        return TimedText(self, alignment, frame_seconds)


@dataclasses.dataclass(frozen=True)
class TimedText:
    """A transcript and its alignment."""

    transcript: Transcript
    alignment: ctc.Alignment
    frame_seconds: float | None = None
    cues: Cues = Cues()  # noqa: RUF009

    def _timing(self, recording: str = "") -> tuple[object, ...]:
        spans = self.alignment.spans
        if spans.shape != self.transcript.labels.shape or spans.dtype != ctc._SPAN:
            raise ValueError("the alignment is not of this transcript")
        used_posteriors = self.alignment.confidence_from == "posteriors"
        return (
            _arrays.contiguous(spans),
            used_posteriors,
            len(self.alignment.path),
            self.frame_seconds or 0.0,
            recording,
            *self.cues,
        )

    def units(self, level: Level = "word") -> list[Unit]:
        found = _native.transcript_units(
            self.transcript._handle, self._timing(), _arrays.choose("level", level, LEVELS)
        )
        return [Unit(*unit) for unit in found]

    def format(
        self, format: str = "tsv", level: Level = "word", recording: str = "recording"
    ) -> str:
        """The contents of a file in one of FORMATS. `level` is for TSV and CTM."""
        return _native.transcript_write(
            self.transcript._handle,
            self._timing(recording),
            format.lower(),
            _arrays.choose("level", level, LEVELS),
        )

    def save(
        self,
        path: StrPath,
        format: str | None = None,
        level: Level = "word",
        recording: str = "recording",
    ) -> None:
        """Writes a file, by default in the format that its ending names."""
        _files.write_whole(
            path, self.format(format or Path(path).suffix[1:], level, recording).encode()
        )
