import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
os.environ.setdefault("MPLBACKEND", "agg")


@pytest.fixture
def outside():
    """The folder of other people's data with known answers, which the project does not ship."""
    if not os.environ.get("TOFRO_TEST_DATA"):
        pytest.skip("TOFRO_TEST_DATA is not set")
    return Path(os.environ["TOFRO_TEST_DATA"])


@pytest.fixture
def examples():
    return ROOT / "examples"


class Program:
    """Runs build/tofro in a scratch folder."""

    path = Path(os.environ.get("TOFRO_BUILD", ROOT / "build")).resolve() / "tofro"

    def __init__(self, folder):
        self.folder = folder

    def run(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        return subprocess.run(
            [self.path, *map(str, arguments)], cwd=self.folder, check=False, **options
        )

    def __call__(self, *arguments, **options):
        result = self.run(*arguments, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def rows(self, *arguments, **options):
        return [line.split("\t") for line in self(*arguments, **options).splitlines()]

    def error(self, *arguments, status=1, **options):
        result = self.run(*arguments, **options)
        assert result.returncode == status, result.stderr
        return result.stderr

    def file(self, name, contents):
        (self.folder / name).write_bytes(
            contents.encode() if isinstance(contents, str) else contents
        )
        return name


@pytest.fixture
def program(tmp_path):
    return Program(tmp_path)


@pytest.fixture
def run_page(tmp_path):
    """Runs a page's sh and python blocks in order, in a scratch folder, and loads its JSON models.

    A python block sees the names of those before it. Commands that set up the project are left to CI.
    """

    def run(page):
        (tmp_path / "examples").symlink_to(ROOT / "examples")
        blocks = re.findall(r"```(sh|python|json)\n(.*?)```", page.read_text(), re.S)
        assert blocks
        commands = f"{Program.path.parent}:{os.environ['PATH']}"
        align = f'python() {{ {sys.executable} "$@"; }}\n'
        align += 'tofro-align() { python -m tofro._align_command "$@"; }\n'
        script = "".join(code for language, code in blocks if language == "python")
        for language, code in blocks:
            if language == "sh" and not re.match(r"make|pip|git", code):
                subprocess.run(
                    ["bash", "-ec", align + code],
                    cwd=tmp_path,
                    check=True,
                    env={**os.environ, "PATH": commands},
                )
            elif language == "json":
                script += f"import json, tofro; tofro.HMM.from_dict(json.loads({code!r}))\n"
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)

    return run
