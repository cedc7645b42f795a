"""Cutting an aligned recording into a speech data set."""

import bisect
import io
import json
import wave
from pathlib import Path
from typing import Any

import numpy as np

from tofro import _files
from tofro._arrays import Array
from tofro._files import StrPath
from tofro.ctc import WILDCARD
from tofro.text import TimedText

_LONGEST_MARGIN = 0.5  # seconds of a pause that a clip keeps


def _wav(samples: Array, rate: int) -> bytes:
    memory = io.BytesIO()
    with wave.open(memory, "wb") as file:
        file.setparams((1, 2, rate, len(samples), "NONE", ""))
        file.writeframes(
            np.clip(np.rint(samples * 32768), -32768, 32767).astype(np.int16).tobytes()
        )
    return memory.getvalue()


def manifest_path(folder: StrPath, name: str) -> Path:
    """Each recording has a manifest of its own, so that many can be cut into one folder."""
    return Path(folder, f"{name}.jsonl")


def cut_clips(
    timed: TimedText,
    samples: Array,
    rate: int,
    folder: StrPath,
    name: str,
    *,
    min_confidence: float = 0.8,
) -> list[dict[str, Any]]:
    """Writes NAME-0001.wav and so on, a clip for each sure sentence, and lists them in NAME.jsonl.

    Cuts fall in the middle of pauses, but no more than half a second from the speech. Returns the
    manifest's entries.
    """
    if timed.frame_seconds is None:
        raise ValueError("the alignment has no frame_seconds")
    seconds, duration = timed.frame_seconds, len(samples) / rate
    # Frames that a free start or end matched are speech too, which no clip may hold.
    speech = [(word.start, word.end) for word in timed.units("word") if word.end > word.start]
    unknown = np.flatnonzero(timed.alignment.path == WILDCARD).tolist()
    starts = sorted([start for start, _ in speech] + unknown)
    ends = sorted([end for _, end in speech] + [frame + 1 for frame in unknown])
    Path(folder).mkdir(parents=True, exist_ok=True)
    entries = []
    for number, sentence in enumerate(timed.units("sentence"), 1):
        if sentence.confidence < min_confidence or sentence.end == sentence.start:
            continue
        before, after = (
            bisect.bisect_right(ends, sentence.start),
            bisect.bisect_left(starts, sentence.end),
        )
        lead = (sentence.start - ends[before - 1]) * seconds / 2 if before else _LONGEST_MARGIN
        tail = (
            (starts[after] - sentence.end) * seconds / 2 if after < len(starts) else _LONGEST_MARGIN
        )
        first = round(max(sentence.start * seconds - min(lead, _LONGEST_MARGIN), 0) * rate)
        last = round(min(sentence.end * seconds + min(tail, _LONGEST_MARGIN), duration) * rate)
        file_name = f"{name}-{number:04d}.wav"
        _files.write_whole(Path(folder, file_name), _wav(samples[first:last], rate))
        entries.append(
            {
                "audio_filepath": file_name,
                "text": sentence.text,
                "duration": (last - first) / rate,
                "source_start": first / rate,
                "confidence": round(sentence.confidence, 4),
            }
        )
    lines = "".join(json.dumps(entry, ensure_ascii=False) + "\n" for entry in entries)
    _files.write_whole(manifest_path(folder, name), lines.encode())
    return entries
