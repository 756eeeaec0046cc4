"""Environments that observe a `gymnasium.spaces.Graph`, for a DQN with graph convolutions."""

from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from torch import nn

from hoplearn.core.errors import InputError
from hoplearn.envs.batch import Batch
from hoplearn.rl.dqn.networks import GraphQNetwork
from hoplearn.rl.dqn.observers import Observer, Policy
from hoplearn.rl.dqn.plan import Plan
from hoplearn.rl.episodes import Episodes, run_episodes
from hoplearn.rl.training import legal_mask

MOST_NODES = 500
_SAMPLED_GRAPHS = 20


def graph_rows(graph: Any, slots: int, categories: tuple[int, int] | None) -> np.ndarray:
    """Lay a graph out as `GraphQNetwork` reads it, padded to ``slots`` nodes.

    Links count in both directions, and edge features are not used. ``categories`` gives the first
    value and the number of values of nodes that are Discrete.
    """
    if not isinstance(graph, gym.spaces.GraphInstance):
        raise InputError(f"This agent takes one gymnasium.spaces.GraphInstance, and got {graph!r:.80}.")
    nodes = np.asarray(graph.nodes)
    count = len(nodes)
    if count > slots:
        raise InputError(
            f"A graph has {count} nodes, and there is room for {slots}: one an action, or else twice the "
            "most that an episode starts with."
        )
    nodes = nodes.reshape(count, -1)
    if categories:
        nodes = nodes == categories[0] + np.arange(categories[1])
    adjacency = np.eye(slots, dtype=np.float32)
    if graph.edge_links is not None:
        sources, targets = np.asarray(graph.edge_links, dtype=int).reshape(-1, 2).T
        adjacency[sources, targets] = adjacency[targets, sources] = 1
    rows = np.zeros((slots, 1 + nodes.shape[1] + slots), np.float32)
    # Features come in any units, and this keeps the order and the sign of large ones.
    rows[:count, 0], rows[:count, 1:-slots] = 1, np.arcsinh(nodes.astype(np.float32))
    rows[:, -slots:] = adjacency / np.sqrt(np.outer(*[adjacency.sum(axis=1)] * 2))
    return rows


class _AsRows(gym.ObservationWrapper):
    def __init__(self, env: gym.Env, layout: dict[str, Any]) -> None:
        super().__init__(env)
        self._slots = slots = int(env.action_space.n) if layout["per_node"] else layout["shape"][0]  # type: ignore[attr-defined]
        self._categories = layout["categories"]
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (slots, 1 + layout["n_features"] + slots))

    def observation(self, observation: Any) -> np.ndarray:
        return graph_rows(observation, self._slots, self._categories)


class GraphObserver(Observer):
    """Action i is node i if episodes start with as many nodes as there are actions.

    Otherwise the actions are valued from the graph as a whole.
    """

    def plan(self, env: gym.Env) -> Plan:
        return replace(Plan(), hidden=48, batch_size=64, updates_per_step=(1 / 16, 1 / 16), steps=200_000)

    def batch(self, env: gym.Env, size: int, seed: int) -> Any:
        space: Any = env.observation_space
        n_actions = self.environment["n_actions"]
        most = max(len(env.reset(seed=draw)[0].nodes) for draw in range(_SAMPLED_GRAPHS))
        if most > MOST_NODES:
            raise InputError(
                f"Graphs of {most:,} nodes are too large to train on. The limit is {MOST_NODES}."
            )
        nodes = space.node_space
        slots, width = n_actions if most == n_actions else 2 * most, gym.spaces.flatdim(nodes)
        layout = {
            "shape": (slots, 1 + width + slots),
            "n_actions": n_actions,
            "n_features": width,
            "per_node": most == n_actions,
            "categories": (int(nodes.start), width) if isinstance(nodes, gym.spaces.Discrete) else None,
        }
        batch: Any = Batch(_AsRows(env, layout), size, seed)
        batch.scaled, batch.layout = True, layout
        return batch

    def layout(self, batch: Any) -> dict[str, Any]:
        return dict(batch.layout)

    def network(self, layout: dict[str, Any], hidden: int) -> nn.Module:
        pooled = None if layout["per_node"] else layout["n_actions"]
        return GraphQNetwork(layout["n_features"], hidden, layers=3, n_actions=pooled)

    def encode(self, observation: Any, mask: Any, layout: dict[str, Any]) -> tuple[np.ndarray, ...]:
        count = len(getattr(observation, "nodes", ()))
        slots = max(count, np.size(mask)) if layout["per_node"] else count
        rows = graph_rows(observation, slots, layout["categories"])
        if rows.shape[1] != 1 + layout["n_features"] + slots or not np.isfinite(rows).all():
            raise InputError(f"This agent takes graphs with {layout['n_features']} finite features a node.")
        actions = self.environment["first_action"] + np.arange(
            slots if layout["per_node"] else layout["n_actions"]
        )
        return rows, legal_mask(mask, len(actions)), actions

    def play(
        self,
        env: gym.Env,
        policy: Policy,
        layout: dict[str, Any],
        episodes: int,
        seed: int,
        limit: int | None,
    ) -> Episodes:
        wrapped = _AsRows(env, layout)
        shape = wrapped.observation_space.shape or ()
        return run_episodes(
            wrapped, lambda rows, masks: policy(rows.reshape(-1, *shape), masks), episodes, seed, limit
        )
