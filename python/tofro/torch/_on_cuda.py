"""The operators of _ops.py for CUDA tensors. Nothing here waits for the device."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tofro import _arrays, _cuda
from tofro.torch._ops import MEAN, NONE, loss_dtype
from tofro.torch._tensors import batch_strides, make_batch


class Problem(NamedTuple):
    """The operators' arguments."""

    scores: Tensor
    targets: Tensor
    input_lengths: Tensor
    target_lengths: Tensor
    blank: int
    input: int
    reduction: int


@contextlib.contextmanager
def _stream_of(tensor: Tensor) -> Iterator[int]:
    with torch.cuda.device(tensor.device):
        yield torch.cuda.current_stream().cuda_stream


def _integers(name: str, values: Tensor, device: torch.device) -> Tensor:
    if values.is_floating_point() and values.numel():
        raise TypeError(f"{name} must be integers, not {values.dtype}")
    return values.to(
        device, values.dtype if values.dtype == torch.int32 else torch.int64
    ).contiguous()


def _run(problem: Problem, goal: int, scale: Tensor | None) -> tuple[Tensor, Tensor]:
    scores = problem.scores
    labels, frame_counts, label_counts = (
        _integers(name, getattr(problem, name), scores.device) for name in problem._fields[1:4]
    )
    batch = make_batch(scores, labels, frame_counts, label_counts, problem.blank, problem.input)
    losses = scores.new_empty(batch.shape[0], dtype=loss_dtype(scores))
    values = scores.new_empty(0) if goal == _arrays.LOSS else torch.empty_like(scores)
    workspace = scores.new_empty(_cuda.workspace_bytes(batch, goal), dtype=torch.uint8)
    with _stream_of(scores) as stream:
        _cuda.compute(
            batch,
            goal,
            losses.data_ptr(),
            values.data_ptr(),
            (0, 0, 0) if goal == _arrays.LOSS else batch_strides(values),
            None if scale is None else scale.data_ptr(),
            workspace.data_ptr(),
            len(workspace),
            stream,
        )
    return losses, values


def _weights(problem: Problem) -> Tensor | None:
    """Each item's share of the reduced loss."""
    if problem.reduction != MEAN:
        return None
    counts = problem.target_lengths.reshape(-1).to(
        problem.scores.device, loss_dtype(problem.scores)
    )
    return (counts.clamp(min=1) * len(counts)).reciprocal()


def ctc_loss(*arguments: Any) -> tuple[Tensor, Tensor]:
    *rest, zero_infinity, with_gradient = arguments
    problem = Problem(*rest)
    weights = _weights(problem)
    losses, gradient = _run(problem, _arrays.GRADIENT if with_gradient else _arrays.LOSS, weights)
    if zero_infinity:
        losses.masked_fill_(losses == torch.inf, 0)
    if problem.reduction == NONE:
        return losses, gradient
    return (losses if weights is None else losses * weights).sum(), gradient


def ctc_gradient(upstream: Tensor, *rest: Any) -> Tensor:
    problem = Problem(*rest)
    scale = upstream.to(loss_dtype(problem.scores)).reshape(-1).expand(problem.scores.shape[1])
    weights = _weights(problem)
    return _run(
        problem, _arrays.GRADIENT, scale.contiguous() if weights is None else scale * weights
    )[1]


def ctc_posteriors(*arguments: Any) -> Tensor:
    return _run(Problem(*arguments), _arrays.POSTERIORS, None)[1]


OPERATORS = ctc_loss, ctc_gradient, ctc_posteriors
for _operator in OPERATORS:
    torch.library.impl(f"tofro::{_operator.__name__}", "cuda", _operator)
