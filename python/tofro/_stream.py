"""Causal filtering of a sequence that arrives in pieces."""

import threading
from typing import TYPE_CHECKING

import numpy as np

from tofro import _native
from tofro._arrays import Array
from tofro._sequences import Data

if TYPE_CHECKING:
    from tofro._model import HMM


class Stream:
    """Filters one sequence as it arrives. A failed `feed` leaves it as it was."""

    def __init__(self, model: "HMM", ahead: int = 0) -> None:
        self.model = model
        self._handle = _native.hmm_stream_create(model._handle, ahead)
        self._lock = threading.Lock()

    def feed(self, x: Data) -> Array:
        """The rows of `HMM.filter` for the next rows of data."""
        data = self.model._data(x, None)
        rows = np.empty((data.rows, self.model.states))
        with self._lock:
            _native.hmm_stream_feed(self._handle, data, rows)
        return rows
