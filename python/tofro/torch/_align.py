"""Forced alignment with torchaudio's arguments."""

import dataclasses

import numpy as np
import torch
from torch import Tensor

from tofro import _arrays, _native
from tofro.torch._tensors import Lengths, integers, make_batch, to_host


def forced_align(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Lengths | None = None,
    target_lengths: Lengths | None = None,
    blank: int = 0,
) -> tuple[Tensor, Tensor]:
    """torchaudio.functional.forced_align, for any batch: each frame's class and log-probability.

    Frames past an item's length hold the blank and 0. An item that no path spells holds the blank
    and -inf, or NaN if its scores do; if that is so of every item, it is an error.
    """
    if log_probs.dim() != 3 or targets.dim() != 2:
        raise ValueError(
            f"log_probs must be B x T x C and targets B x L, not {tuple(log_probs.shape)} and {tuple(targets.shape)}"
        )
    scores = to_host(log_probs.detach())
    frame_counts = None if input_lengths is None else integers("input_lengths", input_lengths)
    label_counts = None if target_lengths is None else integers("target_lengths", target_lengths)
    batch = make_batch(
        scores.transpose(0, 1),
        integers("targets", targets),
        frame_counts,
        label_counts,
        blank,
        _arrays.LOG_PROBS,
    )
    totals, path, frame_scores = (
        np.empty(len(scores)),
        np.empty(scores.shape[:2], np.int32),
        np.empty(scores.shape[:2]),
    )
    _native.ctc_align(
        batch, False, False, False, totals, None, path, frame_scores, None, torch.get_num_threads()
    )
    failed = ~np.isfinite(totals)
    if failed.size and failed.all():
        raise _native.ImpossibleError(
            "no path spells the targets: they are too long for the frames, or the scores hold NaN"
        )
    frame_scores[failed] = totals[failed, None]
    path_type = torch.int64 if targets.dtype == torch.int64 else torch.int32
    return torch.from_numpy(path).to(log_probs.device, path_type), torch.from_numpy(
        frame_scores
    ).to(log_probs.device, log_probs.dtype)


@dataclasses.dataclass
class TokenSpan:
    """A token, its first frame, the frame after its last, and its mean score."""

    token: int
    start: int
    end: int
    score: float

    def __len__(self) -> int:
        return self.end - self.start


def merge_tokens(
    tokens: Tensor, scores: Tensor, blank: int = 0
) -> list[TokenSpan] | list[list[TokenSpan]]:
    """torchaudio.functional.merge_tokens: a span for each run of a token. A batch gives a list of lists."""
    if tokens.shape != scores.shape or tokens.dim() not in (1, 2):
        raise ValueError(
            f"tokens and scores must both be T or B x T, not {tuple(tokens.shape)} and {tuple(scores.shape)}"
        )
    paths, values = np.atleast_2d(tokens.numpy(force=True), scores.detach().cpu().double().numpy())
    merged = []
    for path, own in zip(paths, values, strict=True):
        starts = np.flatnonzero(np.append(True, path[1:] != path[:-1])[: len(path)])
        ends = np.append(starts, len(path))[1:]
        means = np.add.reduceat(own, starts) / (ends - starts)
        spoken = path[starts] != blank
        merged.append(
            list(
                map(
                    TokenSpan,
                    *(each[spoken].tolist() for each in (path[starts], starts, ends, means)),
                )
            )
        )
    return merged if tokens.dim() == 2 else merged[0]
