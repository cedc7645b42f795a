"""How tensors are handed to the C library."""

import warnings
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from tofro import _arrays
from tofro._arrays import Array, Batch

Lengths: TypeAlias = Tensor | Sequence[int] | int

FLOATS = {
    torch.float32: _arrays.FLOAT32,
    torch.float64: _arrays.FLOAT64,
    torch.float16: _arrays.FLOAT16,
    torch.bfloat16: _arrays.BFLOAT16,
}

_warned_devices: set[str] = set()


def to_kernel_device(tensor: Tensor) -> Tensor:
    """The tensor on a device that has a kernel. Gradients flow back through the move."""
    device = tensor.device.type
    if device in ("cpu", "meta"):
        return tensor
    if not torch.compiler.is_compiling() and device not in _warned_devices:
        _warned_devices.add(device)
        warnings.warn(
            f"tofro has no kernel for {device} tensors, so they go through the CPU", stacklevel=2
        )
    return tensor.cpu()


def integers(name: str, values: Lengths) -> Array:
    if not isinstance(values, Tensor):
        return _arrays.whole_numbers(name, values)
    if values.dtype in (torch.int64, torch.int32) and values.is_cpu and values.is_contiguous():
        return values.numpy()
    return _arrays.whole_numbers(name, values.numpy(force=True))


def batch_strides(tensor: Tensor) -> tuple[int, int, int]:
    """Those of a tensor of frames x items x classes, in the C library's order."""
    frame, item, class_ = tensor.stride()
    return item, frame, class_


def make_batch(
    scores: Tensor,
    labels: Array,
    frame_counts: Array | None,
    label_counts: Array | None,
    blank: int,
    input: int,
) -> Batch:
    """For scores of frames x items x classes on the CPU, which must outlive it."""
    frames, items, classes = scores.shape
    if scores.dtype not in FLOATS:
        raise TypeError(f"scores must be float32, float64, float16 or bfloat16, not {scores.dtype}")
    if labels.ndim not in (1, 2) or (labels.ndim == 2 and len(labels) != items):
        raise ValueError(f"targets of shape {labels.shape} do not fit a batch of {items} items")
    for name, counts in (("input_lengths", frame_counts), ("target_lengths", label_counts)):
        if counts is not None and counts.size != items:
            raise ValueError(f"{name} has {counts.size} entries, but the batch has {items} items")
    if (
        labels.ndim == 1
        and label_counts is not None
        and 0 <= np.sum(label_counts) < labels.size
        and items > 1
    ):
        raise ValueError(
            f"the target lengths sum to {np.sum(label_counts)}, but there are {labels.size} concatenated labels"
        )
    types = _arrays.DTYPES
    return Batch(
        scores.data_ptr(),
        FLOATS[scores.dtype],
        input,
        (items, frames, classes),
        batch_strides(scores),
        blank,
        None if frame_counts is None else (frame_counts, types[frame_counts.dtype]),
        None,
        (labels, types[labels.dtype]),
        labels.shape[-1],
        labels.ndim == 1,
        None if label_counts is None else (label_counts, types[label_counts.dtype]),
    )
