"""A differentiable log-likelihood for HMMs and linear-chain CRFs."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from tofro import _native, _sequences, emissions
from tofro._arrays import Array
from tofro._model import HMM
from tofro.torch._tensors import Lengths, integers, to_host


def _doubles(tensor: Tensor) -> Array:
    return tensor.detach().double().numpy()


class _Gradients(torch.autograd.Function):
    """A function of its own, so that differentiating the gradients is an error and not a zero."""

    @staticmethod
    def forward(
        ctx: Any, upstream: Tensor, saved: Any, scores: Tensor, *_: Tensor
    ) -> tuple[Tensor, ...]:
        model, data, counted, possible = saved
        weights = np.where(possible, _doubles(upstream), 0.0)
        # A weight that is not finite, as from a loss scale that overflowed, must reach the gradients.
        spoilt = 1.0 if np.isfinite(weights).all() else np.nan
        posteriors = np.empty((data.rows, model.states))
        counts = model._statistics(
            data._replace(weights=np.nan_to_num(weights, posinf=0, neginf=0)),
            torch.get_num_threads(),
            posteriors,
        )
        rows = torch.from_numpy(posteriors).to(scores.dtype)
        by_frame = (
            rows.view(scores.shape)
            if counted is None
            else scores.new_zeros(scores.shape).index_put_((counted,), rows)
        )
        by_frame *= torch.from_numpy(weights).to(scores.dtype)[:, None, None]
        rest = model._as_matrix(counts.transitions), counts.starts, counts.ends
        return by_frame, *(torch.from_numpy(each * spoilt) for each in rest)

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> None:
        raise NotImplementedError("tofro's HMM log-likelihood has no second derivative")


class _LogLikelihood(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, lengths: Array, scores: Tensor, transitions: Tensor, start: Tensor, end: Tensor
    ) -> Tensor:
        _, frames, states = scores.shape
        model = HMM(
            _doubles(start),
            _doubles(transitions),
            emissions.scores(states),
            _doubles(end),
            _log_scores=True,
        )
        counted = (
            None
            if (lengths == frames).all()
            else torch.arange(frames) < torch.from_numpy(lengths)[:, None]
        )
        rows = scores.detach().flatten(0, 1) if counted is None else scores.detach()[counted]
        data = _sequences.prepare(
            rows.to(torch.promote_types(rows.dtype, torch.float32)).numpy(), lengths
        )
        totals = np.empty(len(lengths))
        _native.hmm_score(model._handle, data, torch.get_num_threads(), totals)
        ctx.saved = model, data, counted, totals > -np.inf
        ctx.save_for_backward(scores, transitions, start, end)
        return torch.from_numpy(totals).to(torch.promote_types(scores.dtype, torch.float32))

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        inputs = ctx.saved_tensors
        gradients = _Gradients.apply(upstream, ctx.saved, *inputs)  # type: ignore[no-untyped-call]
        return None, *(
            gradient.to(given.dtype) for gradient, given in zip(gradients, inputs, strict=True)
        )


@torch.compiler.disable  # type: ignore[untyped-decorator]
def hmm_log_likelihood(
    emissions: Tensor,
    transitions: Tensor,
    start: Tensor | None = None,
    end: Tensor | None = None,
    lengths: Lengths | None = None,
) -> Tensor:
    """The log of the sum, over all paths, of the exp of their summed scores.

    `emissions` is B x T x N or T x N; `transitions` is N x N, from row to column; `start` and `end`
    are N, and 0 by default. With log-probabilities this is an HMM's log-likelihood, and with any
    scores a CRF's log-partition. The gradients are the posteriors and the expected counts. A
    sequence with no path gives -inf and gradient 0. A row of emissions that is all NaN is missing.
    """
    if emissions.dim() not in (2, 3):
        raise ValueError(f"emissions must be B x T x N or T x N, not {tuple(emissions.shape)}")
    scores = emissions if emissions.dim() == 3 else emissions.unsqueeze(0)
    items, frames, states = scores.shape
    counts = (
        np.full(items, frames)
        if lengths is None
        else integers("lengths", lengths).astype(np.int64).ravel()
    )
    if counts.shape != (items,) or not ((counts >= 1) & (counts <= frames)).all():
        raise ValueError(f"there must be {items} lengths, each 1 to {frames}")
    edges = [scores.new_zeros(states) if each is None else each for each in (start, end)]
    totals: Tensor = _LogLikelihood.apply(  # type: ignore[no-untyped-call]
        counts, *map(to_host, (scores, transitions, *edges))
    )
    return (totals if emissions.dim() == 3 else totals.squeeze(0)).to(emissions.device)
