"""The CTC loss as operators and as an autograd function, over one implementation.

The forward pass computes the gradient too, already scaled for its reduction, so the backward pass
has at most a multiplication left. 16-bit gradients are the exception: they could underflow before a
loss scale reached them, so they are computed in the backward pass.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from tofro import _arrays, _native
from tofro._arrays import Array
from tofro.torch._tensors import Lengths, batch_strides, integers, make_batch

NONE, MEAN, SUM = range(3)


class Problem(NamedTuple):
    """All that goes with scores of frames x items x classes."""

    labels: Array
    frame_counts: Array
    label_counts: Array
    blank: int
    input: int
    reduction: int


def problem_of(
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int,
    input: int,
    reduction: int,
) -> Problem:
    return Problem(
        integers("targets", targets),
        integers("input_lengths", input_lengths),
        integers("target_lengths", target_lengths),
        blank,
        input,
        reduction,
    )


def is_half(scores: Tensor) -> bool:
    return scores.dtype in (torch.float16, torch.bfloat16)


def loss_dtype(scores: Tensor) -> torch.dtype:
    return torch.float64 if scores.dtype == torch.float64 else torch.float32


def _weights(problem: Problem) -> Array | None:
    """Each item's share of the reduced loss."""
    if problem.reduction != MEAN:
        return None
    counts = problem.label_counts.ravel()
    weights: Array = (1 / max(counts.size, 1)) / np.maximum(counts, 1)
    return weights


def _run(scores: Tensor, problem: Problem, goal: int, scale: Array | None) -> tuple[Array, Tensor]:
    batch = make_batch(scores, *problem[:5])
    losses, threads = np.empty(batch.shape[0]), torch.get_num_threads()
    if goal == _arrays.LOSS:
        _native.ctc_compute(batch, goal, losses, None, (0, 0, 0), None, threads)
        return losses, scores.new_empty(0)
    values = torch.empty_like(scores)
    _native.ctc_compute(
        batch, goal, losses, values.data_ptr(), batch_strides(values), scale, threads
    )
    return losses, values


def forward(
    scores: Tensor, problem: Problem, zero_infinity: bool, with_gradient: bool
) -> tuple[Tensor, Tensor]:
    weights = _weights(problem)
    losses, gradient = _run(
        scores, problem, _arrays.GRADIENT if with_gradient else _arrays.LOSS, weights
    )
    if zero_infinity:
        losses[losses == np.inf] = 0
    if problem.reduction == NONE:
        return torch.from_numpy(losses).to(loss_dtype(scores)), gradient
    total = sum((losses if weights is None else losses * weights).tolist())
    return torch.scalar_tensor(float(total), dtype=loss_dtype(scores), device="cpu"), gradient


def _per_item(upstream: Tensor) -> Tensor:
    return upstream.reshape(1, -1, 1)


def backward(upstream: Tensor, scores: Tensor, problem: Problem) -> Tensor:
    """The gradient afresh. It has the same bits as the forward pass's, times `upstream`."""
    weights = _weights(problem)
    if not is_half(scores):
        return _run(scores, problem, _arrays.GRADIENT, weights)[1].mul_(_per_item(upstream))
    scale = upstream.double().numpy(force=True) * (
        np.ones(scores.shape[1]) if weights is None else weights
    )
    return _run(scores, problem, _arrays.GRADIENT, scale)[1]


# --- Operators, for torch.compile, torch.export and whatever else traces ---

_PROBLEM = (
    "Tensor scores, Tensor targets, Tensor input_lengths, Tensor target_lengths, "
    "int blank, int input, int reduction"
)
torch.library.define(
    "tofro::ctc_loss", f"({_PROBLEM}, bool zero_infinity, bool with_gradient) -> (Tensor, Tensor)"
)
torch.library.define("tofro::ctc_gradient", f"(Tensor upstream, {_PROBLEM}) -> Tensor")
torch.library.define("tofro::ctc_posteriors", f"({_PROBLEM}) -> Tensor")


