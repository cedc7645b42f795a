"""CTC on NumPy arrays: loss, gradient, posteriors, alignment and decoding.

Scores are frames x classes for one item, or items x frames x classes for a batch, with any strides.
A batch's targets are a list of sequences, a padded array, or one array of them all; the last two
take `target_lengths`. Frames past `input_lengths`, or where `mask` is false, are skipped.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from tofro import _arrays, _native
from tofro._arrays import Array, Batch, Input

__all__ = [
    "WILDCARD",
    "Alignment",
    "Hypothesis",
    "Options",
    "Trellis",
    "align",
    "decode",
    "loss",
    "loss_and_grad",
    "posteriors",
    "trellis",
]

WILDCARD = -2
"""A label for `align` that matches anything."""

_SPAN = np.dtype([("start", np.int64), ("end", np.int64), ("confidence", np.float64)])

Targets = ArrayLike | Sequence[ArrayLike]


class Options(TypedDict, total=False):
    """The keywords that every function here takes."""

    input: Input  # "logits" (the default), "log_probs" or "probs"
    blank: int  # 0 by default; negative counts from the end
    input_lengths: ArrayLike | None
    target_lengths: ArrayLike | None
    mask: ArrayLike | None
    threads: int  # 0, the default, is OpenMP's setting


def _scores(x: ArrayLike) -> Array:
    scores = np.asarray(x)
    if scores.ndim not in (2, 3):
        raise ValueError(
            f"scores must be frames x classes or items x frames x classes, not {scores.shape}"
        )
    if scores.dtype.kind not in "fiu" and scores.dtype.name != "bfloat16":
        raise TypeError(f"scores must be real numbers, not {scores.dtype}")
    if _arrays.DTYPES.get(scores.dtype, _arrays.INT32) >= _arrays.INT32:
        return scores.astype(
            np.float32 if scores.dtype.kind in "fV" and scores.itemsize <= 4 else np.float64
        )
    return scores if scores.flags.aligned else scores.copy()


def _targets(
    targets: Targets, lengths: ArrayLike | None, items: int | None
) -> tuple[Array, ArrayLike | None]:
    """Items x labels, or the labels of all items in one dimension; and their lengths."""
    if (
        items is not None
        and lengths is None
        and isinstance(targets, list | tuple)
        and all(np.ndim(row) == 1 for row in targets)
    ):
        if len(targets) != items:
            raise ValueError(f"there are {len(targets)} targets, but the batch has {items} items")
        rows = [_arrays.whole_numbers("targets", row) for row in targets]
        return np.concatenate([np.empty(0, np.int32), *rows]), [len(row) for row in rows]
    labels = _arrays.whole_numbers("targets", targets)  # type: ignore[arg-type]
    if items is None and labels.ndim == 1:
        return labels[None], lengths
    if items is None or labels.ndim not in (1, 2) or (labels.ndim == 2 and len(labels) != items):
        raise ValueError(
            f"targets of shape {labels.shape} do not fit {'one item' if items is None else f'{items} items'}"
        )
    return labels, lengths


class _Call(NamedTuple):
    batch: Batch
    scores: Array  # with a dimension for the items
    labels: Array
    is_single: bool
    threads: int

    def unbatched(self, results: Any) -> Any:
        return results[0] if self.is_single else results


def _prepare(
    x: ArrayLike,
    targets: Targets | None,
    *,
    input: Input = "logits",
    blank: int = 0,
    input_lengths: ArrayLike | None = None,
    target_lengths: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    threads: int = 0,
) -> _Call:
    scores = _scores(x)
    is_single = scores.ndim == 2
    frame_mask = None if mask is None else np.ascontiguousarray(mask, dtype=bool)
    if frame_mask is not None and frame_mask.shape != scores.shape[:-1]:
        raise ValueError(f"mask must have shape {scores.shape[:-1]}, not {frame_mask.shape}")
    scores = scores[None] if is_single else scores
    items, _, classes = scores.shape
    if targets is None:
        labels = np.empty((items, 0), np.int32)
    else:
        labels, target_lengths = _targets(targets, target_lengths, None if is_single else items)
    batch = Batch(
        scores,
        _arrays.DTYPES[scores.dtype],
        _arrays.input_code(input),
        scores.shape,
        _arrays.element_strides(scores),
        blank + classes if -classes <= blank < 0 else blank,
        _arrays.one_per_item("input_lengths", input_lengths, items),
        frame_mask,
        (labels, _arrays.DTYPES[labels.dtype]),
        labels.shape[-1],
        labels.ndim == 1,
        _arrays.one_per_item("target_lengths", target_lengths, items),
    )
    return _Call(batch, scores, labels, is_single, threads)


def _compute(call: _Call, goal: int) -> tuple[Any, Array]:
    losses = np.empty(len(call.scores))
    values = np.empty_like(call.scores, shape=(len(losses), 0, 0) if goal == _arrays.LOSS else None)
    _native.ctc_compute(
        call.batch, goal, losses, values, _arrays.element_strides(values), None, call.threads
    )
    return call.unbatched(losses), call.unbatched(values)


def loss(x: ArrayLike, targets: Targets, **options: Unpack[Options]) -> Any:
    """-ln P(target | x) for each item: inf if no path spells it, NaN if a frame has NaN or +inf."""
    return _compute(_prepare(x, targets, **options), _arrays.LOSS)[0]


def loss_and_grad(x: ArrayLike, targets: Targets, **options: Unpack[Options]) -> tuple[Any, Array]:
    """The loss, and its true gradient with respect to x. That of an infinite loss is 0."""
    return _compute(_prepare(x, targets, **options), _arrays.GRADIENT)


def posteriors(x: ArrayLike, targets: Targets, **options: Unpack[Options]) -> Array:
    """The probability of each class in each frame, given the target."""
    return _compute(_prepare(x, targets, **options), _arrays.POSTERIORS)[1]


def _counted_frames(batch: Batch, item: int) -> int:
    length = (
        batch.shape[1] if batch.frame_counts is None else int(np.ravel(batch.frame_counts[0])[item])
    )
    if batch.frame_mask is None:
        return min(max(length, 0), batch.shape[1])
    return int(batch.frame_mask.reshape(batch.shape[:2])[item, :length].sum())


def _label_ranges(call: _Call) -> list[slice]:
    """Where each item's labels are in the flattened targets."""
    items, capacity = len(call.scores), call.batch.target_capacity
    counts = (
        np.full(items, capacity)
        if call.batch.target_counts is None
        else np.ravel(call.batch.target_counts[0]).astype(np.int64)
    )
    starts = (
        np.cumsum(counts) - counts
        if call.batch.targets_concatenated
        else np.arange(items) * capacity
    )
    return [
        slice(start, start + count)
        for start, count in zip(starts.tolist(), counts.tolist(), strict=True)
    ]


