"""The CTC loss and gradient on a GPU, beside PyTorch's native and cuDNN paths and optax."""

from collections.abc import Callable

import optax
import torch
from common import figure, heading, milliseconds, ratio, row, table
from ctc_loss import WORKLOADS, time_jax, torch_from_logits

import tofro.jax
import tofro.torch

DEVICE = torch.device("cuda")


def on_device(call: Callable[[], object]) -> float:
    """Milliseconds a call, with the queue kept full as in training."""
    calls = 10

    def several() -> None:
        for _ in range(calls):
            call()
        torch.cuda.synchronize()

    return milliseconds(several, 0.3) / calls


def time_loss(
    loss: Callable[..., torch.Tensor], logits: torch.Tensor, *rest: torch.Tensor
) -> float:
    leaf = logits.clone().requires_grad_()
    return on_device(lambda: torch.autograd.grad(loss(leaf, *rest, reduction="sum"), leaf))


def time_kernels(logits: torch.Tensor, *rest: torch.Tensor) -> float:
    """With no Python between the calls, by replaying a graph."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        torch.ops.tofro.ctc_loss(logits, *rest, 0, 0, 0, False, True)
    return on_device(graph.replay)


def takes_cudnn(logits: torch.Tensor, *rest: torch.Tensor) -> bool:
    loss = torch_from_logits(logits.clone().requires_grad_(), *rest, reduction="none")
    return "cudnn" in loss.grad_fn.name().lower()


def compare(name: str, items: int, frames: int, count: int, classes: int) -> None:
    logits = torch.randn(frames, items, classes, device=DEVICE)
    labels = torch.randint(1, classes, (items, count), dtype=torch.int32)
    lengths = [torch.full((items,), size, dtype=torch.int32) for size in (frames, count)]
    # PyTorch takes cuDNN for concatenated int32 targets on the host, and wants lengths there anyway.
    native = time_loss(torch_from_logits, logits, labels.to(DEVICE, torch.int64), *lengths)
    cudnn = (
        time_loss(torch_from_logits, logits, labels.flatten(), *lengths)
        if takes_cudnn(logits, labels.flatten(), *lengths)
        else None
    )
    there = [each.to(DEVICE) for each in (labels, *lengths)]
    own = time_loss(tofro.torch.ctc_loss_from_logits, logits, *there)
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
        ratio(time_kernels(logits, *there), on_device(lambda: copy.copy_(logits))),
    )


if __name__ == "__main__":
    heading(f"CTC loss and gradient on {torch.cuda.get_device_name()}", "torch", "jax", "optax")
    table(
        "Workload",
        "Native ms",
        "cuDNN ms",
        "tofro ms",
        "Ratio",
        "optax ms",
        "Ratio via JAX",
        "The kernels over a copy of the logits",
    )
    for workload, (shape, _) in WORKLOADS.items():
        compare(workload, *shape)
