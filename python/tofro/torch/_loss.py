"""The CTC loss with PyTorch's arguments."""

import importlib.util

import torch
from torch import Tensor
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from tofro import _arrays
from tofro._arrays import Input
from tofro.torch import _ops
from tofro.torch._tensors import Lengths, to_host

_REDUCTIONS = ("none", "mean", "sum")
_HAS_CUDA = importlib.util.find_spec("tofro._cuda") is not None
if _HAS_CUDA:
    from tofro.torch import _on_cuda


def _is_on_gpu(scores: Tensor) -> bool:
    return _HAS_CUDA and scores.is_cuda


def _to_kernel(scores: Tensor) -> Tensor:
    return scores if _is_on_gpu(scores) else to_host(scores)


def _is_plain(scores: Tensor) -> bool:
    """Whether the tensor is ordinary memory, and nothing is tracing the call."""
    return (
        not torch.compiler.is_compiling()
        and type(scores) in (Tensor, torch.nn.Parameter)
        and not scores.is_meta
        and not is_in_torch_dispatch_mode()
        and not torch._C._is_tracing()  # type: ignore[attr-defined]
    )


def _batched(scores: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    if scores.dim() == 3:
        return scores, targets
    if scores.dim() != 2:
        raise ValueError(f"scores must be T x N x C or T x C, not {tuple(scores.shape)}")
    return scores.unsqueeze(1), targets.unsqueeze(0) if targets.dim() == 1 else targets


def _as_tensors(device: torch.device, *arguments: Lengths) -> list[Tensor]:
    return [
        each.detach().to(device) if isinstance(each, Tensor) else torch.tensor(each, device=device)
        for each in arguments
    ]


def _loss(
    given: Tensor,
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int,
    input: int,
    reduction: str,
    zero_infinity: bool,
) -> Tensor:
    code = _arrays.choose("reduction", reduction, _REDUCTIONS)
    scores, targets = _batched(given if given.is_cpu else _to_kernel(given), targets)
    needs_gradient = scores.requires_grad and torch.is_grad_enabled()
    loss: Tensor
    if not torch.compiler.is_compiling() and torch._C._are_functorch_transforms_active():
        tensors = _as_tensors(scores.device, targets, input_lengths, target_lengths)
        loss = _ops.TransformedLoss.apply(scores, *tensors, blank, input, code, zero_infinity)  # type: ignore[no-untyped-call]
    elif not _is_plain(scores):
        tensors = _as_tensors(scores.device, targets, input_lengths, target_lengths)
        loss, _ = torch.ops.tofro.ctc_loss(
            scores,
            *tensors,
            blank,
            input,
            code,
            zero_infinity,
            needs_gradient and not _ops.is_half(scores),
        )
    elif _is_on_gpu(scores):
        arguments = targets, input_lengths, target_lengths
        loss = _on_cuda.eager_loss(scores, arguments, (blank, input, code), zero_infinity)
    elif needs_gradient or torch.autograd.forward_ad._current_level >= 0:
        problem = _ops.problem_of(targets, input_lengths, target_lengths, blank, input, code)
        loss = _ops.EagerLoss.apply(scores, problem, zero_infinity)  # type: ignore[no-untyped-call]
    else:
        loss, _ = _ops.forward(
            scores,
            _ops.problem_of(targets, input_lengths, target_lengths, blank, input, code),
            zero_infinity,
            False,
        )
    if given.dim() == 2 and code == _ops.NONE:
        loss = loss.squeeze(0)
    return loss if given.is_cpu else loss.to(given.device)


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """torch.nn.functional.ctc_loss.

    The gradient is the true one, so the scores need not be normalised. An item that no path spells
    has gradient 0. The loss of 16-bit scores is float32.
    """
    return _loss(
        log_probs,
        targets,
        input_lengths,
        target_lengths,
        blank,
        _arrays.LOG_PROBS,
        reduction,
        zero_infinity,
    )


def ctc_loss_from_logits(
    logits: Tensor,
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """ctc_loss(logits.log_softmax(-1), ...), in less time and memory."""
    return _loss(
        logits,
        targets,
        input_lengths,
        target_lengths,
        blank,
        _arrays.LOGITS,
        reduction,
        zero_infinity,
    )


def ctc_posteriors(
    scores: Tensor,
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    *,
    input: Input = "logits",
) -> Tensor:
    """The probability of each class in each frame, given the target. No gradient flows through it."""
    batch, targets = _batched(_to_kernel(scores.detach()), targets)
    tensors = _as_tensors(batch.device, targets, input_lengths, target_lengths)
    posteriors: Tensor = torch.ops.tofro.ctc_posteriors(
        batch, *tensors, blank, _arrays.input_code(input), _ops.NONE
    )
    return (posteriors.squeeze(1) if scores.dim() == 2 else posteriors).to(scores.device)


class CTCLoss(torch.nn.CTCLoss):
    """torch.nn.CTCLoss."""

    def forward(
        self, log_probs: Tensor, targets: Tensor, input_lengths: Lengths, target_lengths: Lengths
    ) -> Tensor:
        return ctc_loss(
            log_probs,
            targets,
            input_lengths,
            target_lengths,
            self.blank,
            self.reduction,
            self.zero_infinity,
        )
