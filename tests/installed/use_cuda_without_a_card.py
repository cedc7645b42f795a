"""With the GPU's modules in the folder given, and no GPU, the CPU works and the GPU says why not."""

import importlib
import os
import sys

import pytest

import tofro
from tofro import _arrays

os.environ["CUDA_VISIBLE_DEVICES"] = ""
tofro.__path__.append(sys.argv[1])
_cuda, torch, *_ = map(
    importlib.import_module, ("tofro._cuda", "torch", "tofro.torch", "tofro.jax")
)

arguments = torch.zeros(3, 1, 3), torch.tensor([[1]]), [3], [1]
assert tofro.torch.ctc_loss_from_logits(*arguments).item() == pytest.approx(1.504077)
assert torch._C._dispatch_has_kernel_for_dispatch_key("tofro::ctc_loss", "CUDA")

nowhere = 64
batch = _arrays.Batch(
    nowhere, _arrays.FLOAT32, 0, (1, 3, 3), (9, 3, 1), 0, None, None, None, 0, False, None
)
with pytest.raises(RuntimeError, match=r"CUDA: .*(driver|device)"):
    _cuda.compute(batch, _arrays.LOSS, nowhere, None, (0, 0, 0), None, nowhere, 1 << 20, 0)
