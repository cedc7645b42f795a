"""Runs clang-tidy on every C source in a build folder. A kernel is checked in its widest form."""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def main() -> int:
    commands = json.loads(Path(sys.argv[1], "compile_commands.json").read_text())
    commands.sort(
        key=lambda each: (
            "AVX512" in each["command"] or "NEON" in each["command"],
            "BITS=64" in each["command"],
        )
    )
    chosen = {each["file"]: each for each in commands}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "compile_commands.json").write_text(json.dumps(list(chosen.values())))

        def check(source: str) -> bool:
            result = subprocess.run(
                ["clang-tidy", "--quiet", "-p", folder, source],
                capture_output=True,
                text=True,
                check=False,
            )
            print(result.stdout, end="", flush=True)
            return result.returncode == 0

        with ThreadPoolExecutor(os.cpu_count()) as workers:
            return 0 if all(list(workers.map(check, chosen))) else 1


if __name__ == "__main__":
    sys.exit(main())