@torch.library.impl("tofro::ctc_loss", "cpu")
def _loss_op(scores: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    return forward(scores, problem_of(*rest[:6]), *rest[6:])


@torch.library.impl("tofro::ctc_gradient", "cpu")
def _gradient_op(upstream: Tensor, scores: Tensor, *rest: Any) -> Tensor:
    return backward(upstream, scores, problem_of(*rest))


@torch.library.impl("tofro::ctc_posteriors", "cpu")
def _posteriors_op(scores: Tensor, *rest: Any) -> Tensor:
    return _run(scores, problem_of(*rest), _arrays.POSTERIORS, None)[1]


def _fake_loss(scores: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    reduction, _, with_gradient = rest[-3:]
    loss = scores.new_empty(
        scores.shape[1:2] if reduction == NONE else (), dtype=loss_dtype(scores)
    )
    return loss, torch.empty_like(scores) if with_gradient else scores.new_empty(0)


def _fake_gradient(upstream: Tensor, scores: Tensor, *rest: Any) -> Tensor:
    return torch.empty_like(scores)


def _fake_posteriors(scores: Tensor, *rest: Any) -> Tensor:
    return torch.empty_like(scores)


torch.library.register_fake("tofro::ctc_loss", _fake_loss)
torch.library.register_fake("tofro::ctc_gradient", _fake_gradient)
torch.library.register_fake("tofro::ctc_posteriors", _fake_posteriors)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.settings, ctx.has_gradient = inputs[4:7], inputs[8]
    ctx.save_for_backward(output[1], *inputs[:4])
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)


def _differentiate(ctx: Any, upstream: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    gradient, *tensors = ctx.saved_tensors
    if upstream is None:
        gradient = None
    elif ctx.has_gradient and not torch.is_grad_enabled():
        gradient = gradient * _per_item(upstream)
    else:
        gradient = torch.ops.tofro.ctc_gradient(upstream, *tensors, *ctx.settings)
    return gradient, *[None] * 8


def _refuse_second_derivative(*_: Any) -> None:
    raise NotImplementedError("tofro's CTC loss has no second derivative")


torch.library.register_autograd("tofro::ctc_loss", _differentiate, setup_context=_save)
torch.library.register_autograd("tofro::ctc_gradient", _refuse_second_derivative)


# --- torch.func, which takes only functions of this form ---


class _TransformedGradient(torch.autograd.Function):
    @staticmethod
    def forward(*arguments: Any) -> Any:
        return torch.ops.tofro.ctc_gradient(*arguments)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        _refuse_second_derivative()

    generate_vmap_rule = True


class TransformedLoss(torch.autograd.Function):
    @staticmethod
    def forward(*arguments: Any) -> Any:
        return torch.ops.tofro.ctc_loss(*arguments, False)[0]

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.settings = inputs[4:7]
        ctx.save_for_backward(*inputs[:4])

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> Any:
        gradient = _TransformedGradient.apply(upstream, *ctx.saved_tensors, *ctx.settings)  # type: ignore[no-untyped-call]
        return gradient, *[None] * 7

    generate_vmap_rule = True


# --- Eager mode, which is spared the dispatcher and a copy of the gradient ---


class EagerLoss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, problem: Problem, zero_infinity: bool) -> Tensor:
        with_gradient = not is_half(scores)
        loss, gradient = forward(scores, problem, zero_infinity, with_gradient)
        ctx.save_for_backward(scores)
        # The caller may refill its targets before the backward pass.
        ctx.problem = Problem(
            problem.labels.copy(),
            problem.frame_counts.copy(),
            problem.label_counts.copy(),
            *problem[3:],
        )
        ctx.gradient = gradient if with_gradient else None
        return loss

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        # The gradient is given away, since autograd may add to it in place.
        gradient, ctx.gradient = ctx.gradient, None
        if gradient is None or torch.is_grad_enabled():
            arrays = map(torch.from_numpy, ctx.problem[:3])
            gradient = torch.ops.tofro.ctc_gradient(
                upstream, *ctx.saved_tensors, *arrays, *ctx.problem[3:]
            )
        elif not (upstream.item() == 1 if upstream.numel() == 1 else bool((upstream == 1).all())):
            gradient.mul_(_per_item(upstream))
        return gradient, None, None
