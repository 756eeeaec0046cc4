"""Legal actions, from wherever an environment marks them."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from hoplearn.core.errors import InputError
from hoplearn.envs.spaces import bounds
from hoplearn.envs.wrappers import env_name, layers

KEY, METHOD = "action_mask", "action_masks"
#: Where the heads of a Discrete action start. See `hoplearn.envs.actions.ActionHeads`.
ONE_HEAD = np.zeros(1, np.int64)


class MaskReader:
    """Reads ``info["action_mask"]``, ``observation["action_mask"]`` and ``env.action_masks()``.

    Attributes
    ----------
    reset, step
        The environment's own, to be called in their place. Where a wrapper flattens or drops the mask of
        the observation, these see it on its way out.
    """

    def __init__(self, env: gym.Env, n_actions: int) -> None:
        self._env, self._n_actions, self._hidden = env, n_actions, None
        self._has_method = env.has_wrapper_attr(METHOD)
        self.reset, self.step = env.reset, env.step
        inner = next(
            (one for one in [*layers(env), env.unwrapped] if observes_mask(one.observation_space)), env
        )
        if inner is not env:
            listening = self._listening(inner)
            self.reset, self.step = listening(env.reset), listening(env.step)

    def read(self, observation: Any, info: Mapping[str, Any]) -> np.ndarray | None:
        """Return the actions that every mask allows, or None if there is no mask."""
        informed, observed, own = info.get(KEY), _mask_in(observation), None
        if self._has_method:
            method = self._env.get_wrapper_attr(METHOD)
            own = method() if callable(method) else method
        if informed is observed is own is self._hidden is None:
            return None
        masks = [_joined(mask) for mask in (informed, observed, own, self._hidden) if mask is not None]
        # A mask of another size describes the actions inside a wrapper that changes them.
        if not (fitting := [mask.ravel() for mask in masks if mask.size == self._n_actions]):
            raise InputError(
                f"{env_name(self._env)} has {self._n_actions} actions, but an action mask of shape "
                f"{masks[0].shape}. A wrapper that changes the actions needs an action_masks() of its own."
            )
        return functools.reduce(np.logical_and, fitting)

    @contextlib.contextmanager
    def _listening(self, inner: gym.Env) -> Iterator[None]:
        """Keep the masks that an inner layer observes within this block, and then leave it as it was."""

        def keeping(call: Callable[..., tuple]) -> Callable[..., tuple]:
            def call_and_keep(*arguments: object, **options: object) -> tuple:
                outcome = call(*arguments, **options)
                self._hidden = _mask_in(outcome[0])
                return outcome

            return call_and_keep

        attributes = vars(inner)
        patched: dict[str, object] = {
            name: attributes[name] for name in ("reset", "step") if name in attributes
        }
        attributes.update(reset=keeping(inner.reset), step=keeping(inner.step))
        try:
            yield
        finally:
            del attributes["reset"], attributes["step"]
            attributes.update(patched)


def observes_mask(space: gym.Space) -> bool:
    """Tell whether the observations of a space hold a mask."""
    return isinstance(space, gym.spaces.Dict) and KEY in space.spaces


def allows_action(legal: np.ndarray, starts: np.ndarray) -> bool:
    """Tell whether a mask, or each of several, leaves a choice in every head. Heads begin at ``starts``."""
    if legal.ndim == len(starts) == 1:
        return bool(np.count_nonzero(legal))
    return bool(np.logical_or.reduceat(legal, starts, axis=-1).all())


def legal_mask(
    action_mask: Any, n_actions: int, observation: Any = None, starts: np.ndarray = ONE_HEAD
) -> np.ndarray:
    """Return the actions that a caller's mask allows, and that of the observation if it has one."""
    legal = np.ones(n_actions, dtype=bool) if action_mask is None else _joined(action_mask)
    observed = _mask_in(observation)
    if observed is not None and legal.shape == (n_actions,) and np.size(observed) == n_actions:
        legal &= np.asarray(observed, bool).ravel()
    if legal.shape != (n_actions,) or not allows_action(legal, starts):
        raise _bad_mask(observed if action_mask is None else action_mask, n_actions, starts)
    return legal


def legal_masks(
    action_mask: Any, n_actions: int, space: gym.Space, rows: np.ndarray, starts: np.ndarray = ONE_HEAD
) -> np.ndarray:
    """Do as `legal_mask` for a batch of observations as rows of numbers, with one mask or one for each."""
    legal = np.ones((len(rows), n_actions), bool)
    if action_mask is not None:
        given = _joined(action_mask)
        if given.shape not in (legal.shape, (n_actions,)):
            raise InputError(f"action_mask must have the shape {legal.shape}, not {given.shape}.")
        legal &= given
    if len(fields := mask_fields(space)) == n_actions:
        legal &= rows[:, fields] != 0
    if not allows_action(legal, starts):
        raise _bad_mask(next(row for row in legal if not allows_action(row, starts)), n_actions, starts)
    return legal


def mask_fields(space: gym.Space) -> np.ndarray:
    """Return which of an observation's numbers are its mask."""
    if not (isinstance(space, gym.spaces.Dict) and observes_mask(space)):
        return np.empty(0, int)
    return np.flatnonzero([key == KEY for key, part in space.items() for _ in bounds(part).low])


def _joined(mask: Any) -> np.ndarray:
    """Return a mask as a new array. As in Gymnasium, a tuple may hold one for each dimension of an action."""
    if isinstance(mask, tuple) and mask and isinstance(mask[0], np.ndarray | list | tuple):
        return np.concatenate([*map(_joined, mask)], axis=-1)
    return np.array(mask, dtype=bool)


def _bad_mask(given: object, n_actions: int, starts: np.ndarray) -> InputError:
    where = ", in each dimension" if len(starts) > 1 else ""
    return InputError(
        f"action_mask must mark at least one of {n_actions} actions as legal{where}: {given!r:.80}"
    )


def _mask_in(observation: Any) -> Any:
    return observation.get(KEY) if isinstance(observation, dict) else None
