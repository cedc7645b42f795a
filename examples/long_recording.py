"""Checks tofro-align on a long recording whose word times are known.

The LibriVox clips are joined in shuffled order with known silences. Each word should then fall where
it does when its clip is aligned alone, also when one clip's text is replaced by a wildcard.
"""

import argparse
import json
import tempfile
import wave
from pathlib import Path
from unittest import mock

import librivox
import numpy as np

from tofro import _align_command, audio
from tofro.text import Transcript


def join(clips: list[librivox.Clip], minutes: float) -> tuple[np.ndarray, list[tuple[int, float]]]:
    """The samples, and each clip's number and start in seconds."""
    random, pieces, order, length = np.random.default_rng(0), [], [], 0
    while length < minutes * 60 * librivox.RATE:
        for number in random.permutation(len(clips)):
            silence = np.zeros(random.integers(librivox.RATE // 4, 2 * librivox.RATE), np.float32)
            order.append((number, (length + len(silence)) / librivox.RATE))
            pieces += [silence, clips[number].samples]
            length += len(silence) + len(clips[number].samples)
    return np.concatenate(pieces), order


def errors(minutes: float) -> list[np.ndarray]:
    """For the whole text and for that with a wildcard: per word, the seconds that its start and end moved."""
    clips, model = librivox.clips(), audio.AcousticModel()
    alone = [
        Transcript(clip.text, model.vocabulary).align(model.emissions(clip.samples)).units()
        for clip in clips
    ]
    samples, order = join(clips, minutes)
    heard, emissions, found = [], audio.AcousticModel.emissions, []

    def hear_once(*arguments: object, **options: object) -> np.ndarray:
        heard[:] = heard or [emissions(*arguments, **options)]
        return heard[0]

    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(audio.AcousticModel, "emissions", hear_once),
    ):
        sound, text, result = (f"{folder}/talk.{ending}" for ending in ("wav", "txt", "json"))
        with wave.open(sound, "wb") as file:
            file.setparams((1, 2, librivox.RATE, 0, "NONE", ""))
            file.writeframes((samples * 32768).astype(np.int16).tobytes())
        for left_out in (None, len(order) // 2):
            Path(text).write_text(
                "\n".join(
                    "*" if i == left_out else clips[number].text
                    for i, (number, _) in enumerate(order)
                )
            )
            assert _align_command.main([sound, text, "-o", result]) == 0
            got = [
                (word["start"], word["end"])
                for word in json.loads(Path(result).read_text())["words"]
                if word["text"] != "*"
            ]
            want = [
                start + np.array(word[1:3]) * model.frame_seconds
                for i, (number, start) in enumerate(order)
                if i != left_out
                for word in alone[number]
            ]
            found.append(np.subtract(got, want))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    for name, moved in zip(
        ("whole text", "one wildcard"), errors(parser.parse_args().minutes), strict=True
    ):
        worst = np.abs(moved).max(1)
        print(
            f"{name}: {(worst > 0.0601).sum()} of {len(worst)} words moved by over 60 ms; "
            f"median {1e3 * np.median(worst):.0f} ms, most {1e3 * worst.max():.0f} ms"
        )


if __name__ == "__main__":
    main()
