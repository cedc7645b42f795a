"""How arrays and choices are handed to the C library."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
Input: TypeAlias = Literal["logits", "log_probs", "log-probs", "probs"]
Integers: TypeAlias = tuple[Array | int, int]  # memory, and its type's code

# The values of the C library's enumerations.
FLOAT32, FLOAT64, FLOAT16, BFLOAT16, INT32, INT64, UINT8 = range(7)
LOGITS, LOG_PROBS, PROBS = range(3)
LOSS, GRADIENT, POSTERIORS = range(3)

DTYPES: dict[np.dtype[Any], int] = {
    np.dtype(np.float32): FLOAT32,
    np.dtype(np.float64): FLOAT64,
    np.dtype(np.float16): FLOAT16,
    np.dtype(np.int32): INT32,
    np.dtype(np.int64): INT64,
    np.dtype(np.uint8): UINT8,
}


class Batch(NamedTuple):
    """tofro_ctc_batch."""

    scores: Array | int
    dtype: int
    input: int
    shape: tuple[int, ...]  # items, frames, classes
    strides: tuple[int, ...]
    blank: int
    frame_counts: Integers | None
    frame_mask: Array | None
    targets: Integers | None
    target_capacity: int
    targets_concatenated: bool
    target_counts: Integers | None


def choose(name: str, value: str, choices: Sequence[str]) -> int:
    """The place of a value among the choices."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return choices.index(value)


def input_code(input: Input) -> int:
    return choose("input", str(input).replace("-", "_"), ("logits", "log_probs", "probs"))


def whole_numbers(name: str, values: ArrayLike) -> Array:
    """A contiguous array of int32, int64 or uint8, with no copy if it is one."""
    array = np.asarray(values)
    if array.dtype.kind == "f" and not np.array_equal(array, np.trunc(array)):
        raise ValueError(f"{name} must be whole numbers")
    if array.dtype.kind not in "iufb":
        raise TypeError(f"{name} must be integers, not {array.dtype}")
    if array.dtype.kind == "f" or array.dtype == np.uint64:
        array = np.clip(array, 0 if array.dtype.kind == "u" else -(2**62), 2**62)
    if DTYPES.get(array.dtype, FLOAT32) < INT32:
        return array.astype(np.int64, order="C")
    return contiguous(array)


def contiguous(array: Array) -> Array:
    return array if array.flags.c_contiguous and array.flags.aligned else array.copy()


def doubles(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Array:
    """A contiguous float64 array, which must have this shape."""
    array = np.asarray(values, dtype=np.float64)
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    return contiguous(array)


def one_per_item(name: str, values: ArrayLike | None, items: int) -> Integers | None:
    if values is None:
        return None
    array = whole_numbers(name, values)
    if array.size != items:
        raise ValueError(f"{name} has {array.size} entries, but the batch has {items} items")
    return array, DTYPES[array.dtype]


def element_strides(array: Array) -> tuple[int, ...]:
    return tuple([stride // array.itemsize for stride in array.strides])


def spread(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Array:
    """A new float64 array, with the values broadcast over it."""
    filled = np.empty(shape)
    try:
        filled[...] = values
    except ValueError:
        raise ValueError(
            f"{name} has shape {np.shape(values)}, which does not fit {shape}"
        ) from None
    return filled
