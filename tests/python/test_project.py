"""The installed library, the examples and the manual."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("TOFRO_BUILD", ROOT / "build"))


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def test_every_exported_symbol_has_the_prefix():
    for library, flag in (("libtofro.so", "-D"), ("libtofro.a", "-g")):
        symbols = re.findall(
            r"^\w+ [A-Z] (\S+)$", run("nm", flag, "--defined-only", BUILD / library), re.M
        )
        assert len(symbols) > 30 and all(symbol.startswith("tofro_") for symbol in symbols)


def test_the_manuals_c_program_builds_against_the_installed_library(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "prefix")
    page = (ROOT / "docs/c-api.md").read_text()
    for name, language in (("example.c", "c"), ("CMakeLists.txt", "cmake")):
        (tmp_path / name).write_text(re.search(f"```{language}\n(.*?)```", page, re.S)[1])
    library = next((tmp_path / "prefix").rglob("libtofro.so")).parent
    environment = {
        **os.environ,
        "PKG_CONFIG_PATH": library / "pkgconfig",
        "LD_LIBRARY_PATH": library,
    }
    by_hand = "cc example.c $(pkg-config --cflags --libs tofro) -o example && ./example"
    by_cmake = (
        "cmake -B out -DCMAKE_PREFIX_PATH=$PWD/prefix >&2 && cmake --build out >&2 && out/example"
    )
    for command in (by_hand, by_cmake):
        assert (
            run("sh", "-c", command, cwd=tmp_path, env=environment)
            == "loss 1.504077\nP(first coin) 0.714286\n"
        )


def test_cpg_islands(tmp_path, examples):
    islands = [
        line.split()
        for line in run(sys.executable, examples / "cpg_islands.py", cwd=tmp_path).splitlines()
    ]
    assert 1 <= len(islands) <= 6 and all(
        int(end) - int(start) > 100 for _, start, end, _ in islands
    )
    assert (tmp_path / "cpg_islands.png").stat().st_size > 10_000


def test_regimes_never_look_ahead(tmp_path, examples):
    assert "turbulent on" in run(sys.executable, examples / "regimes.py", cwd=tmp_path)
    walk_forward = runpy.run_path(examples / "regimes.py")["walk_forward"]
    returns = np.loadtxt(tmp_path / "returns.csv", delimiter=",", skiprows=1, usecols=1)[:700]
    changed = np.concatenate([returns[:600], -3 * returns[600:]])
    np.testing.assert_array_equal(walk_forward(returns)[:600], walk_forward(changed)[:600])


@pytest.mark.parametrize(
    "page", ["docs/ctc.md", "docs/hmm.md", "docs/program.md", "docs/formats.md"]
)
def test_the_manuals_examples_run(page, run_page):
    run_page(ROOT / page)
