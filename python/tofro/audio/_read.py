"""Reading sound from any file that FFmpeg's libraries can."""

import os

import av
import numpy as np

from tofro._arrays import Array
from tofro._files import StrPath


def read_audio(path: StrPath, rate: int) -> Array:
    """The first sound track, as mono float32 at `rate` samples a second, on the file's own clock."""
    pieces: list[Array] = []
    resampler = av.AudioResampler(format="flt", layout="mono", rate=rate)
    # A file object, and no protocols, keep a name or a playlist from opening anything else.
    with open(path, "rb") as file:
        try:
            with av.open(file, mode="r", options={"protocol_whitelist": "none"}) as container:
                if not container.streams.audio:
                    raise ValueError(f"{os.fspath(path)}: there is no sound in it")
                stream = container.streams.audio[0]
                if container.streams.video:  # the sound of a video can start after its picture
                    delay = (
                        float((stream.start_time or 0) * (stream.time_base or 0))
                        - (container.start_time or 0) / av.time_base
                    )
                    pieces.append(np.zeros(max(round(delay * rate), 0), np.float32))
                for frame in container.decode(stream):
                    pieces += [each.to_ndarray()[0] for each in resampler.resample(frame)]
                pieces += [each.to_ndarray()[0] for each in resampler.resample(None)]
        except av.FFmpegError as error:
            raise ValueError(
                f"{os.fspath(path)}: cannot read it as sound: {error.strerror}"
            ) from None
    if not sum(map(len, pieces)):
        raise ValueError(f"{os.fspath(path)}: there is no sound in it")
    return np.concatenate(pieces)
