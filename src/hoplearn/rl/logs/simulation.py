"""What a policy would earn, simulated from logged steps alone (model-based off-policy evaluation).

A simulated step is a logged step with the same state and action, drawn at random. Where states are continuous
it is drawn from the same leaf of a random tree, and a regression corrects it for the distance between the two
(a nearest-neighbour bootstrap; Lall and Sharma, 1996). Each of several replicas has its own tree, and weights
the episodes at random (the Bayesian bootstrap; Rubin, 1981).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from hoplearn.core.native import one_blas_thread
from hoplearn.envs.spaces import Flattener
from hoplearn.evaluation.keys import number_keys
from hoplearn.rl.logs.steps import Steps

#: Maps rows of states and of masks to rows x columns of actions, as positions among the labels.
Choose = Callable[[np.ndarray, np.ndarray], np.ndarray]
_Grouping = Callable[[np.ndarray], np.ndarray]

_LEAF_ROWS, _SUPPORT_ROWS, _MAX_FITTED_ROWS = 3, 100, 30_000
_RANDOM_FEATURES, _RIDGE = 192, 1e-4
# A number has left the log's range once it is this share of that range beyond it.
_MARGIN = 0.1
# This share of the values, within this share of the range from its end, is a crowd.
_CROWD = 0.005
# Where a log does not show its episodes, policies are compared over this many steps.
_DEFAULT_HORIZON = 100
# Short episodes are cheap, so more of them are played: as many steps as if each had this length.
_MIN_LENGTH = 100
_STRETCHES = 2_000


class Simulated(NamedTuple):
    """Replicas x episodes of outcomes.

    From the step at which an episode leaves what the log covers, ``low`` counts the worst that any logged
    episode earned in the remaining steps, and ``high`` the best.
    """

    returns: np.ndarray
    low: np.ndarray
    high: np.ndarray
    lengths: np.ndarray
    covered: np.ndarray
    capped: np.ndarray


class _Urns:
    """Logged rows in groups, from which to draw by weight."""

    def __init__(self, rows: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> None:
        order = np.argsort(groups, kind="stable")
        self.rows, self.totals = rows[order], np.append(0, np.cumsum(weights[rows[order]]))
        self.ends = self.totals[np.searchsorted(groups[order], np.arange(groups.max() + 2))]

    def draw(self, groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        places = rng.uniform(self.ends[groups], self.ends[groups + 1])
        return self.rows[np.searchsorted(self.totals[1:-1], places, side="right")]


class Simulation:
    """Plays any policy from the logged episodes' first states, for as long as those episodes could last."""

    def __init__(self, steps: Steps, replicas: int, seed: int, max_steps: int | None = None) -> None:
        self.steps, rows, rng = steps, steps.usable, np.random.default_rng(seed)
        self._weights = rng.exponential(size=(replicas, len(steps.starts)))
        self.is_exact = bool(steps.fields.is_category.all())
        actions = steps.actions.round() if self.is_exact else steps.actions
        states, inputs = steps.states[rows], np.hstack([steps.states, actions])
        if self.is_exact:
            self._region, self._cells = _equals(states), [_equals(inputs[rows])] * replicas
        else:
            fitted = rng.permutation(rows)[:_MAX_FITTED_ROWS]
            taken = np.zeros(steps.masks.shape, np.float32)
            np.put_along_axis(taken, steps.choices, 1, axis=1)
            regions = DecisionTreeRegressor(min_samples_leaf=_SUPPORT_ROWS, random_state=seed)
            self._region = _leaves(regions, steps.states[fitted], taken[fitted])
            with one_blas_thread:  # The products are small, and a second thread would mostly spin.
                self._trend = _Trend(steps, fitted, rng)
            trees = (
                ExtraTreeRegressor(
                    min_samples_leaf=_LEAF_ROWS, max_features=None, random_state=rng.integers(2**31)
                )
                for _ in range(replicas)
            )
            self._cells = [_leaves(tree, inputs[fitted], self._trend.unexplained) for tree in trees]
        by_row = np.repeat(self._weights, steps.lengths, axis=1)
        self._urns = [
            _Urns(rows, cell(inputs[rows]), one) for cell, one in zip(self._cells, by_row, strict=True)
        ]
        self._logged = _Urns(rows, regions := self._region(states), by_row.mean(axis=0))
        #: Regions x choices: whether the log took each there. The last row is for unknown states.
        self._tried = np.zeros((regions.max() + 2, steps.masks.shape[1]), bool)
        self._tried[regions[:, None], steps.choices[rows]] = True
        self.horizon = max_steps or (int(steps.lengths.max()) if steps.has_episodes else _DEFAULT_HORIZON)
        was_stopped = ~steps.terminated[steps.starts + steps.lengths - 1] & steps.has_episodes
        self._limits = np.where(was_stopped, np.minimum(steps.lengths, self.horizon), self.horizon)
        self._earned = np.append(0, np.cumsum(steps.rewards))

    def play(self, choose: Choose, episodes: int, seed: int) -> Simulated:
        """Play at least this many episodes in each replica."""
        steps, rng = self.steps, np.random.default_rng(seed)
        episodes = max(episodes, episodes * _MIN_LENGTH // self.horizon)
        shares = np.cumsum(self._weights, axis=1) / self._weights.sum(axis=1, keepdims=True)
        picked = np.concatenate(
            [np.searchsorted(one, (np.arange(episodes) + 0.5) / episodes) for one in shares]
        )
        states, masks = steps.states[steps.starts[picked]], steps.masks[steps.starts[picked]]
        returns, lengths, limits = np.zeros(len(picked)), np.zeros(len(picked), int), self._limits[picked]
        low, high = np.full((2, len(picked)), np.nan)
        live, ended = np.arange(len(picked)), np.zeros(len(picked), bool)
        while len(live):
            actions, regions = choose(states, masks), self._region(states)
            rows = self._draw(np.hstack([states, actions]), live // episodes, rng)
            is_known = (rows >= 0) & self._tried[regions[:, None], actions + steps.head_starts].all(axis=1)
            is_known &= self.is_exact or self._trend.is_in_range(states)
            if len(left := live[~is_known & np.isnan(low[live])]):
                low[left], high[left] = returns[left] + self.extremes(limits[left] - lengths[left])
            if (untried := (rows < 0) & (regions >= 0)).any():  # The logged policy takes this step.
                rows[untried] = self._logged.draw(regions[untried], rng)
            rewards, next_states = steps.rewards[rows], steps.next_states[rows]
            if not self.is_exact:
                rewards, next_states = self._trend.corrected(rows, states, actions)
            returns[live] += np.where(rows < 0, 0, rewards)
            lengths[live] += 1
            ended[live] = steps.terminated[rows] | (rows < 0)
            goes_on = ~ended[live] & (lengths[live] < limits[live])
            live, states, masks = live[goes_on], next_states[goes_on], steps.next_masks[rows[goes_on]]
        # Small errors of the regression add up in an episode that goes on for much longer than is usual.
        is_long = (lengths > 2 * steps.lengths.mean()) & (not self.is_exact)
        bounded = np.where(is_long, returns.clip(*self.extremes(np.array([self.horizon]))), returns)
        covered = np.isnan(low) & (bounded == returns)
        low = np.where(bounded == returns, np.fmin(low, returns), np.fmin(bounded, steps.returns.min()))
        outcomes = bounded, low, np.fmax(high, np.fmax(returns, bounded)), lengths, covered, ~ended
        return Simulated(*(one.reshape(-1, episodes) for one in outcomes))

    def extremes(self, remaining: np.ndarray) -> np.ndarray:
        """Return the least and the most that any stretch of a logged episode earned in so many steps."""
        steps, (distinct, places) = self.steps, np.unique(remaining, return_inverse=True)
        first = np.append(
            steps.starts, np.arange(0, len(steps.rewards), 1 + len(steps.rewards) // _STRETCHES)
        )
        earned = self._earned[np.minimum(first + distinct[:, None], steps.stops[first])] - self._earned[first]
        return np.array([earned.min(axis=1), earned.max(axis=1)])[:, places]

    def _draw(self, inputs: np.ndarray, replicas: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return a logged row like each state and action, or -1 where there is none."""
        ends, rows = np.searchsorted(replicas, np.arange(len(self._urns) + 1)), np.empty(len(inputs), int)
        for cell, urns, start, stop in zip(self._cells, self._urns, ends, ends[1:], strict=False):
            if stop > start:
                groups = cell(inputs[start:stop])
                rows[start:stop] = np.where(groups < 0, -1, urns.draw(groups.clip(0), rng))
        return rows


class _Trend:
    """A ridge regression on random features, of the reward and the next state's numbers."""

    def __init__(self, steps: Steps, fitted: np.ndarray, rng: np.random.Generator) -> None:
        self._steps, seen = steps, np.vstack([steps.states, steps.next_states[steps.usable]])
        self._is_whole = (seen % 1 == 0).all(axis=0)
        self._low, self._high = seen.min(axis=0), seen.max(axis=0)
        self._moves = ~steps.fields.is_category & ~(self._is_whole & (self._high - self._low <= 1))
        # Where values crowd at an end of their range, as a stock does at 0, the process cannot pass it.
        ends, span = np.array([self._low, self._high]), self._high - self._low
        is_wall = np.array([(np.abs(seen - end) <= _CROWD * span).mean(axis=0) >= _CROWD for end in ends])
        self._walls = np.where(is_wall | ~self._moves, ends, ends + 2 * _MARGIN * span * [[-1], [1]])
        self._flatten = Flattener(steps.fields.spaces()[0])
        inputs = self._inputs(steps.states, steps.actions)
        self._centre, width = inputs.mean(axis=0), inputs.shape[1]
        self._scale = np.where(np.ptp(inputs, axis=0), inputs.std(axis=0), 1)
        self._projection = rng.standard_normal((width, _RANDOM_FEATURES), np.float32) / width**0.5
        self._shift = rng.standard_normal(_RANDOM_FEATURES, np.float32)
        outcomes = np.column_stack([steps.rewards, (steps.next_states - steps.states)[:, self._moves]])
        going = fitted[~steps.terminated[fitted]] if not steps.terminated[fitted].all() else fitted
        design = self._features(inputs[going]).astype(float)
        gram = design.T @ design + (1 + _RIDGE * len(going)) * np.eye(design.shape[1])
        self._weights = np.linalg.solve(gram, design.T @ (outcomes[going] - outcomes[going].mean(axis=0)))
        blocks = np.array_split(inputs, 1 + len(inputs) // 50_000)
        self._errors = outcomes - np.vstack([self._features(block) @ self._weights for block in blocks])
        rest = np.column_stack(
            [self._errors[:, 0], steps.terminated, self._errors[:, 1:], steps.next_states[:, ~self._moves]]
        )[fitted]
        sizes = np.concatenate(
            [rest[:, :2].std(axis=0), outcomes[going, 1:].std(axis=0), seen[:, ~self._moves].std(axis=0)]
        )
        #: What the regression leaves for the trees to tell apart, in the fitted rows.
        self.unexplained = rest / np.where(sizes > 1e-9, sizes, np.inf)

    def corrected(
        self, rows: np.ndarray, states: np.ndarray, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the rewards and next states of logged rows, had they begun with these states and actions."""
        with one_blas_thread:
            outcomes = self._features(self._inputs(states, actions)) @ self._weights + self._errors[rows]
        next_states = self._steps.next_states[rows]
        next_states[:, self._moves] = states[:, self._moves] + outcomes[:, 1:]
        next_states = np.where(self._is_whole, next_states.round(), next_states)
        return outcomes[:, 0], next_states.clip(*self._walls)

    def is_in_range(self, states: np.ndarray) -> np.ndarray:
        """Mark the states that are not far beyond the logged ones in any column."""
        margin = _MARGIN * (self._high - self._low)
        return ((states >= self._low - margin) & (states <= self._high + margin)).all(axis=1)

    def _inputs(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        fields = self._steps.fields
        columns = [
            column[:, None] if field.is_amount else column[:, None] == np.arange(len(labels))
            for field, labels, column in zip(fields.actions, fields.choices, actions.T, strict=True)
        ]
        return np.hstack([self._flatten(states), *columns], dtype=np.float32)

    def _features(self, inputs: np.ndarray) -> np.ndarray:
        scaled = (inputs - self._centre) / self._scale
        return np.hstack([10 * scaled, np.maximum(scaled @ self._projection + self._shift, 0)])


def _equals(inputs: np.ndarray) -> _Grouping:
    """Return the function that numbers the distinct rows among these, and gives any other -1."""
    known = pd.Index(np.unique(number_keys(inputs)))
    return lambda rows: known.get_indexer(number_keys(rows))


def _leaves(tree: DecisionTreeRegressor, inputs: np.ndarray, outputs: np.ndarray) -> _Grouping:
    """Fit a tree, and return the function that finds each row's leaf."""
    tree.fit(inputs, outputs)
    return lambda rows: tree.tree_.apply(rows.astype(np.float32))
