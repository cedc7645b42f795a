"""python -m tofro.torch SCRIPT [ARGUMENT]...: runs a script with PyTorch's CTC loss patched.

Python processes that it starts are patched too. `-m MODULE` and `-c CODE` work as they do for Python.
"""

import os
import subprocess
import sys
from pathlib import Path

from tofro.torch._patch import PATCH_VARIABLE


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] in ("-h", "--help"):
        print(__doc__, file=sys.stdout if sys.argv[1:] else sys.stderr)
        sys.exit(0 if sys.argv[1:] else 2)
    folders = [str(Path(__file__).with_name("_startup")), os.environ.get("PYTHONPATH")]
    environment = {
        **os.environ,
        PATCH_VARIABLE: "1",
        "PYTHONPATH": os.pathsep.join(filter(None, folders)),
    }
    command = [sys.executable, *sys.argv[1:]]
    if os.name != "posix":
        sys.exit(subprocess.call(command, env=environment))
    os.execve(sys.executable, command, environment)


if __name__ == "__main__":
    main()
