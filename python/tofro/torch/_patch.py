"""Putting tofro's CTC loss behind PyTorch's name for it."""

from typing import Self

import torch

from tofro.torch._loss import ctc_loss

PATCH_VARIABLE = "TOFRO_PATCH_TORCH"


class patch:
    """Makes torch.nn.functional.ctc_loss, and so torch.nn.CTCLoss, tofro's from now on.

    As a context manager it lasts until the block ends. It cannot reach a reference that was taken
    before it, as by `from torch.nn.functional import ctc_loss`, nor torch.ctc_loss or TorchScript.
    """

    def __init__(self) -> None:
        self._replaced = torch.nn.functional.ctc_loss
        torch.nn.functional.ctc_loss = ctc_loss

    def undo(self) -> None:
        torch.nn.functional.ctc_loss = self._replaced

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()
