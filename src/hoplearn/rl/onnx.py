"""A greedy policy as an ONNX model, through PyTorch's exporter.

The modules here repeat what ``predict`` does in NumPy, from an observation's numbers to an action.
"""

import copy
import io
import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from typing import TYPE_CHECKING

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

from hoplearn.core.errors import InputError
from hoplearn.core.files import PathLike, replacing
from hoplearn.envs.actions import ActionHeads
from hoplearn.envs.discretizer import Binning
from hoplearn.envs.masks import KEY, mask_fields
from hoplearn.envs.record import EnvironmentRecord
from hoplearn.envs.spaces import Flattener, SpaceRecord, bounds, field_names
from hoplearn.rl.dqn.agent import DQN
from hoplearn.rl.dqn.scaling import MAX_DEVIATIONS
from hoplearn.rl.logs.fields import Fields
from hoplearn.rl.rollout import TablePolicy

if TYPE_CHECKING:
    import onnx

_OPSET = 18


class NetworkValues(nn.Module):
    """Maps rows of numbers to a DQN's outputs: its features, their scaling, and its network."""

    def __init__(self, agent: DQN) -> None:
        super().__init__()
        observer, function, _ = agent._ready()
        self.network, self.shape = copy.deepcopy(function.network).cpu(), function.shape
        self.heads, self.scaling, space = observer.heads, function.scaling, observer.checker.space
        self.flattener, self.frames, self.affine = Flattener(space), observer.layout.frames, None
        if agent.environment_.is_built_in and len(space.shape or ()) == 1:
            # Such features are an affine function, which its values at the corners of the space determine.
            low, high, _ = bounds(space)
            spans = np.maximum(high - low, 1)
            corners = observer.featurize(np.vstack([low, low + np.diag(spans)])).astype(float)
            weights = (corners[1:] - corners[0]) / spans[:, None]
            self.affine = weights, corners[0] - low @ weights

    def forward(self, rows: Tensor) -> Tensor:
        if self.frames is not None:
            rows = self.frames.in_sequence(self.frames.shrunk(rows))
        elif self.affine is not None:
            weights, shift = map(torch.tensor, self.affine)
            rows = rows.double() @ weights + shift
        elif self.flattener.has_categories:
            rows = rows.double()[:, torch.tensor(self.flattener.fields)]
            categories = torch.tensor(self.flattener.categories)
            rows = torch.where(categories.isnan(), rows, (rows == categories).double())
        inputs = rows.float()
        if self.scaling.moments.size:
            centre, factor = map(torch.tensor, self.scaling.standardisation)
            inputs = ((inputs - centre) * factor).clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS)
        return self.network(inputs.reshape(-1, *self.shape))


class TableValues(nn.Module):
    """Maps rows of numbers to the rank of each action in a table. Ranks have no ties and no infinities."""

    def __init__(self, table: TablePolicy, binning: Binning) -> None:
        super().__init__()
        n_actions, self.binning = table.values.shape[1], binning
        self.heads = ActionHeads(gym.spaces.Discrete(n_actions, start=table.first_action))
        is_other = np.broadcast_to(np.arange(n_actions) != table.tie_break_action, table.values.shape)
        places = np.lexsort((is_other, -table.values)).argsort(axis=1)
        self.ranks = (n_actions - 1 - places).astype(np.uint8 if n_actions <= 256 else np.int32)

    def forward(self, rows: Tensor) -> Tensor:
        rows, weights = rows.double(), self.binning.weights
        rows = rows if weights is None else rows @ torch.tensor(weights)
        state = torch.zeros_like(rows[:, 0], dtype=torch.int64)
        for at, field in enumerate(self.binning.fields):
            if isinstance(field, range):
                state = state * len(field) + (rows[:, at] - field.start).long().clamp(0, len(field) - 1)
            elif len(field):
                state = state * (len(field) + 1) + (rows[:, at, None] >= torch.tensor(field)).sum(dim=1)
        return torch.tensor(self.ranks).index_select(0, state).float()


