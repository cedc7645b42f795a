"""Drawing a sequence from a model, in pieces that let Ctrl-C through."""

import numpy as np

from tofro import _native
from tofro._arrays import Array

NO_STATE = -1  # before the start, and after the end
_LONGEST_PIECE, _MOST_VALUES = 1 << 20, 10**8


def draw(
    handle: object, columns: int, length: int | None, seed: int, trials: int, state: int
) -> tuple[Array, Array]:
    longest = _MOST_VALUES // columns if length is None else length
    values, states, done = [], [], 0
    while True:
        room = min(longest - done, length or done + 256, _LONGEST_PIECE)
        piece, piece_states = np.empty((room, columns)), np.empty(room, np.int32)
        rows, seed, state = _native.hmm_sample(
            handle, seed, trials, state, room, piece, piece_states
        )
        values.append(piece[:rows])
        states.append(piece_states[:rows])
        done += rows
        if state == NO_STATE or done == length:
            return np.concatenate(values), np.concatenate(states, dtype=np.int64)
        if done == longest:
            raise ValueError(f"the sequence has not ended after {done} steps; give a length")
