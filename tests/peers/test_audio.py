"""These use facebook/wav2vec2-base-960h and the LibriVox clips."""

import importlib
import json
import subprocess
import sys
import wave
from pathlib import Path

import av
import numpy as np
import pytest
import srt

from tofro import _align_command, audio

ROOT = Path(__file__).parents[2]


@pytest.fixture
def librivox(examples, monkeypatch):
    monkeypatch.syspath_prepend(examples)
    return importlib.import_module("librivox")


def encode(path, samples, codec):
    """As stereo at 44.1 kHz."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=44100, layout="stereo")
        frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts = 16000, 0
        container.mux(stream.encode(frame) + stream.encode(None))


@pytest.mark.parametrize(
    ("ending", "codec"),
    [("wav", "pcm_s16le"), ("flac", "flac"), ("mp3", "mp3"), ("m4a", "aac"), ("mp4", "aac")],
)
def test_every_format_is_read_on_the_same_clock(librivox, tmp_path, ending, codec):
    samples = librivox.clips()[1].samples
    encode(tmp_path / f"a:b.{ending}", samples, codec)
    read = audio.read_audio(tmp_path / f"a:b.{ending}", 16000)
    assert np.corrcoef(read[:40000], samples[:40000])[0, 1] > 0.98


def test_subtitles_clips_and_a_picture(librivox, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clips, pause = librivox.clips(), np.zeros(8000, np.float32)
    encode(
        "talk.flac",
        np.concatenate([clips[1].samples, pause, clips[4].samples, pause, clips[1].samples]),
        "flac",
    )
    sentences = [
        "He was not an ill-disposed young man.",
        "He might even have been made amiable himself!",
        "Quick zebras jump.",
    ]
    Path("talk.txt").write_text(" ".join(sentences))
    assert (
        _align_command.main(
            [
                "talk.flac",
                "talk.txt",
                "-o",
                "talk.srt",
                "--clips",
                "set",
                "--plot",
                "talk.png",
                "--device",
                "cpu",
            ]
        )
        == 0
    )
    assert [cue.content.replace("\n", " ") for cue in srt.parse(Path("talk.srt").read_text())][
        :2
    ] == sentences[:2]
    first, second = map(
        json.loads, Path("set/talk.jsonl").read_text().splitlines()
    )  # the wrong sentence is left out
    assert [first["text"], second["text"]] == sentences[:2]
    assert 2.7 < first["source_start"] + first["duration"] <= second["source_start"] + 1e-3 < 3.7
    with wave.open(f"set/{second['audio_filepath']}") as file:
        assert file.getnframes() == round(second["duration"] * 16000)
    assert Path("talk.png").stat().st_size > 10_000


def test_bad_input_is_named(tmp_path, capsys):
    (tmp_path / "a.txt").write_text("some words")
    assert _align_command.main([str(tmp_path / "a.txt")] * 2) == 1
    assert "a.txt: cannot read it as sound" in capsys.readouterr().err


def test_words_keep_their_times_in_a_joined_recording(librivox):
    for moved in importlib.import_module("long_recording").errors(minutes=1):
        assert len(moved) > 100 and (np.abs(moved).max(1) > 0.0601).mean() < 0.03


def test_wav2vec2_trains_the_same_with_the_patch(examples):
    *rows, last = subprocess.check_output(
        [sys.executable, examples / "train_wav2vec2.py", "--steps", "6", "--clips", "2"], text=True
    ).splitlines()
    theirs, ours = np.array([row.split()[1:] for row in rows[1:]], float).T
    assert last == "tofro's engine was called 6 times" and ours[-1] < ours[0] / 2
    np.testing.assert_allclose(ours, theirs, rtol=2e-3)


@pytest.mark.parametrize("page", ["README.md", "docs/alignment.md", "docs/migration.md"])
def test_the_manuals_examples_run(page, run_page):
    run_page(ROOT / page)