@dataclasses.dataclass(frozen=True)
class Trellis:
    """Tables of frames x states. The states are: blank, label 1, blank, ..., label U, blank."""

    log_alpha: Array  # with the frame's own emission
    log_beta: Array  # without it, so that alpha * beta sums to P(target | x) in every frame
    posteriors: Array
    classes: Array  # of each state
    loss: float


def trellis(x: ArrayLike, targets: ArrayLike, **options: Unpack[Options]) -> Trellis:
    """The whole forward and backward tables of one item, in float64."""
    call = _prepare(x, targets, **options)
    if not call.is_single:
        raise ValueError("a trellis is of one item: scores must be frames x classes")
    labels = call.labels.ravel()[_label_ranges(call)[0]]
    classes = np.full(2 * len(labels) + 1, call.batch.blank)
    classes[1::2] = labels
    alpha, beta, shares = np.empty((3, _counted_frames(call.batch, 0), len(classes)))
    return Trellis(
        alpha, beta, shares, classes, _native.ctc_trellis(call.batch, alpha, beta, shares)
    )


@dataclasses.dataclass(frozen=True)
class Alignment:
    """The best path of one item."""

    path: Array  # the class of each frame; the blank in frames that do not count
    score: float  # its log-probability: -inf if there is no path, NaN if a frame has NaN or +inf
    frame_scores: Array
    spans: Array  # per label, with the fields start, end (one past its last frame) and confidence
    confidence_from: str  # "posteriors" or "path"

    @property
    def feasible(self) -> bool:
        return bool(np.isfinite(self.score))


