"""Trains a small model with PyTorch's own names, alone or on two ranks, and saves its last gradients."""

import os
import sys

import torch
from torch.nn.parallel import DistributedDataParallel

assert torch.nn.functional.ctc_loss.__module__.startswith("tofro")
ranks, rank = int(os.environ.get("WORLD_SIZE", "1")), int(os.environ.get("RANK", "0"))
torch.manual_seed(0)
model = torch.nn.Linear(7, 5).double()
features, targets = (
    torch.randn(4, 30, 7).double()[rank::ranks],
    torch.randint(1, 5, (4, 6))[rank::ranks],
)
if ranks > 1:
    torch.distributed.init_process_group("gloo")
    model = DistributedDataParallel(model)
optimiser = torch.optim.SGD(model.parameters(), 0.1)
for _ in range(5):
    optimiser.zero_grad()
    log_probs = model(features).log_softmax(-1).transpose(0, 1)
    torch.nn.CTCLoss()(log_probs, targets, [30] * len(targets), [6] * len(targets)).backward()
    optimiser.step()
if rank == 0:
    torch.save([parameter.grad for parameter in model.parameters()], sys.argv[1])
if ranks > 1:
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
