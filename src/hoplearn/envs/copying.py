"""Whether copies of a user's environment play as the original does. If not, the original plays alone.

A deep copy can go wrong without an error. A function in it may still refer to the original, its class may
make it anew from the constructor's arguments, and it shares class attributes and global variables. So copies
must both play the same episodes as the original, and hold the same values, linked in the same way.
"""

import contextlib
import copy
import dis
import gc
import hashlib
import random
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType

import gymnasium as gym
import joblib
import numpy as np

from hoplearn.core.parallel import parallel_map
from hoplearn.envs.adapter import GymAdapter
from hoplearn.envs.wrappers import layers

_TRACED_STEPS = 100
_SCALARS = (type(None), int, float, complex, str, bytes, np.generic)
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
#: The modules of plain containers, bound methods and partial functions.
_CONTAINERS = ("builtins", "collections", "functools", "types")
#: What an environment's attributes say of how it was made, and not of how it plays.
_RECIPES = ("spec", "_cached_spec", "_saved_kwargs", "_ezpickle_args", "_ezpickle_kwargs")
#: A class's entries that play never runs.
_NOT_PLAYED = ("__init__", "__slotnames__", "__dict__", "__weakref__")


def copies_play_alike(env: gym.Env) -> bool:
    """Tell whether deep copies can take the place of an environment, side by side and in any order.

    One copy plays beside another that has other seeds, and must see, earn and end up holding just what the
    original does alone. That rules out shared state, memory of earlier episodes, and unseeded draws.
    """
    try:
        first, second = copy.deepcopy(env), copy.deepcopy(env)
        expected = _signature(first)
        for item in _Contents(second).objects:
            if isinstance(item, _GENERATORS):
                item.random()  # This shows later, unless a seed resets the generator.
        _trace(second, seed=_TRACED_STEPS)
        alike = _signature(second, rival=first) == expected and _signature(env) == expected
        # The copies that train are made after play, which may have left a generator or an open file behind.
        return alike and _signature(copy.deepcopy(env)) == expected
    except Exception:  # A broken copy can raise anything. The original's own faults show when it plays.
        return False


def plays_alike_in_workers(env: gym.Env) -> bool:
    """Tell whether other processes can play an environment. They import its modules afresh."""
    return copies_play_alike(env) and set(parallel_map(_signature, [env, env], n_jobs=2)) == {_signature(env)}


def is_as_made(env: gym.Env, make: Callable[[], gym.Env]) -> bool:
    """Tell whether an environment's attributes are still those of a fresh one. It is reset.

    An attribute in which two fresh ones differ too, such as the state of a physics engine, tells nothing.
    """
    fresh = make()
    changed = _changed_attributes(env, fresh)
    return not changed or changed <= _changed_attributes(make(), fresh)


def _changed_attributes(env: gym.Env, fresh: gym.Env) -> set[str]:
    for one in (env, fresh):
        one.reset(seed=0)
    ours, theirs = vars(env.unwrapped), vars(fresh.unwrapped)
    # Attributes that start as None are filled in by playing and drawing.
    names = [name for name, value in theirs.items() if value is not None and name not in _RECIPES]
    overridden = {name for name in ours.keys() - theirs.keys() if hasattr(type(env.unwrapped), name)}
    return overridden | {
        name for name in names if _Contents(ours.get(name)).values != _Contents(theirs[name]).values
    }


def _signature(env: gym.Env, rival: gym.Env | None = None) -> str | None:
    """Return a digest of some random play under fixed seeds, and of what the environment then holds."""
    GymAdapter(env).start(0)
    at_start = _Contents(env)
    trace, contents = _trace(env, 0, rival), _Contents(env, at_start)
    if contents.writes_globals:  # Perhaps only at a goal that random play never reaches.
        raise copy.Error("It keeps state in global variables.")
    return joblib.hash(repr([trace, contents.values]))


def _trace(env: gym.Env, seed: int, rival: gym.Env | None = None) -> list[object]:
    """Return all that some random steps show. A rival steps between each of them and its reading."""
    adapter, trace = GymAdapter(env), []
    rival_steps = iter(()) if rival is None else GymAdapter(rival).random_steps(_TRACED_STEPS, seed + 1)
    for _, *outcome in adapter.random_steps(_TRACED_STEPS, seed):
        next(rival_steps, None)
        trace += _Contents([outcome, adapter.observation, adapter.action_mask()]).values
    return trace


