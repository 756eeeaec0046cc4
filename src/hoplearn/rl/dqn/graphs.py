"""Environments that observe a `gymnasium.spaces.Graph`, for a DQN with graph convolutions."""

from dataclasses import replace
from typing import Any, cast

import gymnasium as gym
import numpy as np
from torch import nn

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.envs.batch import Copies, make_copies
from hoplearn.envs.defaults import DQNConfig
from hoplearn.envs.masks import legal_mask
from hoplearn.rl.dqn.networks import GraphQNetwork, QFunction
from hoplearn.rl.dqn.observers import Encoded, Layout, Observer
from hoplearn.rl.rollout import BatchPolicy

MAX_NODES = 500
_SAMPLED_GRAPHS = 20


class GraphObserver(Observer):
    """Action i is node i if episodes start with as many nodes as there are actions.

    Otherwise the actions are valued from the graph as a whole.
    """

    @classmethod
    def measure(cls, env: gym.Env, config: DQNConfig) -> Layout:
        n_actions = int(env.action_space.n) if isinstance(env.action_space, gym.spaces.Discrete) else 0
        most = max(len(env.reset(seed=draw)[0].nodes) for draw in range(_SAMPLED_GRAPHS))
        if most > MAX_NODES:
            raise InputError(f"Graphs of {most:,} nodes are too large to train on. The limit is {MAX_NODES}.")
        space = cast(gym.spaces.Graph, env.observation_space)
        if space.edge_space is not None:
            note("The network sees which nodes are linked, but not the features of the edges.")
        nodes = space.node_space
        slots = n_actions if most == n_actions else 2 * most
        first_category = int(nodes.start) if isinstance(nodes, gym.spaces.Discrete) else None
        shape = slots, 1 + gym.spaces.flatdim(nodes) + slots
        return Layout(shape, n_actions, most == n_actions, first_category)

    @property
    def node_features(self) -> int:
        """The number of features per node."""
        slots, width = self.layout.shape
        return width - 1 - slots

    def n_statistics(self) -> int:
        return 0

    def network(self, hidden: int) -> nn.Module:
        pooled = None if self.layout.per_node else self.layout.n_actions
        return GraphQNetwork(self.node_features, hidden, layers=3, n_actions=pooled)

    def encode(self, observation: Any, action_mask: Any) -> Encoded:
        count = len(getattr(observation, "nodes", ()))
        if not self.layout.per_node:
            return Encoded(self._rows(observation, count), self._legal(action_mask, None), self._actions)
        slots = max(count, np.size(action_mask))
        actions = self.environment.first_action + np.arange(slots)
        return Encoded(self._rows(observation, slots), legal_mask(action_mask, len(actions)), actions)

    def batch_policy(self, env: gym.Env, function: QFunction) -> BatchPolicy:
        return BatchPolicy(replace(function, shape=self._shape(env)).greedy, self.copies)

    def copies(self, env: gym.Env, size: int) -> Copies:
        space = gym.spaces.Box(-np.inf, np.inf, self._shape(env))
        as_rows = gym.wrappers.TransformObservation(
            env, lambda graph: self._rows(graph, space.shape[0]), space
        )
        return make_copies(as_rows, size, self.levels)

    def _shape(self, env: gym.Env) -> tuple[int, int]:
        slots = gym.spaces.flatdim(env.action_space) if self.layout.per_node else self.layout.shape[0]
        return slots, 1 + self.node_features + slots

    def _rows(self, graph: Any, slots: int) -> np.ndarray:
        """Lay a graph out for `GraphQNetwork`. Links count both ways, and edge features are not used."""
        if not isinstance(graph, gym.spaces.GraphInstance):
            raise InputError(f"This agent takes one gymnasium.spaces.GraphInstance, and got {graph!r:.80}.")
        nodes = np.asarray(graph.nodes)
        count = len(nodes)
        if count > slots:
            raise InputError(
                f"A graph has {count} nodes, and there is room for {slots}: one per action, or else twice "
                "the most that an episode starts with."
            )
        nodes = nodes.reshape(count, -1)
        if self.layout.first_category is not None:
            nodes = nodes == self.layout.first_category + np.arange(self.node_features)
        if nodes.shape[1] != self.node_features or not np.isfinite(nodes).all():
            raise InputError(f"This agent takes graphs with {self.node_features} finite features per node.")
        adjacency = np.eye(slots, dtype=np.float32)
        if graph.edge_links is not None:
            sources, targets = np.asarray(graph.edge_links, dtype=int).reshape(-1, 2).T
            adjacency[sources, targets] = adjacency[targets, sources] = 1
        rows, degrees = np.zeros((slots, 1 + self.node_features + slots), np.float32), adjacency.sum(axis=1)
        # Features come in any units, and this keeps the order and the sign of large ones.
        rows[:count, 0], rows[:count, 1:-slots] = 1, np.arcsinh(nodes.astype(np.float32))
        rows[:, -slots:] = adjacency / np.sqrt(np.outer(degrees, degrees))
        return rows
