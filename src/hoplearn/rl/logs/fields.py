"""Between a log's own columns and labels, and the numbers that an agent works with."""

import functools
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

import gymnasium as gym
import numpy as np
import pandas as pd
from gymnasium import spaces

from hoplearn.core.errors import InputError
from hoplearn.core.model import Method
from hoplearn.core.names import resolve
from hoplearn.core.notes import note
from hoplearn.core.packing import record
from hoplearn.core.wording import count, examples, shown
from hoplearn.envs.spaces import MAX_LISTED, bounds, from_numbers
from hoplearn.envs.wrappers import env_name
from hoplearn.evaluation.columns import plain_table
from hoplearn.evaluation.ranges import TrainingRanges
from hoplearn.graph.ids import locate
from hoplearn.rl.logs.transitions import Transitions

if TYPE_CHECKING:
    from hoplearn.rl.agent import Agent

# What the first column of states is called where the user gave it no name.
_UNNAMED = ("state", "state_0", "0", "1")
# Numbers that take more values than this are amounts, and an agent chooses among evenly spaced ones.
_MAX_ACTIONS, _MAX_WHOLE_ACTIONS, _ACTION_LEVELS = 20, 50, 11
# States are discrete if the log has this many rows for each, and their combinations are not too many.
_MIN_ROWS_PER_STATE, _MAX_CELLS_PER_STATE = 10, 100


