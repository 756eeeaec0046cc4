"""PyTorch's random numbers, from a generator that belongs to one fit.

Every draw in the library names `generator`, so fits in different threads disturb neither each other nor
the calling program. Outside a `seeded` block, as in a user's own training loop, PyTorch's global one serves.
"""

import contextlib
import math
from collections.abc import Iterator
from contextvars import ContextVar

import torch
from torch import Tensor, nn

from hoplearn.core.native import ProcessLock

_CPU = torch.device("cpu")
_GENERATOR: ContextVar[torch.Generator | None] = ContextVar("generator", default=None)
_GLOBAL_GENERATOR = ProcessLock()


@contextlib.contextmanager
def seeded(seed: int, device: torch.device = _CPU, globally: bool = False) -> Iterator[None]:
    """Make the draws inside this block follow a seed.

    Parameters
    ----------
    globally
        For a user's network, whose layers know only PyTorch's global generator: borrow that one, and
        put its state back afterwards. Such blocks take turns between threads.
    """
    with contextlib.ExitStack() as stack:
        if globally:
            stack.enter_context(_GLOBAL_GENERATOR.held())
            stack.enter_context(torch.random.fork_rng([] if device == _CPU else [device], device_type="cuda"))
        stack.callback(_GENERATOR.reset, _GENERATOR.set(None if globally else torch.Generator()))
        reseed(seed, device)
        yield


def reseed(seed: int, device: torch.device) -> None:
    """Restart the draws of the enclosing `seeded` block."""
    (generator() or torch.default_generator).manual_seed(seed)
    if generator() is None and device != _CPU:
        torch.cuda.default_generators[device.index].manual_seed(seed)


def generator(device: torch.device = _CPU) -> torch.Generator | None:
    """Return the ``generator`` argument for a draw on a device."""
    own = _GENERATOR.get()
    return own if own is None or device == _CPU else torch.Generator(device).manual_seed(draw_seed())


def draw_seed(bits: int = 31) -> int:
    """Draw a seed for NumPy or for a kernel."""
    return int(torch.randint(2**bits, (), generator=generator()))


def normal(*shape: int) -> Tensor:
    """Draw from the standard normal distribution."""
    return torch.empty(shape).normal_(generator=generator())


def uniform(*shape: int, low: float, high: float) -> Tensor:
    """Draw from a uniform distribution."""
    return torch.empty(shape).uniform_(low, high, generator=generator())


class SeededLinear(nn.Linear):  # noqa: TID251
    """`torch.nn.Linear`, with its usual initial weights drawn from `generator`."""

    def reset_parameters(self) -> None:
        _draw_weights(self, self.in_features)


class SeededConv2d(nn.Conv2d):  # noqa: TID251
    """`torch.nn.Conv2d`, with its usual initial weights drawn from `generator`."""

    def reset_parameters(self) -> None:
        _draw_weights(self, self.weight[0].numel())


def _draw_weights(layer: nn.Module, inputs: int) -> None:
    bound = 1 / math.sqrt(max(inputs, 1))
    for parameter in layer.parameters():
        nn.init.uniform_(parameter, -bound, bound, generator())
