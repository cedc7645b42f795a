"""Python runs this as it starts, when `python -m tofro.torch` has put it on the path.

It imports tofro.torch, which then patches, as soon as the program has imported torch.
"""

import importlib
import importlib.machinery
import importlib.util
import os
import sys
from types import ModuleType
from typing import Any


class _AfterTorch:
    is_searching = False

    def find_spec(
        self, name: str, path: Any = None, target: Any = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name != "torch" or self.is_searching:
            return None
        self.is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.is_searching = False
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_patch(module: ModuleType) -> None:
                load(module)
                importlib.import_module("tofro.torch")

            spec.loader.exec_module = load_and_patch  # type: ignore[method-assign]
        return spec


def _run_the_one_this_hides() -> None:
    others = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


sys.meta_path.insert(0, _AfterTorch())
_run_the_one_this_hides()
