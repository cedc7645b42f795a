"""Runs this folder's tests on the emulator, with CPU tensors, unless TOFRO_TEST_GPU asks for a card.

The emulator takes the CPU's place for the whole process, so the folder needs a run of its own.
"""

import contextlib
import os
import warnings
from pathlib import Path

import jax
import pytest
import torch

import tofro

ON_CARD = bool(os.environ.get("TOFRO_TEST_GPU"))
if not ON_CARD:
    build = Path(os.environ.get("TOFRO_BUILD", Path(__file__).parents[2] / "build"))
    tofro.__path__.insert(0, str(build / "tests/cuda"))


@pytest.fixture(scope="session")
def device():
    from tofro import _xla_cuda
    from tofro.torch import _loss, _on_cuda

    if ON_CARD:
        yield "cuda"
        return
    library = torch.library.Library("tofro", "IMPL")
    with warnings.catch_warnings(action="ignore"):  # about the override
        for operator in _on_cuda.OPERATORS:
            library.impl(operator.__name__, operator, "CPU", allow_override=True)
    jax.ffi.register_ffi_target("tofro_ctc_cuda", _xla_cuda.ctc, platform="cpu")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_loss, "_is_on_gpu", lambda scores: True)
        patch.setattr(_on_cuda, "_stream_of", lambda tensor: contextlib.nullcontext(0))
        patch.setattr(jax, "default_backend", lambda: "gpu")
        patch.setattr(jax.lax, "platform_dependent", lambda *arrays, cpu, cuda: cuda(*arrays))
        yield "cpu"


@pytest.fixture
def card(device):
    if not ON_CARD:
        pytest.skip("this needs a GPU")
    return device
