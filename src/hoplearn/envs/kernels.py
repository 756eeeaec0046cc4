"""The compiled functions that define an environment, bundled so that any loop can call them.

All work on flat float64 arrays. ``data`` describes the problem and is never written, ``state``
is one episode, and ``rng`` is a kernel random stream.

``reset(data, state, rng)``
    Start an episode. ``state`` holds zeros, or the end of the previous episode.
``step(data, state, action, rng) -> (reward, shaped_reward, terminated, truncated)``
    Scores use ``reward``; agents learn from ``shaped_reward``, which is usually the same number.
``observe(data, state, observation, mask)``
    Write the observation and, if some actions can be illegal, the mask of legal ones.
``discretize(bins, observation) -> int``
    The row of a Q-table for this observation. The ``bins`` belong to the agent.

Loops reach these through pointers. A loop is therefore compiled and cached once for all
environments, and runs unchanged as plain Python over four Python functions.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import typeof, types
from numba.experimental import structref

from hoplearn.core.compiled import kernel

_FLOATS, _STREAM, _FLAG = types.float64[::1], types.uint64[::1], types.boolean
_OUTCOME = types.Tuple((types.float64, types.float64, _FLAG, _FLAG))
_SIGNATURES = {
    "reset": types.FunctionType(types.none(_FLOATS, _FLOATS, _STREAM)),
    "step": types.FunctionType(_OUTCOME(_FLOATS, _FLOATS, types.int64, _STREAM)),
    "observe": types.FunctionType(types.none(_FLOATS, _FLOATS, _FLOATS, _FLAG[::1])),
    "discretize": types.FunctionType(types.int64(_FLOATS, _FLOATS)),
}

Outcome = tuple[float, float, bool, bool]


class Functions(NamedTuple):
    """An environment's four functions."""

    reset: Callable[[np.ndarray, np.ndarray, np.ndarray], None]
    step: Callable[[np.ndarray, np.ndarray, int, np.ndarray], Outcome]
    observe: Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], None]
    discretize: Callable[[np.ndarray, np.ndarray], int]


@structref.register
class _KernelsType(types.StructRef):
    pass


class Kernels(structref.StructRefProxy):
    """Pointers to compiled `Functions`, under the same names.

    Passing a kernel to a loop as an argument costs 20 microseconds per call; this costs under one.
    """


structref.define_boxing(_KernelsType, Kernels)
_KERNELS = _KernelsType(list(_SIGNATURES.items()))


@kernel
def _gather(reset: Any, step: Any, observe: Any, discretize: Any) -> Any:
    kernels: Any = structref.new(_KERNELS)  # type: ignore[call-arg]
    kernels.reset = reset
    kernels.step = step
    kernels.observe = observe
    kernels.discretize = discretize
    return kernels


@cache
def bind(functions: Functions) -> Kernels:
    """Return compiled functions in a form that is cheap to pass to a loop."""
    return call_with(_gather, functions)


def call_with(loop: Any, functions: Functions, *arguments: object) -> Any:
    """Call a kernel whose first four arguments are an environment's compiled functions."""
    # Without the explicit signature, Numba would specialise on each function, in every process.
    return loop.compile((*_SIGNATURES.values(), *map(typeof, arguments)))(*functions, *arguments)
