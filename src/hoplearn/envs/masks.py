"""Legal actions, from wherever an environment marks them."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from hoplearn.core.errors import InputError
from hoplearn.envs.wrappers import env_name, layers

KEY, METHOD = "action_mask", "action_masks"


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
        given = [info.get(KEY), _mask_in(observation), self._hidden]
        if self._has_method:
            method = self._env.get_wrapper_attr(METHOD)
            given.append(method() if callable(method) else method)
        if not (masks := [np.asarray(mask, bool) for mask in given if mask is not None]):
            return None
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


def legal_mask(action_mask: Any, n_actions: int, observation: Any = None) -> np.ndarray:
    """Return the actions that a caller's mask allows, and that of the observation if it has one."""
    legal = np.ones(n_actions, dtype=bool) if action_mask is None else np.array(action_mask, dtype=bool)
    observed = _mask_in(observation)
    if observed is not None and legal.shape == (n_actions,) and np.size(observed) == n_actions:
        legal &= np.asarray(observed, bool).ravel()
    if legal.shape != (n_actions,) or not np.count_nonzero(legal):
        given = observed if action_mask is None else action_mask
        raise InputError(f"action_mask must mark at least one of {n_actions} actions as legal: {given!r:.80}")
    return legal


def _mask_in(observation: Any) -> Any:
    return observation.get(KEY) if isinstance(observation, dict) else None