class _Contents:
    """All that can be reached from an object: through attributes, closures, classes and global names.

    The code of Gymnasium and of other libraries is not followed. That of the environment is. A library's
    object counts as a whole, unless it has changed since ``earlier`` contents: the state of a physics engine
    holds counters and leftovers that no two copies share, so only play can tell there.

    Attributes
    ----------
    values
        A description, which is equal for two objects that hold the same values, linked in the same way.
    objects
        Every mutable object that was reached.
    """

    def __init__(self, root: object, earlier: "_Contents | None" = None) -> None:
        classes = map(type, [*layers(root), root.unwrapped]) if isinstance(root, gym.Env) else ()
        self._own_packages = {_package(base) for one in classes for base in one.__mro__}
        self._own_packages -= {"gymnasium", *sys.stdlib_module_names}
        self.values: list[object] = []
        self.objects: list[object] = []
        self.writes_globals = False
        self._digests: dict[int, str | None] = {} if earlier is None else dict(earlier._digests)
        positions: dict[int, int] = {}
        waiting = [root]
        while waiting:
            item = waiting.pop()
            if isinstance(item, _SCALARS):
                self.values.append(repr(item))
            elif id(item) in positions:
                self.values.append(positions[id(item)])
            else:
                if not isinstance(item, tuple):
                    positions[id(item)] = len(self.objects)
                    self.objects.append(item)
                self.values.append(type(item).__name__)
                waiting += self._parts(item)

    def _parts(self, item: object) -> list[object]:
        if isinstance(item, gym.Space):
            return [repr(item)]
        if isinstance(item, np.ndarray) and not item.dtype.hasobject:
            return [item.shape, item.dtype.str, hashlib.sha1(item.tobytes()).digest()]
        if isinstance(item, dict):
            return [*item, *item.values()]
        if isinstance(item, FunctionType):
            return [*self._used_by(item)] if self._is_own(item) else [item.__qualname__]
        if isinstance(item, type) and self._is_own(item):
            return [item.__bases__, _attributes(item, without=_NOT_PLAYED)]
        if isinstance(item, type | ModuleType):
            return [item.__name__]
        if hasattr(item, "__dict__") and (isinstance(item, gym.Env) or self._is_own(type(item))):
            return [type(item), _attributes(item, without=_RECIPES)]
        if _package(type(item)) in _CONTAINERS or self._is_own(type(item)):
            return gc.get_referents(item)
        with contextlib.suppress(Exception):  # Of a library's native objects, only play tells.
            digest = joblib.hash(item)
            if self._digests.setdefault(id(item), digest) == digest or isinstance(item, _GENERATORS):
                return [digest]
        return []

    def _used_by(self, function: FunctionType) -> Iterator[object]:
        """Yield a function's defaults, its closure, and the global variables that it names."""
        yield from (function.__defaults__, function.__kwdefaults__, function.__closure__)
        names = sorted({name for code in _codes(function.__code__) for name in code.co_names})
        for code in _codes(function.__code__):
            self.writes_globals |= dis.opmap["STORE_GLOBAL"] in code.co_code[::2]
        for value in map(function.__globals__.get, names):
            is_own_module = isinstance(value, ModuleType) and self._is_own(value)
            yield tuple(map(vars(value).get, names)) if is_own_module else value

    def _is_own(self, code: type | FunctionType | ModuleType) -> bool:
        """Tell the user's code, and that of an installed environment, from a library's."""
        package = _package(code)
        if package == "hoplearn" or package in sys.stdlib_module_names:
            return False
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return package in self._own_packages or not ("site-packages" in file or "dist-packages" in file)


def _package(code: type | FunctionType | ModuleType) -> str:
    module = code.__name__ if isinstance(code, ModuleType) else getattr(code, "__module__", "")
    return str(module).partition(".")[0]


def _attributes(item: object, without: tuple[str, ...]) -> tuple[tuple[str, object], ...]:
    return tuple((name, vars(item)[name]) for name in sorted(vars(item)) if name not in without)


def _codes(code: CodeType) -> Iterator[CodeType]:
    """Yield a function's code, and that of the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)
