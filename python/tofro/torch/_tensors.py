"""How tensors are handed to the C library."""

import math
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


def to_host(tensor: Tensor) -> Tensor:
    """For work that its own device has no kernel for. Gradients flow back through the move."""
    device = tensor.device.type
    if device in ("cpu", "meta"):
        return tensor
    if not torch.compiler.is_compiling() and device not in _warned_devices:
        _warned_devices.add(device)
        warnings.warn(
            f"tofro has no {device} kernel for this, so the tensors go through the CPU",
            stacklevel=2,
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


def _described(values: Array | Tensor | None) -> _arrays.Integers | None:
    if isinstance(values, Tensor):
        return values.data_ptr(), _arrays.INT32 if values.dtype == torch.int32 else _arrays.INT64
    return None if values is None else (values, _arrays.DTYPES[values.dtype])


def make_batch(
    scores: Tensor,
    labels: Array | Tensor,
    frame_counts: Array | Tensor | None,
    label_counts: Array | Tensor | None,
    blank: int,
    input: int,
) -> Batch:
    """For scores of frames x items x classes. All that is given must outlive it."""
    frames, items, classes = scores.shape
    if scores.dtype not in FLOATS:
        raise TypeError(f"scores must be float32, float64, float16 or bfloat16, not {scores.dtype}")
    if labels.ndim not in (1, 2) or (labels.ndim == 2 and len(labels) != items):
        raise ValueError(f"targets of shape {labels.shape} do not fit a batch of {items} items")
    for name, counts in (("input_lengths", frame_counts), ("target_lengths", label_counts)):
        if counts is not None and math.prod(counts.shape) != items:
            raise ValueError(
                f"{name} has {math.prod(counts.shape)} entries, but the batch has {items} items"
            )
    if (
        labels.ndim == 1
        and isinstance(label_counts, np.ndarray)
        and 0 <= label_counts.sum() < len(labels)
        and items > 1
    ):
        raise ValueError(
            f"the target lengths sum to {label_counts.sum()}, but there are {len(labels)} concatenated labels"
        )
    return Batch(
        scores.data_ptr(),
        FLOATS[scores.dtype],
        input,
        (items, frames, classes),
        batch_strides(scores),
        blank,
        _described(frame_counts),
        None,
        _described(labels),
        labels.shape[-1],
        labels.ndim == 1,
        _described(label_counts),
    )
