from typing import Any, TypeAlias

import numpy as np

_Pointer: TypeAlias = np.ndarray[Any, Any] | int | None
_Tuple: TypeAlias = tuple[Any, ...]
_Names: TypeAlias = tuple[str, ...]
_Step: TypeAlias = tuple[float, int, bool]

version: str

class ImpossibleError(ValueError): ...

def isa() -> str | None: ...
def ctc_compute(
    batch: _Tuple,
    goal: int,
    loss: _Pointer,
    values: _Pointer,
    strides: _Tuple,
    scale: _Pointer,
    threads: int,
    /,
) -> None: ...
def ctc_check(batch: _Tuple, /) -> None: ...
def ctc_trellis(
    batch: _Tuple, alpha: _Pointer, beta: _Pointer, posteriors: _Pointer, /
) -> float: ...
def ctc_align(
    batch: _Tuple,
    free_start: bool,
    free_end: bool,
    use_posteriors: bool,
    scores: _Pointer,
    used_posteriors: _Pointer,
    path: _Pointer,
    frame_scores: _Pointer,
    spans: _Pointer,
    threads: int,
    /,
) -> None: ...
def ctc_decode(
    batch: _Tuple,
    beam: int,
    n_best: int,
    margin: float,
    scores: _Pointer,
    lengths: _Pointer,
    labels: _Pointer,
    threads: int,
    /,
) -> None: ...
def vocabulary_create(tokens: _Names, classes: int, blank: int | None, /) -> tuple[object, int]: ...
def vocabulary_spell(vocabulary: object, labels: _Pointer, count: int, /) -> str: ...
def transcript_create(
    vocabulary: object, text: str | bytes, for_alignment: bool, /
) -> tuple[object, bytes]: ...
def transcript_units(
    transcript: object, timing: _Tuple, level: int, /
) -> list[tuple[str, int, int, float, bool]]: ...
def transcript_write(transcript: object, timing: _Tuple, format: str, level: int, /) -> str: ...
def hmm_create(
    shape: _Tuple,
    labels: _Names | None,
    silent: _Pointer,
    start: _Pointer,
    end: _Pointer,
    matrix: _Pointer,
    edges: _Pointer,
    edge_count: int,
    log_scores: bool,
    /,
) -> object: ...
def hmm_describe(
    model: object, /
) -> tuple[_Names, _Names, bytes, bytes, bytes | None, bytes, list[_Tuple]]: ...
def hmm_sizes(model: object, /) -> tuple[int, int, tuple[int, ...]]: ...
def hmm_from_document(document: object, /) -> object: ...
def hmm_to_document(model: object, /) -> dict[str, Any]: ...
def hmm_symbol_code(model: object, column: int, symbol: str, /) -> int: ...
def hmm_find_letters(text: str, /) -> str: ...
def hmm_free_parameters(model: object, frozen: int, /) -> int: ...
def hmm_score(model: object, data: _Tuple, threads: int, scores: _Pointer, /) -> None: ...
def hmm_tabulate(
    model: object,
    data: _Tuple,
    threads: int,
    kind: int,
    all_states: bool,
    ahead: int,
    values: _Pointer,
    scores: _Pointer,
    /,
) -> None: ...
def hmm_decode(
    model: object, data: _Tuple, threads: int, decoder: int, path: _Pointer, scores: _Pointer, /
) -> None: ...
def hmm_sample_paths(
    model: object, data: _Tuple, threads: int, count: int, seed: int, paths: _Pointer, /
) -> None: ...
def hmm_accumulate(
    model: object, data: _Tuple, threads: int, statistics: _Pointer, posteriors: _Pointer, /
) -> None: ...
def hmm_sample(
    model: object,
    seed: int,
    trials: int,
    state: int,
    capacity: int,
    values: _Pointer,
    states: _Pointer,
    /,
) -> tuple[int, int, int]: ...
def hmm_stream_create(model: object, ahead: int, /) -> object: ...
def hmm_stream_feed(stream: object, data: _Tuple, rows: _Pointer, /) -> None: ...
def hmm_update(model: object, statistics: _Pointer, rules: _Tuple, /) -> tuple[object, _Step]: ...
def hmm_train(
    start: object,
    data: _Tuple,
    threads: int,
    rules: _Tuple,
    iterations: int,
    tolerance: float,
    restarts: int,
    seed: int,
    /,
) -> tuple[object, bool, int, float, _Step, int, float, float]: ...
def hmm_initialise(shape: _Tuple, data: _Tuple, threads: int, seed: int, /) -> object: ...
