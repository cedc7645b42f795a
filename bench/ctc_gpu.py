"""The CTC loss and gradient on a GPU, beside PyTorch's native and cuDNN paths and optax."""

import sys
from collections.abc import Callable

import optax
import torch
from common import figure, heading, milliseconds, ratio, row, table
from ctc_loss import WORKLOADS, time_jax, torch_from_logits

import tofro.jax
import tofro.torch

DEVICE = torch.device(sys.argv[1] if sys.argv[1:] else "cuda")


def on_device(call: Callable[[], object]) -> float:
    """Milliseconds a call, with the queue kept full as in training."""
    calls = 10

    def several() -> None:
        for _ in range(calls):
            call()
        torch.get_device_module(DEVICE).synchronize()

    return milliseconds(several, 0.3) / calls


def time_loss(
    loss: Callable[..., torch.Tensor], logits: torch.Tensor, *rest: torch.Tensor
) -> float:
    leaf = logits.clone().requires_grad_()
    return on_device(lambda: torch.autograd.grad(loss(leaf, *rest, reduction="sum"), leaf))


def compare(name: str, items: int, frames: int, count: int, classes: int) -> None:
    logits = torch.randn(frames, items, classes, device=DEVICE)
    labels = torch.randint(1, classes, (items, count), dtype=torch.int32)
    lengths = [torch.full((items,), size, dtype=torch.int32) for size in (frames, count)]
    # PyTorch takes cuDNN for concatenated int32 targets on the host, and wants lengths there anyway.
    native = time_loss(torch_from_logits, logits, labels.to(DEVICE, torch.int64), *lengths)
    cudnn = (
        time_loss(torch_from_logits, logits, labels.flatten(), *lengths) if count < 256 else None
    )
    own = time_loss(
        tofro.torch.ctc_loss_from_logits, logits, *(each.to(DEVICE) for each in (labels, *lengths))
    )
    by_optax, by_jax = (
        time_jax(loss, logits.cpu(), labels.numpy())
        for loss in (optax.ctc_loss, tofro.jax.ctc_loss)
    )
    copy = torch.empty_like(logits)
    row(
        name,
        native,
        "" if cudnn is None else figure(cudnn),
        own,
        ratio(min(native, cudnn or native), own, 3),
        by_optax,
        ratio(by_optax, by_jax),
        ratio(own, on_device(lambda: copy.copy_(logits))),
    )


if __name__ == "__main__":
    card = torch.cuda.get_device_name(DEVICE) if DEVICE.type == "cuda" else DEVICE.type
    heading(f"CTC loss and gradient on {card}", "torch", "jax", "optax")
    table(
        "Workload",
        "Native ms",
        "cuDNN ms",
        "tofro ms",
        "Ratio",
        "optax ms",
        "Ratio via JAX",
        "tofro over a copy of the logits",
    )
    for workload, (shape, _) in WORKLOADS.items():
        compare(workload, *shape)
