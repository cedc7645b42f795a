"""Timing and printing for the benchmarks."""

import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib import metadata
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import tofro

Call = Callable[[], object]
ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("TOFRO_BUILD", ROOT / "build"))


def milliseconds(call: Call, budget: float = 0.6) -> float:
    """The median time of a warm call, of at least 3, and of more while `budget` seconds last."""
    time.sleep(0.05)  # lets the last library's threads stop spinning
    start = time.perf_counter()
    for _ in range(8):  # the first uses of fresh memory are slow, on a virtual machine very slow
        call()
        if time.perf_counter() - start > budget:
            break
    times: list[float] = []
    while len(times) < 3 or sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


class Case(NamedTuple):
    name: str
    peer_ms: float
    own_ms: float


def timed(name: str, peer: Call, own: Call) -> Case:
    return Case(name, milliseconds(peer, 0.15), milliseconds(own, 0.15))


def with_isa(isa: str) -> AbstractContextManager[object]:
    return mock.patch.dict(os.environ, TOFRO_ISA=isa)


def run_measured(*command: object) -> tuple[float, float, str]:
    """A command's seconds, peak megabytes and output. A small parent keeps its own memory out of that."""
    parent = (
        "import resource, subprocess, sys, time; start = time.perf_counter(); "
        "subprocess.run(sys.argv[1:], check=True); "
        "print(time.perf_counter() - start, resource.getrusage(-1).ru_maxrss / 1024)"
    )
    *output, last = subprocess.check_output(
        [sys.executable, "-c", parent, *map(str, command)], text=True
    ).splitlines()
    seconds, megabytes = map(float, last.split())
    return seconds, megabytes, "\n".join(output)


def figure(value: float) -> str:
    """Three significant digits, with no exponent."""
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}" if value >= 1e-3 else f"{value:.5f}"


def ratio(peer: float, own: float, target: float | None = None) -> str:
    times = peer / own
    text = f"{times:,.0f}×" if times >= 10 else f"{times:.1f}×"
    return text if target is None else f"{text} ({target:g}{'' if times >= target else ', missed'})"


def table(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def row(*cells: object) -> None:
    print(
        f"| {' | '.join(figure(cell) if isinstance(cell, float) else str(cell) for cell in cells)} |",
        flush=True,
    )


def heading(title: str, *peers: str) -> None:
    cpu = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    name = next(
        (line.split(":")[1].strip() for line in cpu.splitlines() if "model name" in line),
        platform.machine(),
    )
    versions = ", ".join(f"{peer} {metadata.version(peer)}" for peer in peers)
    print(f"\n## {title}\n\n{name}, {os.cpu_count()} cores, {tofro.isa()}; {versions}", flush=True)
