"""CTC and HMMs for PyTorch. `patch()` puts this CTC loss behind torch.nn.functional.ctc_loss."""

import os

from tofro.torch._align import TokenSpan, forced_align, merge_tokens
from tofro.torch._hmm import hmm_log_likelihood
from tofro.torch._loss import CTCLoss, ctc_loss, ctc_loss_from_logits, ctc_posteriors
from tofro.torch._patch import PATCH_VARIABLE, patch

__all__ = [
    "CTCLoss",
    "TokenSpan",
    "ctc_loss",
    "ctc_loss_from_logits",
    "ctc_posteriors",
    "forced_align",
    "hmm_log_likelihood",
    "merge_tokens",
    "patch",
]

if os.environ.get(PATCH_VARIABLE):
    patch()
