"""Reading JSON strictly, and writing files whole or not at all."""

import contextlib
import itertools
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

StrPath: TypeAlias = str | os.PathLike[str]


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        keys = sorted(key for key, _ in pairs)
        repeated = next(key for key, following in itertools.pairwise(keys) if key == following)
        raise ValueError(f"the key {repeated!r} is there twice")
    return members


def read_json(path: StrPath) -> Any:
    try:
        return json.loads(Path(path).read_bytes(), object_pairs_hook=_unique_keys, parse_int=float)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None


@contextlib.contextmanager
def naming(path: StrPath) -> Iterator[None]:
    """Puts the file's name in front of the message of a ValueError."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None


def write_whole(path: StrPath, contents: bytes) -> None:
    if Path(path).exists() and not Path(path).is_file():  # a device or a pipe cannot be replaced
        Path(path).write_bytes(contents)
        return
    final = Path(path).resolve()
    temporary = final.with_name(f".tofro-{uuid.uuid4().hex}")
    try:
        with temporary.open("xb") as file:
            if final.exists():
                shutil.copymode(final, temporary)
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(final)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        temporary.unlink(missing_ok=True)


def pretty_json(document: dict[str, Any]) -> str:
    """JSON with a line for each top-level key and each state."""

    def line(value: Any) -> str:
        return json.dumps(value, ensure_ascii=False)

    def block(value: Any) -> str:
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return "[\n    " + ",\n    ".join(map(line, value)) + "\n  ]"
        return line(value)

    return (
        "{\n"
        + ",\n".join(f"  {line(key)}: {block(value)}" for key, value in document.items())
        + "\n}\n"
    )