@record("log field")
@dataclass(frozen=True, eq=False)
class Field:
    """A column of states or actions.

    Attributes
    ----------
    labels
        The values of a category, which is coded by position. Whole numbers from 0 are their own codes.
    usual
        What stands in for a blank or unknown value.
    is_amount
        Whether it is a continuous action, whose labels are evenly spaced levels.
    """

    name: str
    labels: pd.Index | None
    usual: float = np.nan
    is_amount: bool = False

    def find(self, values: np.ndarray) -> np.ndarray:
        """Return positions among the labels, or -1. Case and outer spaces count only to tell labels apart."""
        codes = locate(labels := cast(pd.Index, self.labels), given := pd.Index(values))
        if (absent := codes < 0).any() and labels.inferred_type == "string":
            folded = {label.strip().casefold(): at for at, label in enumerate(labels)}
            codes[absent] = [folded.get(str(one).strip().casefold(), -1) for one in given[absent]]
        return codes

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Return numbers, or positions among the labels. An amount may lie between two of them."""
        if self.labels is not None and not self.is_amount and not isinstance(self.labels, pd.RangeIndex):
            return np.where((codes := self.find(values)) < 0, self.usual, codes)
        try:
            numbers = np.where(pd.isna(values), np.nan, values).astype(float)
        except (TypeError, ValueError) as error:
            raise InputError(f"The column {shown(self.name)} held numbers in the log: {error}.") from error
        numbers = np.where(np.isfinite(numbers), numbers, self.usual)
        if self.labels is None:
            return numbers
        if self.is_amount:
            return np.interp(numbers, self.labels, np.arange(len(self.labels)))
        return numbers.round().clip(0, len(self.labels) - 1)


@record("log fields")
@dataclass(frozen=True, eq=False)
class Fields:
    """The columns of a log's states and actions, and what the states' numbers held."""

    states: list[Field]
    actions: list[Field]
    ranges: TrainingRanges

    @staticmethod
    def of(log: Transitions, levels: int | None = None) -> "Fields":
        """Find out what each column holds."""
        states, actions, is_discrete = log.observations, log.actions, are_discrete(log.observations)
        met = pd.concat([states, log.next_observations[~log.terminated]])
        fields = [_state_field(column, is_discrete) for _, column in met.items()]
        ranges = TrainingRanges.fit(_amounts(fields, states), tail=0)
        return Fields(fields, [_action_field(column, levels) for _, column in actions.items()], ranges)

    @property
    def names(self) -> list[str]:
        """Those of the states' columns."""
        return [field.name for field in self.states]

    @property
    def is_unnamed(self) -> bool:
        """Whether the states came as an array, or in a table without a header."""
        return self.names[0] in _UNNAMED

    @functools.cached_property
    def choices(self) -> list[pd.Index]:
        """What an agent can choose in each column of actions."""
        return [cast(pd.Index, field.labels) for field in self.actions]

    @functools.cached_property
    def is_category(self) -> np.ndarray:
        """Marks the states' columns that have labels."""
        return np.array([field.labels is not None for field in self.states])

    def spaces(self) -> tuple[gym.Space, gym.Space]:
        """Return the spaces of the encoded states and actions."""
        return _space([field.labels for field in self.states]), _space(self.choices)

    def encode(self, states: pd.DataFrame) -> np.ndarray:
        """Return the states of a table as rows of numbers. Columns without the log's names go by position."""
        states = plain_table(states)
        if absent := [name for name in self.names if name not in states]:
            is_unnamed = self.is_unnamed or states.columns[0] in _UNNAMED
            if not is_unnamed or states.shape[1] != len(self.names):
                raise InputError(f"The states lack {examples(absent)}, which the agent was trained on.")
            states = states.set_axis(self.names, axis=1)
        return np.column_stack([field.encode(states[field.name].to_numpy()) for field in self.states])

    def note_unusual(self, states: pd.DataFrame) -> None:
        """Name the columns of new states that are unlike the log's."""
        known = [field for field in self.states if field.name in states]
        self.ranges.check(_amounts(known, states), pd.RangeIndex(1, len(states) + 1))
        if blank := [field.name for field in known if states[field.name].isna().any()]:
            note(f"Blanks were taken as the log's usual value, in {examples(blank, 8)}.")
        for field in (field for field in known if field.labels is not None):
            values = np.asarray(states[field.name].dropna().unique())
            if len(new := values[field.find(values) < 0]):
                note(
                    f"The log's {field.name!r} never was {examples(new)}, so a usual or near value was taken."
                )

    def rows(self, observation: Any) -> tuple[np.ndarray, bool]:
        """Return what ``predict`` was given as rows of numbers, and whether it was a batch."""
        if isinstance(observation, list) and observation and isinstance(observation[0], Mapping):
            observation = pd.DataFrame(observation)
        if isinstance(observation, pd.DataFrame):
            if self.names[0] not in observation and self.names[0].removesuffix("_0") in observation:
                observation = resolve("rl.logs.answers:spread_frame")(observation)
            rows = self.encode(observation)
            self.note_unusual(observation)
            return rows, True
        if isinstance(observation, Mapping) or (
            isinstance(observation, pd.Series) and self.names[0] in observation
        ):
            return self.rows(pd.DataFrame([dict(observation)]))[0], False
        array, width = np.asarray(observation, getattr(observation, "dtype", object)), len(self.states)
        axes = 0 if width == 1 and self.is_category[0] else 1  # Those of a single state.
        is_batch = array.size != width or (array.ndim > axes and len(array) == 1)
        if is_batch and (not array.ndim or array.size != len(array) * width):
            raise InputError(
                f"This agent takes a state of {examples(self.names, 8)}, not {observation!r:.80}."
            )
        columns = array.reshape(-1, width).T
        return np.column_stack([*map(Field.encode, self.states, columns)]), bool(is_batch)

    def one_observation(self, observation: Any, action_mask: Any) -> tuple[Any, np.ndarray | None]:
        """Return one state and its mask as the agent's own spaces have them."""
        encoded = from_numbers(self.spaces()[0], self.rows(observation)[0][0])
        return encoded, None if action_mask is None else self.legal(action_mask)

    def legal(self, masks: Any) -> np.ndarray:
        """Return masks over the logged actions. Given ones may also cover numbers that were never logged."""
        masks, labels = np.asarray(masks, bool), self.choices[0]
        if masks.shape[-1:] == (sum(map(len, self.choices)),):
            return masks
        if (
            len(self.actions) > 1
            or labels.dtype.kind not in "iu"
            or not 0 <= labels[0] <= labels[-1] < masks.shape[-1]
        ):
            raise InputError(f"An action mask needs an entry for each logged action: {examples(labels, 8)}.")
        return masks[..., labels]

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """Return a batch of actions in the log's own labels."""
        columns = [np.asarray(labels)[at] for labels, at in zip(self.choices, codes.T, strict=True)]
        return columns[0] if len(columns) == 1 and not self.actions[0].is_amount else np.column_stack(columns)

    def labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a table with labels in place of the codes in those of the log's columns that it has."""
        coded = {one.name: one.labels for one in self.states + self.actions if one.labels is not None}
        return table.assign(**{name: coded[name][table[name].astype(int)] for name in table if name in coded})

    def action_table(self, codes: np.ndarray) -> pd.DataFrame:
        """Return rows x columns of actions in the log's own names and labels."""
        return self.labelled(pd.DataFrame(codes, columns=[one.name for one in self.actions]))

    def check_suits(self, env: gym.Env) -> gym.Env:
        """Return an environment, once it is known to have the log's fields in the log's order."""
        if (width := len(bounds(env.observation_space).low)) != len(self.states):
            raise InputError(
                f"Wrong environment: {env_name(env)} observes {count(width, 'number')}, and the log's states "
                f"have {len(self.states)}: {examples(self.names, 12)}. Train with --state to choose them."
            )
        low, high, whole = bounds(env.action_space)
        if len(low) != len(self.actions) or not all(
            labels.dtype.kind in ("iu" if is_whole else "iuf")
            and (not is_whole or least <= labels[0] <= labels[-1] <= most)
            for labels, least, most, is_whole in zip(self.choices, low, high, whole, strict=True)
        ):
            raise InputError(
                f"Wrong environment: {env_name(env)} takes actions from {env.action_space}, and the log has "
                f"{count(len(self.actions), 'column')} of actions such as {examples(self.choices[0])}."
            )
        return env


