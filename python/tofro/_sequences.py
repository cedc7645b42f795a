"""The data of an HMM, as the C library takes them."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from tofro import _arrays
from tofro._arrays import Array

Data: TypeAlias = ArrayLike | str | bytes

NUMBERS, CODES, LETTERS = range(3)
_NUMERAL = re.compile(r"-?\d+(\.\d+)?")


class Alphabet(NamedTuple):
    """How the cells of a categorical column are read."""

    symbols: int
    code_of: Callable[[str], int]  # -1 for a text that is no symbol
    # Numbers are places in the alphabet, unless it is made of other numerals. Then they are
    # symbols, as they are in a file, and this has each symbol's number.
    numerals: Array | None


Alphabets: TypeAlias = Mapping[int, Alphabet]  # by column


def numerals_of(names: tuple[str, ...]) -> Array | None:
    if all(name == str(place) for place, name in enumerate(names)) or not all(
        map(_NUMERAL.fullmatch, names)
    ):
        return None
    return np.array(names, float)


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


def text_of(cell: Any) -> str:
    return cell.decode() if isinstance(cell, bytes) else str(cell)


def _code(cell: Any, alphabet: Alphabet | None) -> float:
    if _is_missing(cell):
        return np.nan
    if alphabet is None:
        return float(cell)
    if isinstance(cell, str | bytes):
        code = alphabet.code_of(text_of(cell))
    elif alphabet.numerals is not None:
        code = next(iter(np.flatnonzero(alphabet.numerals == cell).tolist()), -1)
    else:
        code = cell if 0 <= cell < alphabet.symbols else -1
    if code < 0:
        raise ValueError(f"the symbol {text_of(cell)!r} is not in the alphabet")
    return float(code)


def _encode_cells(cells: Array, alphabets: Alphabets) -> Array:
    values = np.empty(cells.shape)
    for column in range(cells.shape[1]):
        own = cells[:, column].tolist()
        codes = dict.fromkeys(own, 0.0)
        for cell in codes:
            try:
                codes[cell] = _code(cell, alphabets.get(column))
            except (TypeError, ValueError) as error:
                place = next(row for row, other in enumerate(own) if other is cell)
                raise ValueError(f"position {place + 1}: {error}") from None
        values[:, column] = np.fromiter(map(codes.__getitem__, own), np.float64, len(own))
    return values


def _encode_numerals(array: Array, alphabets: Alphabets) -> Array:
    values = array.astype(np.float64)
    for column, alphabet in alphabets.items():
        if alphabet.numerals is not None and column < values.shape[1]:
            order = np.argsort(alphabet.numerals)
            codes = order.take(
                np.searchsorted(alphabet.numerals[order], array[:, column]), mode="clip"
            )
            is_missing = np.isnan(values[:, column])
            if not (is_missing | (alphabet.numerals[codes] == array[:, column])).all():
                return _encode_cells(array, alphabets)  # which names the place
            values[:, column] = np.where(is_missing, np.nan, codes)
    return values


def _values(x: Data, alphabets: Alphabets) -> tuple[Array, int]:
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
        return _encode_cells(array, alphabets), CODES
    if array.dtype.kind not in "fiub":
        raise TypeError(f"data must be real numbers or symbols, not {array.dtype}")
    if any(each.numerals is not None for each in alphabets.values()):
        array = _encode_numerals(array, alphabets)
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
    alphabets: Alphabets | None = None,
) -> Sequences:
    values, encoding = _values(x, alphabets or {})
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