def align(
    x: ArrayLike,
    targets: Targets,
    *,
    free_start: bool = False,
    free_end: bool = False,
    use_posteriors: bool = True,
    **options: Unpack[Options],
) -> Any:
    """The exact best path: an Alignment, or a list of them for a batch.

    `free_start` and `free_end` let anything come before or after the target, and a WILDCARD label
    does so anywhere. A confidence is the label's mean probability, weighted by the forward-backward
    posteriors if `use_posteriors` and the item is of moderate size and has no wildcard.
    """
    call = _prepare(x, targets, **options)
    items, frames, _ = call.scores.shape
    scores, used = np.empty(items), np.empty(items, bool)
    paths, frame_scores = np.empty((items, frames), np.int32), np.empty((items, frames))
    spans = np.empty(call.labels.size, _SPAN)
    _native.ctc_align(
        call.batch,
        free_start,
        free_end,
        use_posteriors,
        scores,
        used,
        paths,
        frame_scores,
        spans,
        call.threads,
    )
    return call.unbatched(
        [
            Alignment(
                paths[i],
                float(scores[i]),
                frame_scores[i],
                spans[own],
                "posteriors" if used[i] else "path",
            )
            for i, own in enumerate(_label_ranges(call))
        ]
    )


@dataclasses.dataclass(frozen=True)
class Hypothesis:
    """A decoded sequence of labels."""

    labels: Array
    score: float  # the log-probability of the paths that were found for it
    spans: Array | None = None  # as in Alignment, if times were asked for


def decode(
    x: ArrayLike,
    beam: int = 1,
    *,
    n_best: int | None = None,
    margin: float = 10.0,
    times: bool = False,
    **options: Unpack[Options],
) -> Any:
    """The most probable labels: a Hypothesis, or with `n_best` a list of them, best first.

    A batch gives a list of those. A `beam` of 1 takes the best class of each frame; a wider one is
    prefix beam search, which also drops prefixes `margin` below the best log-probability. An item
    with NaN, or a frame with no possible class, has one empty hypothesis, of score NaN or -inf.
    """
    call = _prepare(x, None, **options)
    items, frames, _ = call.scores.shape
    count = 1 if n_best is None else n_best
    if not 1 <= count <= beam or not margin > 0:
        raise ValueError(
            f"n_best ({count}) must be 1 to the beam ({beam}), and the margin positive"
        )
    scores, lengths = np.empty((items, count)), np.empty((items, count), np.int64)
    labels = np.empty((items, count, frames), np.int32)
    _native.ctc_decode(call.batch, beam, count, margin, scores, lengths, labels, call.threads)

    found = [
        [
            Hypothesis(labels[i, k, : lengths[i, k]].copy(), float(scores[i, k]))
            for k in range(count)
            if k == 0 or scores[i, k] > -np.inf
        ]
        for i in range(items)
    ]
    for k in range(max(map(len, found), default=0) if times else 0):
        options["target_lengths"] = lengths[:, k]
        alignments = align(x, call.unbatched(labels[:, k]), use_posteriors=False, **options)
        for own, alignment in zip(
            found, [alignments] if call.is_single else alignments, strict=True
        ):
            own[k : k + 1] = [
                dataclasses.replace(each, spans=alignment.spans) for each in own[k : k + 1]
            ]
    return call.unbatched([own[0] for own in found] if n_best is None else found)