def in_logged_terms(predict: Method) -> Method:
    """Let an agent's ``predict`` take a log's own states and return its own actions, if it came from one."""

    @functools.wraps(predict)
    def predict_labels(agent: "Agent", observation: Any, action_mask: Any = None) -> Any:
        agent._check_fitted()
        if (fields := agent._run.fields) is None:
            return predict(agent, observation, action_mask)
        rows, is_batch = fields.rows(observation)
        masks = None if action_mask is None else fields.legal(action_mask)
        actions = fields.decode(choose_codes(agent, rows, masks))
        return actions if is_batch else actions[0] if actions.ndim > 1 else actions.tolist()[0]

    return cast(Method, predict_labels)


def choose_codes(agent: "Agent", rows: np.ndarray, masks: np.ndarray | None) -> np.ndarray:
    """Return an agent's actions for encoded states, as rows x columns of positions among the labels."""
    batch = {"Discrete": rows[:, 0], "Tuple": tuple(rows.T)}.get(
        agent.environment_.observation_space.type, rows
    )
    return np.reshape(inspect.unwrap(type(agent).predict)(agent, batch, masks), (len(rows), -1))


def _space(labels: Sequence[pd.Index | None]) -> gym.Space:
    sizes = [len(values) for values in labels if values is not None]
    if not sizes:
        return spaces.Box(-np.inf, np.inf, (len(labels),))
    if len(sizes) == len(labels):
        return spaces.Discrete(sizes[0]) if len(sizes) == 1 else spaces.MultiDiscrete(sizes)
    return spaces.Tuple(
        spaces.Box(-np.inf, np.inf, ()) if one is None else spaces.Discrete(len(one)) for one in labels
    )


def _is_number(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf"


def _is_whole(column: pd.Series) -> bool:
    return _is_number(column) and not (column.astype(float) % 1 > 0).any()


def _is_dense(values: pd.Index | np.ndarray) -> bool:
    return len(values) > 0 and values.min() >= 0 and values.max() < 10 * len(values) + 100


def _amounts(fields: list[Field], states: pd.DataFrame) -> list[tuple[str, np.ndarray]]:
    return [
        (one.name, states[one.name].to_numpy(float, na_value=np.nan)) for one in fields if one.labels is None
    ]


def are_discrete(states: pd.DataFrame) -> bool:
    """Tell whether the same states recur so often that a table serves them better than a network."""
    if any(_is_number(column) and not _is_whole(column) for _, column in states.items()):
        return False
    # States that are only named or numbered have nothing in common for a network to learn.
    if states.shape[1] == 1 and (
        not _is_number(only := states.iloc[:, 0]) or _is_dense(only.dropna().unique())
    ):
        return True
    n_states = len(states.drop_duplicates())
    log_cells = sum(np.log(max(len(_labels(states[name])), 1)) for name in states)
    fits = log_cells <= np.log(min(_MAX_CELLS_PER_STATE * n_states, MAX_LISTED))
    return bool(fits and len(states) >= _MIN_ROWS_PER_STATE * n_states)


def _labels(column: pd.Series) -> pd.Index:
    """Return a category's values. Small whole numbers get their whole range, so that they need no coding."""
    values = pd.Index(np.asarray(column.dropna().unique()))
    if not _is_whole(column):
        return values[np.argsort(values.astype(str))]
    if _is_dense(values):
        return pd.RangeIndex(int(values.max()) + 1)
    return values.astype(np.int64).sort_values()


def _state_field(column: pd.Series, is_discrete: bool) -> Field:
    name = str(column.name)
    if column.isna().all():
        raise InputError(f"The states' column {shown(name)} is blank. Leave it out.")
    if _is_number(column) and not is_discrete:
        return Field(name, None, float(column.astype(float).replace([np.inf, -np.inf], np.nan).median()))
    labels = _labels(column)
    return Field(name, labels, float(locate(labels, pd.Index(column.mode()))[0]))


def _action_field(column: pd.Series, levels: int | None) -> Field:
    name, values, is_whole = str(column.name), pd.Index(np.asarray(column.unique())), _is_whole(column)
    if not _is_number(column):
        return Field(name, _labels(column))
    if len(values) <= (_MAX_WHOLE_ACTIONS if is_whole else _MAX_ACTIONS):
        return Field(name, (values.astype(np.int64) if is_whole else values).sort_values())
    spaced = np.linspace(values.min(), values.max(), levels or _ACTION_LEVELS)
    return Field(
        name, pd.Index(np.unique(spaced.round().astype(int) if is_whole else spaced)), is_amount=True
    )
