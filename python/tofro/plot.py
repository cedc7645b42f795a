"""Pictures of trellises, posteriors, segmentations and alignments. Each returns its Axes."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from tofro import _arrays
from tofro._arrays import Array
from tofro.ctc import Trellis
from tofro.text import TimedText

__all__ = ["alignment", "posteriors", "segmentation", "trellis"]

# Okabe and Ito's palette, which people with any colour vision can tell apart.
_PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000")
_MOST_POINTS = 4000


def _axes(ax: Axes | None, height: float) -> Axes:
    return ax or plt.subplots(figsize=(11, height), layout="constrained")[1]


def _colours(count: int) -> list[str]:
    return [_PALETTE[i % len(_PALETTE)] for i in range(count)]


def _plain(text: object) -> str:
    """Matplotlib would read what is between two dollar signs as mathematics."""
    return str(text).replace("$", r"\$")


def _legend(ax: Axes, names: Sequence[object]) -> None:
    patches = [Patch(color=colour) for colour in _colours(len(names))]
    ax.legend(
        patches,
        [_plain(name) for name in names],
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        ncols=1 + len(names) // 13,
    )


def _bin_starts(count: int) -> Array:
    return np.arange(0, count, -(-count // _MOST_POINTS) or 1)


def trellis(
    tables: Trellis,
    tokens: Sequence[str] | None = None,
    *,
    table: str = "posteriors",
    ax: Axes | None = None,
) -> Axes:
    """One table of a CTC trellis: "posteriors", "log_alpha" or "log_beta". `tokens` name the classes."""
    _arrays.choose("table", table, ("posteriors", "log_alpha", "log_beta"))
    labels = tables.classes[1::2]
    ax = _axes(ax, min(2.5 + 0.16 * len(labels), 9))
    values = np.ma.masked_invalid(getattr(tables, table).T)
    image = ax.imshow(
        values, origin="lower", aspect="auto", cmap="Blues" if table == "posteriors" else "viridis"
    )
    ax.figure.colorbar(image, ax=ax, label=table.replace("_", " "))
    ax.set(xlabel="frame", ylabel="state")
    if len(labels) <= 60:
        names = [
            _plain(label if tokens is None else tokens[label]).replace(" ", "␣") for label in labels
        ]
        ax.set_yticks(np.arange(1, len(tables.classes), 2), names, fontsize=8)
        ax.set_ylabel("label, with blanks between")
    return ax


def posteriors(
    table: ArrayLike,
    names: Sequence[object] | None = None,
    *,
    x: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Rows x states or classes, as stacked areas. Columns with the same name are added up."""
    values = np.asarray(table, dtype=np.float64)
    all_names = list(range(values.shape[1]) if names is None else names)
    starts = _bin_starts(len(values))
    means = np.add.reduceat(values, starts) / np.diff(starts, append=len(values))[:, None]
    areas: dict[object, Array] = {}
    for name, column in zip(all_names, means.T, strict=True):
        if column.max() > 1e-3:
            areas[name] = areas.get(name, 0) + column
    ax = _axes(ax, 2.8)
    positions = starts if x is None else np.asarray(x)[starts]
    ax.stackplot(
        positions, list(areas.values()), colors=_colours(len(areas)), step="mid", linewidth=0
    )
    ax.set(ylim=(0, 1), ylabel="probability", xlabel="position" if x is None else "")
    ax.margins(x=0)
    _legend(ax, list(areas))
    return ax


def segmentation(
    path: ArrayLike,
    names: Sequence[object] | None = None,
    *,
    values: ArrayLike | None = None,
    x: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A path of states as coloured bands, behind `values` if there are any.

    States with the same name share a colour.
    """
    states = np.asarray(path)
    all_names = list(range(states.max() + 1) if names is None else names)
    distinct = list(dict.fromkeys(all_names))
    bands = np.array([distinct.index(name) for name in all_names])[states]
    positions = np.arange(len(states)) if x is None else np.asarray(x)
    changes = np.flatnonzero(np.diff(bands, prepend=-1))
    ax = _axes(ax, 1.6 if values is None else 3.2)
    edges = np.append(
        positions[changes],
        positions[-1] + (positions[-1] - positions[-2] if len(positions) > 1 else 1),
    )
    colours = ListedColormap(_colours(len(distinct)))
    ax.pcolormesh(
        edges,
        [0, 1],
        bands[changes][None],
        cmap=colours,
        vmin=-0.5,
        vmax=len(distinct) - 0.5,
        alpha=1 if values is None else 0.35,
        transform=ax.get_xaxis_transform(),
    )
    if values is None:
        ax.set_yticks([])
    else:
        ax.plot(positions, values, color="black", linewidth=0.7)
        low, high = np.nanmin(values), np.nanmax(values)
        ax.set_ylim(low - 0.05 * (high - low or 1), high + 0.05 * (high - low or 1))
    ax.set(xlim=(edges[0], edges[-1]), xlabel="position" if x is None else "")
    _legend(ax, distinct)
    return ax


def alignment(
    timed: TimedText,
    waveform: ArrayLike,
    rate: float,
    *,
    start: float = 0.0,
    end: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Words over a waveform of `rate` samples a second, from `start` to `end` seconds."""
    if timed.frame_seconds is None:
        raise ValueError("the alignment has no frame_seconds")
    samples = np.asarray(waveform)[int(start * rate) : None if end is None else int(end * rate)]
    end = start + len(samples) / rate
    ax = _axes(ax, 2.6)
    bins = _bin_starts(len(samples))
    ax.fill_between(
        start + bins / rate,
        np.minimum.reduceat(samples, bins),
        np.maximum.reduceat(samples, bins),
        color="0.3",
        linewidth=0.3,
    )
    for number, word in enumerate(timed.units("word")):
        left, right = word.start * timed.frame_seconds, word.end * timed.frame_seconds
        if right >= start and left <= end:
            doubtful = word.guessed or word.confidence < 0.5
            ax.axvspan(left, right, color=_PALETTE[5 if doubtful else 4], alpha=0.35, linewidth=0)
            height = 0.93 - 0.09 * (number % 2)
            ax.text(
                (left + right) / 2,
                height,
                _plain(word.text),
                transform=ax.get_xaxis_transform(),
                ha="center",
                va="center",
                fontsize=8,
                clip_on=True,
            )
    peak = float(np.abs(samples).max(initial=0)) or 1.0
    ax.set(xlim=(start, end), ylim=(-1.05 * peak, 1.7 * peak), yticks=[], xlabel="seconds")
    return ax
