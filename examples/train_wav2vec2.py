"""Trains a new CTC head on wav2vec 2.0, with PyTorch's loss and then with tofro's.

The model's own code is unchanged: the one line that differs is `tofro.torch.patch()`.
"""

import argparse
import contextlib
from unittest import mock

import librivox
import torch
from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor, logging

import tofro.torch
from tofro import _native

NAME = "facebook/wav2vec2-base-960h"


def train(steps: int, clips: list[librivox.Clip], patched: bool) -> list[float]:
    processor, model = (
        Wav2Vec2Processor.from_pretrained(NAME),
        Wav2Vec2ForCTC.from_pretrained(NAME).eval(),
    )
    model.requires_grad_(False)
    torch.manual_seed(0)
    model.lm_head = torch.nn.Linear(model.lm_head.in_features, model.lm_head.out_features)
    optimiser = torch.optim.Adam(model.lm_head.parameters(), lr=0.02)
    inputs = processor.feature_extractor(
        [clip.samples for clip in clips],
        sampling_rate=librivox.RATE,
        padding=True,
        return_tensors="pt",
    )
    text = processor.tokenizer(
        [clip.text.upper() for clip in clips], padding=True, return_tensors="pt"
    )
    labels = text.input_ids.masked_fill(text.attention_mask == 0, -100)
    losses = []
    with tofro.torch.patch() if patched else contextlib.nullcontext():
        for _ in range(steps):
            optimiser.zero_grad()
            loss = model(inputs.input_values, labels=labels).loss
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
    return losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--clips", type=int, default=5, help="use this many of the shortest")
    options = parser.parse_args()
    logging.set_verbosity_error()
    clips = sorted(librivox.clips(), key=lambda clip: len(clip.samples))[: options.clips]
    print("step\tPyTorch\ttofro")
    with mock.patch.object(_native, "ctc_compute", wraps=_native.ctc_compute) as engine:
        curves = train(options.steps, clips, False), train(options.steps, clips, True)
    for step, (theirs, ours) in enumerate(zip(*curves, strict=True), 1):
        print(f"{step}\t{theirs:.4f}\t{ours:.4f}")
    print(f"tofro's engine was called {engine.call_count} times")


if __name__ == "__main__":
    main()
