"""tofro-align: the time of every word of a transcript in a recording."""

import argparse
import dataclasses
import io
import os
import sys
from pathlib import Path

from tofro import _files
from tofro._arrays import Array
from tofro.text import FORMATS, LEVELS, Cues, TimedText, Transcript


def _positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise ValueError
    return float(text)


def _count(text: str) -> int:
    return int(_positive(str(int(text))))


def _parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tofro-align",
        description="Finds the time of every word of a transcript in a recording.",
    )
    add = parser.add_argument
    add("audio", help="a sound or video file: WAV, FLAC, MP3, M4A, MP4 and more")
    add(
        "transcript",
        help="UTF-8 text, or - for standard input; the word * stands for speech that is left out",
    )
    add("-o", "--output", metavar="FILE", help="write here instead of to standard output")
    add("--format", type=str.lower, choices=FORMATS, help="default: the output's ending, or tsv")
    add(
        "--level",
        choices=LEVELS,
        default="word",
        help="the rows of tsv and ctm (default: %(default)s)",
    )
    add(
        "--model",
        default="facebook/wav2vec2-base-960h",
        help="a Hugging Face CTC model's name or folder (default: %(default)s, for English)",
    )
    add("--device", help="such as cpu or cuda (default: cuda if there is one)")
    add("--threads", type=_count, metavar="N", help="default: all")
    add("--free-start", action="store_true", help="let other speech come before the text")
    add("--free-end", action="store_true", help="let other speech come after it")
    add(
        "--chunk-seconds",
        type=_positive,
        default=15.0,
        metavar="X",
        help="how much the model hears at once (default: %(default)s)",
    )
    add(
        "--cue-lines",
        type=_count,
        default=Cues().lines,
        metavar="N",
        help="the most lines in a subtitle (default: %(default)s)",
    )
    add(
        "--cue-width",
        type=_count,
        default=Cues().width,
        metavar="N",
        help="the most characters in each (default: %(default)s)",
    )
    add(
        "--cue-seconds",
        type=_positive,
        default=Cues().seconds,
        metavar="X",
        help="the longest that it lasts (default: %(default)s)",
    )
    add("--plot", metavar="IMAGE", help="draw a minute of the words over the waveform")
    add(
        "--plot-from",
        type=float,
        default=0.0,
        metavar="SECONDS",
        help="where that minute starts (default: 0)",
    )
    add("--clips", metavar="DIR", help="cut a clip for each sentence, with a JSONL manifest")
    add(
        "--min-confidence",
        type=float,
        default=0.8,
        metavar="X",
        help="leave out clips that are less sure (default: %(default)s)",
    )
    options = parser.parse_args(arguments)
    ending = Path(options.output or "").suffix[1:].lower()
    options.format = options.format or (ending if ending in FORMATS else "tsv")
    return options


def _check_destinations(options: argparse.Namespace) -> None:
    """Before the model runs, which can take an hour."""
    for path in filter(None, (options.output, options.plot)):
        if not Path(path).resolve().parent.is_dir() or Path(path).is_dir():
            raise ValueError(f"{path}: cannot write a file there")
        if Path(path).resolve() in (
            Path(options.audio).resolve(),
            Path(options.transcript).resolve(),
        ):
            raise ValueError(f"{path}: that would overwrite an input")


def _draw(timed: TimedText, samples: Array, rate: int, options: argparse.Namespace) -> None:
    from matplotlib.figure import Figure

    from tofro import plot

    row_seconds, end = 10, min(options.plot_from + 60, len(samples) / rate)
    starts = [
        start for row in range(6) if 0 <= (start := options.plot_from + row * row_seconds) < end
    ]
    if not starts:
        raise ValueError(
            f"--plot-from is outside the recording's {len(samples) / rate:.1f} seconds"
        )
    figure = Figure(figsize=(14, 0.5 + 1.9 * len(starts)), layout="constrained")
    for start, (ax,) in zip(starts, figure.subplots(len(starts), squeeze=False), strict=True):
        plot.alignment(timed, samples, rate, start=start, end=start + row_seconds, ax=ax)
        if len(starts) > 1:
            ax.set_xlim(start, start + row_seconds)
    image = io.BytesIO()
    figure.savefig(image, format=Path(options.plot).suffix[1:] or "png")
    _files.write_whole(options.plot, image.getvalue())


def _run(options: argparse.Namespace) -> None:
    _check_destinations(options)
    text = (
        sys.stdin.buffer.read()
        if options.transcript == "-"
        else Path(options.transcript).read_bytes()
    )
    Path(options.audio).stat()
    import torch
    import transformers

    from tofro import audio

    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    if options.threads:
        torch.set_num_threads(options.threads)
    model = audio.AcousticModel(options.model, options.device)
    with _files.naming(options.transcript):
        transcript = Transcript(text, model.vocabulary)
        if not len(transcript.labels):
            raise ValueError("there are no words in it")
    samples = audio.read_audio(options.audio, model.rate)
    logits = model.emissions(samples, chunk_seconds=options.chunk_seconds, progress=True)
    timed = transcript.align(
        logits,
        model.frame_seconds,
        free_start=options.free_start,
        free_end=options.free_end,
        threads=options.threads or 0,
    )
    timed = dataclasses.replace(
        timed, cues=Cues(options.cue_lines, options.cue_width, options.cue_seconds)
    )

    name = os.fsencode(Path(options.audio).stem).decode(errors="replace")
    if options.output:
        timed.save(options.output, options.format, options.level, name)
    else:
        sys.stdout.buffer.write(timed.format(options.format, options.level, name).encode())
        sys.stdout.flush()
    if options.clips:
        kept = audio.cut_clips(
            timed, samples, model.rate, options.clips, name, min_confidence=options.min_confidence
        )
        print(
            f"tofro-align: cut {len(kept)} of {len(timed.units('sentence'))} sentences into {options.clips}",
            file=sys.stderr,
        )
    if options.plot:
        _draw(timed, samples, model.rate, options)


def main(arguments: list[str] | None = None) -> int:
    options = _parse(arguments)
    try:
        _run(options)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(
            os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno()
        )  # or Python complains at exit
        return 141
    except ModuleNotFoundError as error:
        print(f"tofro-align: {error}; install it with: pip install 'tofro[audio]'", file=sys.stderr)
        return 1
    except (OSError, ValueError, RuntimeError, MemoryError, AssertionError) as error:
        place = (
            f"{error.filename}: {error.strerror}"
            if isinstance(error, OSError) and error.filename
            else error
        )
        print(f"tofro-align: {place}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
