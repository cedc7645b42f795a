"""Features and shapes that nothing was tuned to, beside their fastest peers, and at ten times the size."""

import tempfile
import warnings
from collections.abc import Callable, Iterator

import numpy as np
from common import Call, heading, milliseconds, ratio, row, table
from hmm_speed import categorical
from untuned_ctc import ctc_cases
from untuned_hmm import hmm_cases, profile

import tofro

random = np.random.default_rng(0)


def growing_calls() -> Iterator[tuple[str, int, Callable[[int], Call]]]:
    """A name, a number of rows, and what makes the call for any number."""

    def ctc(question: Callable[..., object], *target: object, **more: int) -> Callable[[int], Call]:
        def make(frames: int) -> Call:
            logits = 3 * random.normal(size=(frames, 43)).astype(np.float32)
            return lambda: question(logits, *target, **more)

        return make

    def hmm(model: tofro.HMM, question: str, **more: str) -> Callable[[int], Call]:
        def make(rows: int) -> Call:
            x = model.sample(rows, seed=0)[0]
            return lambda: getattr(model, question)(x, **more)

        return make

    target = random.integers(1, 43, 170)
    yield "CTC loss and gradient", 3000, ctc(tofro.ctc.loss_and_grad, target)
    yield "Alignment", 3000, ctc(tofro.ctc.align, target)
    yield "Beam search", 3000, ctc(tofro.ctc.decode, beam=13)
    for question in (
        "score",
        "posteriors",
        "viterbi",
        "filter",
        "backward",
        "statistics",
        "sample_paths",
    ):
        yield f"11 states: `{question}`", 70_000, hmm(categorical(11, 6), question)
    yield (
        "11 states: decoding by legal edges",
        70_000,
        hmm(categorical(11, 6), "decode", method="legal"),
    )
    yield "A profile of 30 columns: `posteriors`", 7000, hmm(profile(30)[0], "posteriors")


def main() -> None:
    warnings.simplefilter("ignore")
    heading("Everywhere else", "torch", "torchaudio", "optax", "hmmlearn", "dynamax", "pandas")
    with tempfile.TemporaryDirectory() as scratch:
        cases = [*ctc_cases(), *hmm_cases(scratch)]
    table("Case", "Peer ms", "tofro ms", "Ratio")
    for case in sorted(cases, key=lambda each: each.peer_ms / each.own_ms):
        row(*case, ratio(case.peer_ms, case.own_ms, 3))
    table("Call", "Rows", "ms", "Time for ten times the rows")
    for name, rows, make in growing_calls():
        small, large = (milliseconds(make(size), 0.15) for size in (rows, 10 * rows))
        row(name, f"{rows:,}", small, ratio(large, small))


if __name__ == "__main__":
    main()
