"""Data-parallel training: the processes that `torchrun` starts share each mini-batch."""

import atexit
import os
from collections.abc import Sequence

import torch
import torch.distributed as distributed
from torch import Tensor


def ranks() -> tuple[int, int]:
    """Return this process's number and the number of processes: (0, 1) without `torchrun`.

    A process group that the caller has set up is used as it is.
    """
    if not distributed.is_available():
        return 0, 1
    if not distributed.is_initialized():
        if "TORCHELASTIC_RUN_ID" not in os.environ or os.environ.get("WORLD_SIZE", "1") == "1":
            return 0, 1
        distributed.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo")
        atexit.register(distributed.destroy_process_group)
    return distributed.get_rank(), distributed.get_world_size()


def agree(value: float) -> float:
    """Return the first process's value in every process, so that all take the same decision."""
    if ranks()[1] == 1:
        return value
    shared = torch.tensor(value, dtype=torch.float64)
    distributed.broadcast(shared, src=0)
    return float(shared)


def share_weights(network: torch.nn.Module) -> None:
    """Give every process the first one's weights and buffers."""
    for tensor in network.state_dict().values():
        distributed.broadcast(tensor, src=0)


def average_gradients(parameters: Sequence[Tensor], loss: Tensor, share: float) -> Tensor:
    """Replace each gradient by that of the whole batch, and return the whole batch's loss.

    `share` is this process's fraction of the batch. All travels in one message.
    """
    gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
    flat = torch.cat([tensor.reshape(-1) for tensor in (*gradients, loss.detach())]).mul_(share)
    distributed.all_reduce(flat)
    pieces = flat[:-1].split([parameter.numel() for parameter in parameters])
    for parameter, piece in zip(parameters, pieces, strict=True):
        parameter.grad = piece.view_as(parameter)
    return flat[-1]
