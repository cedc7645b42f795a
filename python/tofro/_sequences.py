"""The data of an HMM, as the C library takes them."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from tofro import _arrays
from tofro._arrays import Array

Data: TypeAlias = ArrayLike | str | bytes
SymbolCoder: TypeAlias = Callable[[int, str], int | None]  # None for a column of numbers

NUMBERS, CODES, LETTERS = range(3)


class Sequences(NamedTuple):
    """tofro_hmm_data."""

    values: Array
    dtype: int
    encoding: int
    rows: int
    columns: int
    lengths: Array | None
    sequences: int
    known_states: Array | None
    weights: Array | None


def _is_missing(cell: Any) -> bool:
    try:
        return cell is None or bool(cell != cell)
    except TypeError:  # pandas.NA has no truth value
        return True


def _code(cell: Any, column: int, coder: SymbolCoder) -> float:
    if _is_missing(cell):
        return np.nan
    text = cell.decode() if isinstance(cell, bytes) else str(cell)
    code = coder(column, text)
    if code is None:
        return float(cell)
    # Numbers are places in the alphabet, as they are in an array of numbers.
    if not isinstance(cell, str | bytes):
        return float(cell)
    if code < 0:
        raise ValueError(f"the symbol {text!r} is not in the alphabet")
    return code


def _encode_cells(cells: Array, coder: SymbolCoder) -> Array:
    values = np.empty(cells.shape)
    for column in range(cells.shape[1]):
        own = cells[:, column].tolist()
        codes = dict.fromkeys(own, 0.0)
        for cell in codes:
            try:
                codes[cell] = _code(cell, column, coder)
            except (TypeError, ValueError) as error:
                place = next(row for row, other in enumerate(own) if other is cell)
                raise ValueError(f"position {place + 1}: {error}") from None
        values[:, column] = np.fromiter(map(codes.__getitem__, own), np.float64, len(own))
    return values


def _values(x: Data, coder: SymbolCoder | None) -> tuple[Array, int]:
    if isinstance(x, bytes | bytearray) or (isinstance(x, str) and x.isascii()):
        return np.frombuffer(x.encode() if isinstance(x, str) else x, np.uint8)[:, None], LETTERS
    array = np.asarray(list(x) if isinstance(x, str) else x)
    if array.dtype.kind in "US" and not isinstance(x, np.ndarray | str):
        array = np.asarray(x, dtype=object)  # or a NaN among strings would become "nan"
    if isinstance(x, np.ma.MaskedArray):
        array = np.ma.filled(x.astype(np.float64), np.nan)
    if array.ndim not in (1, 2):
        raise ValueError(f"data must be rows, or rows x columns, not of shape {array.shape}")
    array = array[:, None] if array.ndim == 1 else array
    if array.dtype.kind in "OUST":
        return _encode_cells(array, coder or (lambda column, text: None)), CODES
    if array.dtype.kind not in "fiub":
        raise TypeError(f"data must be real numbers or symbols, not {array.dtype}")
    if _arrays.DTYPES.get(array.dtype, _arrays.FLOAT16) == _arrays.FLOAT16:
        array = array.astype(
            np.int32 if array.dtype.kind != "f" and array.itemsize < 4 else np.float64
        )
    return _arrays.contiguous(array), NUMBERS


def prepare(
    x: Data,
    lengths: ArrayLike | None = None,
    known: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    coder: SymbolCoder | None = None,
) -> Sequences:
    values, encoding = _values(x, coder)
    counts = (
        None
        if lengths is None
        else _arrays.whole_numbers("lengths", lengths).astype(np.int64, copy=False).ravel()
    )
    sequences = 1 if counts is None else len(counts)
    states = None
    if known is not None:
        states = np.clip(
            _arrays.whole_numbers("known", known).astype(np.int64), -2, 2**31 - 1
        ).astype(np.int32)
        if states.shape != (len(values),):
            raise ValueError(f"known must have shape {(len(values),)}, not {states.shape}")
    own_weights = None if weights is None else _arrays.doubles("weights", weights, (sequences,))
    rows, columns = values.shape
    return Sequences(
        values,
        _arrays.DTYPES[values.dtype],
        encoding,
        rows,
        columns,
        counts,
        sequences,
        states,
        own_weights,
    )
