"""What _ops.py does, for CUDA tensors. Nothing here waits for the device."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from tofro import _arrays, _cuda, _native
from tofro.torch._ops import MEAN, NONE, is_half, loss_dtype, problem_of
from tofro.torch._tensors import Lengths, batch_strides, integers, make_batch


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


def _per_item(upstream: Tensor, scores: Tensor) -> Tensor:
    return upstream.to(loss_dtype(scores)).reshape(-1).expand(scores.shape[1]).contiguous()


def _rescaled(gradient: Tensor, upstream: Tensor) -> Tensor:
    scale, no_labels = _per_item(upstream, gradient), np.empty((gradient.shape[1], 0), np.int32)
    with _stream_of(gradient) as stream:
        _cuda.rescale(make_batch(gradient, no_labels, None, None, 0, 0), scale.data_ptr(), stream)
    return gradient


def ctc_gradient(upstream: Tensor, *rest: Any) -> Tensor:
    problem = Problem(*rest)
    weights = _weights(problem)
    if not is_half(problem.scores):
        return _rescaled(_run(problem, _arrays.GRADIENT, weights)[1], upstream)
    scale = _per_item(upstream, problem.scores)
    return _run(problem, _arrays.GRADIENT, scale if weights is None else scale * weights)[1]


def ctc_posteriors(*arguments: Any) -> Tensor:
    return _run(Problem(*arguments), _arrays.POSTERIORS, None)[1]


OPERATORS = ctc_loss, ctc_gradient, ctc_posteriors
for _operator in OPERATORS:
    torch.library.impl(f"tofro::{_operator.__name__}", "cuda", _operator)


# --- Eager mode, which is spared the dispatcher and a copy of the gradient ---


class _EagerLoss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, rest: tuple[Any, ...], zero_infinity: bool) -> Tensor:
        loss, gradient = ctc_loss(scores, *rest, zero_infinity, not is_half(scores))
        ctx.save_for_backward(scores, *rest[:3])
        ctx.settings, ctx.gradient = rest[3:], None if is_half(scores) else gradient
        return loss

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        gradient, ctx.gradient = ctx.gradient, None
        if gradient is None or torch.is_grad_enabled():
            return (
                torch.ops.tofro.ctc_gradient(upstream, *ctx.saved_tensors, *ctx.settings),
                None,
                None,
            )
        return _rescaled(gradient, upstream), None, None


def _to_device(values: Lengths, device: torch.device) -> Tensor:
    if isinstance(values, Tensor) and not values.is_cpu:
        return values.to(device)
    # CUDA has taken a copy of unpinned memory by the time that it returns, without waiting.
    return torch.from_numpy(integers("targets and lengths", values).copy()).to(
        device, non_blocking=True
    )


def eager_loss(
    scores: Tensor,
    arguments: tuple[Tensor, Lengths, Lengths],
    settings: tuple[int, int, int],
    zero_infinity: bool,
) -> Tensor:
    """`settings` are the blank, the input and the reduction."""
    if all(getattr(each, "is_cpu", True) for each in arguments) and scores.is_cuda:
        # The device could answer a bad label only with NaN.
        _native.ctc_check(make_batch(scores, *problem_of(*arguments, *settings)[:5]))
    rest = *(_to_device(each, scores.device) for each in arguments), *settings
    if (
        scores.requires_grad and torch.is_grad_enabled()
    ) or torch.autograd.forward_ad._current_level >= 0:
        loss: Tensor = _EagerLoss.apply(scores, rest, zero_infinity)  # type: ignore[no-untyped-call]
        return loss
    return ctc_loss(scores, *rest, zero_infinity, False)[0]
