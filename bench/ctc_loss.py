"""The CTC loss and gradient from float32 logits, beside PyTorch and optax."""

import ctypes
from collections.abc import Callable

import jax
import numpy as np
import optax
import torch
from common import BUILD, heading, milliseconds, ratio, row, table

import tofro.jax
import tofro.torch

# B, T, U, V, and the targets for the C API, PyTorch, JAX and the drop-in.
WORKLOADS = {
    "characters": ((32, 800, 200, 32), (50, 40, 40, 20)),
    "subwords": ((32, 400, 80, 1024), (22, 8, 8, 3)),
    "large vocabulary": ((16, 150, 20, 5000), (20, 6, 6, 3)),
    "text lines": ((256, 64, 12, 96), (12, 8, 8, 20)),
    "tiny vocabulary": ((32, 2000, 400, 5), (60, 50, 50, 20)),
    "one short item": ((1, 150, 40, 28), (35, 8, 3, 8)),
    "long": ((2, 8000, 2000, 32), (45, 40, 40, 20)),
}


def pointer(array: np.ndarray) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


def time_c(
    logits: torch.Tensor, labels: np.ndarray, shape: tuple[int, ...]
) -> tuple[float, float, int]:
    """The milliseconds of the C API and of a copy of the logits, and the workspace's bytes."""
    timer = ctypes.CDLL(str(BUILD / "libbench_timer.so"))
    timer.time_gradient.restype = ctypes.c_size_t
    scores, gradient = logits.numpy(), torch.empty_like(logits).numpy()
    sizes, seconds = np.array(shape), np.empty(200 if scores.size > 10**5 else 20000)
    workspace = timer.time_gradient(
        pointer(scores),
        pointer(gradient),
        pointer(labels),
        pointer(sizes),
        pointer(seconds),
        len(seconds),
    )
    assert workspace > 0
    own = 1e3 * float(np.median(seconds))
    timer.time_copy(
        pointer(scores),
        pointer(gradient),
        ctypes.c_int64(scores.size),
        pointer(seconds),
        len(seconds),
    )
    return own, 1e3 * float(np.median(seconds)), workspace


def time_torch(
    loss: Callable[..., torch.Tensor], scores: torch.Tensor, labels: np.ndarray
) -> float:
    leaf, targets = scores.clone().requires_grad_(), torch.from_numpy(labels).long()
    lengths = [torch.full((len(labels),), size) for size in (len(scores), labels.shape[1])]

    def step() -> None:
        leaf.grad = None
        loss(leaf, targets, *lengths, reduction="sum").backward()

    return milliseconds(step)


def time_jax(loss: Callable[..., jax.Array], logits: torch.Tensor, labels: np.ndarray) -> float:
    scores = logits.transpose(0, 1).contiguous().numpy()
    arguments = jax.device_put(
        (scores, np.zeros(scores.shape[:2], np.float32), labels, np.zeros(labels.shape, np.float32))
    )
    step = jax.jit(jax.value_and_grad(lambda *each: loss(*each).sum()))
    return milliseconds(lambda: jax.block_until_ready(step(*arguments)))


def torch_from_logits(logits: torch.Tensor, *rest: torch.Tensor, reduction: str) -> torch.Tensor:
    return torch.nn.functional.ctc_loss(logits.log_softmax(-1), *rest, reduction=reduction)


def main() -> None:
    heading("CTC loss and gradient", "torch", "jax", "optax")
    table(
        "Workload",
        "B, T, U, V",
        "torch ms",
        "optax ms",
        "C ms",
        "C API",
        "via torch",
        "via JAX",
        "drop-in",
    )
    costs = []
    for name, (shape, targets) in WORKLOADS.items():
        items, frames, count, classes = shape
        torch.manual_seed(0)
        logits = torch.randn(frames, items, classes)
        labels = torch.randint(1, classes, (items, count), dtype=torch.int32).numpy()
        peers = (
            time_torch(torch_from_logits, logits, labels),
            time_jax(optax.ctc_loss, logits, labels),
        )
        own, copy, workspace = time_c(logits, labels, shape)
        via = (
            own,
            time_torch(tofro.torch.ctc_loss_from_logits, logits, labels),
            time_jax(tofro.jax.ctc_loss, logits, labels),
        )
        drop_in = [
            time_torch(loss, logits.log_softmax(-1), labels)
            for loss in (torch.nn.functional.ctc_loss, tofro.torch.ctc_loss)
        ]
        ratios = [
            ratio(min(peers), time, target) for time, target in zip(via, targets, strict=False)
        ]
        row(name, ", ".join(map(str, shape)), *peers, own, *ratios, ratio(*drop_in, targets[3]))
        costs.append(
            (
                name,
                copy,
                ratio(own, copy),
                workspace / 1e6,
                8 * items * frames * (2 * count + 1) / 1e6,
            )
        )
    table(
        "Workload",
        "Copy of the logits, ms",
        "C API over that",
        "Workspace, MB",
        "torch's alpha and beta, MB",
    )
    for cells in costs:
        row(*cells)


if __name__ == "__main__":
    main()