class _Greedy(nn.Module):
    """Maps a batch of observations to each head's best legal choice, as the environment's own action."""

    def __init__(self, values: NetworkValues | TableValues, space: gym.Space) -> None:
        super().__init__()
        self.values, self.mask_fields, heads = values, mask_fields(space), values.heads
        # Heads x choices. A shorter head repeats its last choice, and of equals the first one wins.
        ends = np.append(heads.starts[1:], len(heads.values))
        self.choices = np.minimum(
            heads.starts[:, None] + np.arange((ends - heads.starts).max()), ends[:, None] - 1
        )

    def forward(self, observation: Tensor, action_mask: Tensor | None = None) -> Tensor:
        rows, heads = observation.reshape(observation.shape[0], -1), self.values.heads
        values = self.values(rows)
        if len(self.mask_fields) == len(heads.values):
            values = values.masked_fill(rows.float()[:, torch.tensor(self.mask_fields)] == 0, -torch.inf)
        if action_mask is not None:
            values = values.masked_fill(~action_mask, -torch.inf)
        best = values[:, torch.tensor(self.choices)].argmax(dim=2) + torch.tensor(heads.starts)
        return torch.tensor(heads.first_action + heads.values)[best].reshape(-1, *heads.shape)


def write_policy(
    values: NetworkValues | TableValues,
    environment: EnvironmentRecord,
    masked: bool,
    path: PathLike,
    fields: Fields | None,
) -> None:
    """Write a model from ``observation`` to ``action``. If ``masked``, it may be given an ``action_mask``."""
    try:
        import onnx
        import onnxscript  # noqa: F401 - PyTorch's exporter needs it.
    except ImportError:
        raise InputError('Exporting needs ONNX. Install hoplearn with its "onnx" extra.') from None
    recorded, n_choices = environment.observation_space, len(values.heads.values)
    space = recorded.build()
    shape = bounds(space).low.shape if recorded.parts else recorded.low.shape
    inputs = {"observation": np.zeros((2, *shape), _dtype(recorded))}
    if masked:
        inputs[KEY] = np.ones((2, n_choices), bool)
    facts = {"fields": json.dumps(field_names(space))} if recorded.parts else {}
    if fields is not None:
        values.heads, facts = _logged_heads(values.heads, fields), _logged_facts(fields)
    model = _converted(_Greedy(values, space).eval(), inputs)
    if masked:  # In ONNX, an input with an initialiser is optional.
        model.graph.initializer.append(onnx.numpy_helper.from_array(inputs[KEY][:1], KEY))
        model.graph.input[1].type.tensor_type.shape.dim[0].dim_param = "masks"
    for node in model.graph.node:
        del node.metadata_props[:]  # They hold stack traces, with the paths of this machine.
    facts = {"environment": environment.name, "observation_space": str(recorded)} | facts
    onnx.helper.set_model_props(model, facts)
    with replacing(path) as file:
        file.write_bytes(model.SerializeToString())


def _logged_heads(heads: ActionHeads, fields: Fields) -> ActionHeads:
    """Return heads that give a log's own actions where those are numbers, and otherwise their positions."""
    heads = copy.copy(heads)
    own = [one if one.dtype.kind in "iuf" else range(len(one)) for one in fields.choices]
    heads.values, heads.shape = np.concatenate(own), fields.decode(np.zeros((1, len(heads)), int)).shape[1:]
    return heads


def _logged_facts(fields: Fields) -> dict[str, str]:
    """Return the names of the inputs, and the labels that positions stand for."""
    labels = {
        one.name: one.labels.tolist() for one in fields.states + fields.actions if one.labels is not None
    }
    return {"fields": json.dumps(fields.names), "labels": json.dumps(labels, default=str)}


def _converted(policy: nn.Module, inputs: dict[str, np.ndarray]) -> "onnx.ModelProto":
    try:
        with _quiet():
            program = torch.onnx.export(
                policy,
                tuple(map(torch.from_numpy, inputs.values())),
                input_names=list(inputs),
                output_names=["action"],
                dynamic_shapes=[{0: "batch"}] * len(inputs),
                opset_version=_OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).partition("\n")[0]
        raise InputError(f"PyTorch cannot export this network to ONNX: {cause:.300}") from error
    assert program is not None
    return program.model_proto


def _dtype(space: SpaceRecord) -> np.dtype:
    """Return the space's own type of number or, if it has parts, one that holds them all."""
    return np.result_type(*map(_dtype, space.parts)) if space.parts else np.dtype(space.build().dtype)


@contextmanager
def _quiet() -> Iterator[None]:
    """Hold back the exporter's remarks on its own internals, and the graph that it prints when it fails."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logger.setLevel(level)
