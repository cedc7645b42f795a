"""CTC on shapes that nothing was tuned to, for everywhere.py."""

from collections.abc import Iterator

import numpy as np
import optax
import torch
import torch.nn.functional as F
import torchaudio.functional
from common import Case, milliseconds, timed, with_isa
from ctc_loss import time_c, time_jax, time_torch, torch_from_logits

import tofro.jax
import tofro.torch


def loss_case(
    name: str,
    shape: tuple[int, int, int, int],
    dtype: torch.dtype = torch.float32,
    gradient: bool = True,
    fused: bool = True,
) -> Case:
    """On a ragged batch."""
    items, frames, labels, classes = shape
    x = torch.randn(frames, items, classes).log_softmax(-1).to(dtype).requires_grad_(gradient)
    rest = (
        torch.randint(1, classes, (items, labels)),
        *(torch.randint(size // 2 + 1, size + 1, (items,)) for size in (frames, labels)),
    )
    wide = torch.promote_types(dtype, torch.float32)

    def step(loss: torch.Tensor) -> None:
        if gradient:
            torch.autograd.grad(loss, x)

    own = tofro.torch.ctc_loss_from_logits if fused else tofro.torch.ctc_loss
    return timed(
        f"CTC {name}, {shape}",
        lambda: step(F.ctc_loss(x.log_softmax(-1, wide) if fused else x, *rest)),
        lambda: step(own(x, *rest)),
    )


def interface_cases(shape: tuple[int, int, int, int]) -> Iterator[Case]:
    items, frames, count, classes = shape
    logits = torch.randn(frames, items, classes)
    labels = torch.randint(1, classes, (items, count), dtype=torch.int32).numpy()
    peer = min(
        time_torch(torch_from_logits, logits, labels), time_jax(optax.ctc_loss, logits, labels)
    )
    array = np.ascontiguousarray(logits.numpy().swapaxes(0, 1))
    yield Case(f"CTC from C, {shape}", peer, time_c(logits, labels, shape)[0])
    yield Case(f"CTC from JAX, {shape}", peer, time_jax(tofro.jax.ctc_loss, logits, labels))
    yield Case(
        f"CTC from NumPy, {shape}",
        peer,
        milliseconds(lambda: tofro.ctc.loss_and_grad(array, labels), 0.15),
    )


def ctc_cases() -> Iterator[Case]:
    yield loss_case("tiny", (1, 10, 3, 5))  # first, as torch takes longer on it later in the run
    for shape in (3, 37, 11, 9), (7, 333, 77, 61), (5, 1234, 345, 777):
        yield from interface_cases(shape)
    yield loss_case("odd sizes", (7, 333, 77, 61))
    yield loss_case("float64", (13, 500, 90, 300), torch.float64)
    yield loss_case("bfloat16", (13, 500, 90, 300), torch.bfloat16)
    yield loss_case("float16", (9, 200, 31, 3001), torch.float16)
    yield loss_case("no gradient", (13, 500, 90, 300), gradient=False)
    yield loss_case(
        "no gradient, log-probabilities", (16, 150, 20, 5000), gradient=False, fused=False
    )
    with with_isa("avx2"):
        yield loss_case("on AVX2", (13, 500, 90, 300))
    scores, target = torch.randn(1, 3000, 1000).log_softmax(-1), torch.randint(1, 1000, (1, 500))
    yield timed(
        "Alignment, 1,000 classes",
        lambda: torchaudio.functional.forced_align(scores, target),
        lambda: tofro.torch.forced_align(scores, target),
    )
