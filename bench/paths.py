"""Forced alignment beside torchaudio, and beam search beside flashlight-text and pyctcdecode."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import torchaudio.functional
from common import BUILD, ROOT, heading, milliseconds, ratio, row, run_measured, table
from flashlight.lib.text import decoder as flashlight

import tofro.torch

# Run in a process of its own, to measure the memory that the call adds.
ALIGN = """
import resource, sys, time, numpy as np, tofro
frames, labels = map(int, sys.argv[1:])
random = np.random.default_rng(0)
scores, target = random.standard_normal((frames, 32), np.float32), random.integers(1, 32, labels)
before, start = resource.getrusage(0).ru_maxrss, time.perf_counter()
assert tofro.ctc.align(scores, target).feasible
print(time.perf_counter() - start, (resource.getrusage(0).ru_maxrss - before) / 1024)
"""

PYCTCDECODE = """
import json, sys, timeit, numpy as np, pyctcdecode
scores, tokens = np.load(sys.argv[1]), [""] + [chr(256 + k) for k in range(1, 32)]
tokens[4] = " "
decoder = pyctcdecode.build_ctcdecoder(tokens)
call = lambda: decoder.decode(scores, beam_width=int(sys.argv[2]))
print(json.dumps([1e3 * min(timeit.repeat(call, number=1, repeat=3)), [tokens.index(c) for c in call()]]))
"""


def compare_alignment() -> None:
    table("Frames, labels", "torchaudio ms", "tofro ms", "Ratio", "tofro's memory, MB")
    for frames, labels, target in ((1500, 400, 20), (60_000, 15_000, 50), (720_000, 200_000, None)):
        seconds, megabytes = map(
            float, run_measured(sys.executable, "-c", ALIGN, frames, labels)[2].split()
        )
        if target is None:  # torchaudio would need 288 GB
            row(f"{frames:,}, {labels:,}", "", 1e3 * seconds, "", f"{megabytes:.0f}")
            continue
        arguments = torch.randn(1, frames, 32).log_softmax(-1), torch.randint(1, 32, (1, labels))
        peer, own = (
            milliseconds(lambda f=f, a=arguments: f(*a))
            for f in (torchaudio.functional.forced_align, tofro.torch.forced_align)
        )
        row(f"{frames:,}, {labels:,}", peer, own, ratio(peer, own, target), f"{megabytes:.0f}")


def pyctcdecode_python() -> Path:
    """It needs NumPy 1, and so an environment of its own."""
    python = BUILD / "pyctcdecode/bin/python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "pyctcdecode==0.5.0"], check=True)
    return python


def by_pyctcdecode(scores: np.ndarray, beam: int) -> tuple[float, list[int]]:
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, scores)
        return json.loads(
            subprocess.check_output(
                [pyctcdecode_python(), "-c", PYCTCDECODE, file.name, str(beam)],
                stderr=subprocess.DEVNULL,
            )
        )


def by_flashlight(scores: np.ndarray, beam: int) -> tuple[float, list[int]]:
    """With tofro's margin, and summing paths."""
    frames, classes = scores.shape
    options = flashlight.LexiconFreeDecoderOptions(
        beam, classes, 10.0, 0.0, 0.0, True, flashlight.CriterionType.CTC
    )
    decoder = flashlight.LexiconFreeDecoder(options, flashlight.ZeroLM(), 0, 0, [])
    path = np.array(decoder.decode(scores.ctypes.data, frames, classes)[0].tokens)
    labels = path[(path != np.roll(path, 1)) & (path > 0)]
    return milliseconds(
        lambda: decoder.decode(scores.ctypes.data, frames, classes)
    ), labels.tolist()


def compare_decoding() -> None:
    speech = np.tile(np.load(ROOT / "examples/data/speech.npy"), (5, 1))
    noisy = speech / 3 + np.random.default_rng(0).normal(0, 1, speech.shape)
    table(
        "Emissions, 745 frames",
        "Beam",
        "tofro ms",
        "flashlight-text",
        "pyctcdecode",
        "ln P of the text: tofro, flashlight, pyctcdecode",
    )
    for name, logits in (("real speech", speech), ("the same, blurred", noisy)):
        scores = torch.tensor(logits).float().log_softmax(-1).numpy()
        for beam in (10, 100):
            own = milliseconds(lambda s=scores, b=beam: tofro.ctc.decode(s, b, input="log_probs"))
            (first, first_text), (second, second_text) = (
                by_flashlight(scores, beam),
                by_pyctcdecode(scores, beam),
            )
            # pyctcdecode drops the space that ends a text.
            texts = tofro.ctc.decode(scores, beam).labels, first_text, second_text
            quality = (
                max(-tofro.ctc.loss(scores, [*text, *end]) for end in ([], [4])) for text in texts
            )
            row(
                name,
                beam,
                own,
                ratio(first, own, 5),
                ratio(second, own, 50),
                ", ".join(f"{each:.1f}" for each in quality),
            )


if __name__ == "__main__":
    heading("Alignment and decoding", "torchaudio", "flashlight-text")
    compare_alignment()
    compare_decoding()
