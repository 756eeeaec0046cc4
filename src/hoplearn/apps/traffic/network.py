"""The forecasting network, and the windows of readings that it takes."""

import math
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, softplus

from hoplearn.gcn.layers import Linear
from hoplearn.gcn.propagation import SparseMatrix
from hoplearn.gcn.randomness import SeededLinear, normal

Array = TypeVar("Array", Tensor, np.ndarray)

_FADING = 0.9
_HARMONICS = 2
_HEADS = 2
_MESSAGE = 8
_EMBEDDING = 16
_EDGE_SPEED = 10.0  # Adam moves each weight at one pace, and an edge's logarithm has far to go.
_OUTPUT_SCALE = 0.5
_SHARED_STEPS = 6
_ROWS_PER_PASS = 20_000  # Sensors x origins.


class Outputs(NamedTuple, Generic[Array]):
    """The ridge forecast, the network's correction, and how far the interval extends below and above."""

    ridge: Array
    correction: Array
    below: Array
    above: Array


class Windows:
    """Standardised readings on a device, cut into windows on demand.

    `profile` holds each row's seasonal mean and deviation, and runs a horizon past the readings. A gap takes
    the seasonal mean, plus the last reading's departure from it, fading with its age.
    """

    def __init__(
        self,
        values: np.ndarray,
        profile: np.ndarray,
        time_index: int,
        period: int,
        window: int,
        device: torch.device,
    ) -> None:
        self.window, self.horizon, self.device = window, len(profile) - len(values), device
        filled = values
        if (gaps := np.isnan(values)).any():
            rows, expected = np.arange(len(values), dtype=np.int32)[:, None], profile[: len(values), :, 0]
            ages = rows - np.maximum.accumulate(np.where(gaps, 0, rows), axis=0)
            departures = pd.DataFrame(values - expected).ffill(limit=window).fillna(0).to_numpy()
            filled = np.where(gaps, expected + departures * np.float32(_FADING) ** ages, values)
        angles = (time_index + np.arange(len(values)))[:, None] % period * (2 * np.pi / period)
        angles = angles * np.arange(1, _HARMONICS + 1)

        def by_sensor(array: np.ndarray) -> Tensor:
            return torch.tensor(np.ascontiguousarray(array.T), dtype=torch.float32, device=device)

        self.readings, self.filled = by_sensor(values), by_sensor(filled)
        self.profile, self.spread = by_sensor(profile[..., 0]), by_sensor(profile[..., 1])
        self.clock = by_sensor(np.hstack([np.sin(angles), np.cos(angles)])).T

    def inputs(self, origins: np.ndarray) -> tuple[Tensor, Tensor]:
        """Return sensors x origins x features, the last reading first, and the origins' time of day."""
        now = torch.as_tensor(origins, device=self.device)
        past = self._rows(self.filled, now, torch.arange(0, -self.window, -1))
        ahead = self._rows(self.profile, now, torch.arange(self.horizon + 1))
        spread = self._rows(self.spread, now, torch.tensor([0, self.horizon]))
        last, usual = past[..., :1], ahead[..., :1]
        parts = [last, 2 * (past[..., 1:] - last), usual, 2 * (ahead[..., 1:] - usual), spread]
        return torch.cat(parts, dim=2), self.clock[now]

    def targets(self, origins: np.ndarray) -> Tensor:
        """Return sensors x origins x steps of what happened next, with NaN in the gaps."""
        now = torch.as_tensor(origins, device=self.device)
        return self._rows(self.readings, now, torch.arange(1, self.horizon + 1))

    def batches(self, origins: np.ndarray) -> list[np.ndarray]:
        """Split origins so that each batch's tensors stay small."""
        n_batches = math.ceil(len(origins) * len(self.readings) / _ROWS_PER_PASS)
        return np.array_split(origins, min(len(origins), n_batches))

    def _rows(self, table: Tensor, now: Tensor, offsets: Tensor) -> Tensor:
        rows = now[:, None] + offsets.to(self.device)
        return table.index_select(1, rows.ravel()).view(len(table), *rows.shape)


class RoadConvolution(nn.Module):
    """A graph convolution that learns each edge's weight, starting from the road graph's.

    Each head has its own weights, so one can look upstream and another downstream.
    """

    starts: Tensor
    sources: Tensor
    targets: Tensor
    prior: Tensor

    def __init__(self, roads: sp.csr_array) -> None:
        super().__init__()
        lonely = sp.diags_array((np.diff(roads.indptr) == 0).astype(np.float32))
        edges = (roads + lonely).tocsr()
        self.register_buffer("starts", torch.tensor(edges.indptr[:-1]).long(), persistent=False)
        self.register_buffer("sources", torch.tensor(edges.indices).long(), persistent=False)
        self.register_buffer("targets", torch.tensor(edges.tocoo().row).long(), persistent=False)
        self.register_buffer("prior", torch.tensor(edges.data).float(), persistent=False)
        self.log_weights = nn.Parameter(normal(_HEADS, edges.nnz) * 0.1 / _EDGE_SPEED)

    def weights(self) -> Tensor:
        """Return heads x edges; those into one sensor add up to 1."""
        raw = self.prior * (_EDGE_SPEED * self.log_weights).clamp(-20, 20).exp()
        totals = raw.new_zeros(_HEADS, len(self.starts)).index_add(1, self.targets, raw)
        return raw / totals.index_select(1, self.targets)

    def forward(self, messages: list[Tensor], weights: Tensor) -> Tensor:
        """Average each head's sensors x origins x width over neighbours, and put the heads side by side."""
        gathered = []
        for message, head in zip(messages, weights, strict=True):
            rows = message.reshape(len(message), -1)
            sums = embedding_bag(self.sources, rows, self.starts, mode="sum", per_sample_weights=head)
            gathered.append(sums.view(message.shape))
        return torch.cat(gathered, dim=2)


class TrafficNetwork(nn.Module):
    """A ridge forecast, corrected by residual layers over each sensor's window and its neighbours'.

    Sensors share the layers, and each has an embedding of its own, as in STID (Shao et al., 2022).
    """

    ridge: Tensor

    def __init__(self, roads: sp.csr_array, window: int, horizon: int, hidden: int, layers: int) -> None:
        super().__init__()
        self.window, self.operator = window, SparseMatrix(roads)
        own, self.shared = window + horizon + 3, min(window, _SHARED_STEPS)
        self.convolution = RoadConvolution(roads) if roads.nnz else None
        around = _HEADS * self.shared if roads.nnz else 0
        self.register_buffer("ridge", torch.zeros(own + window + 1, horizon))
        self.embeddings = nn.Parameter(0.05 * normal(roads.shape[0], 1, _EMBEDDING))
        self.input = SeededLinear(own + around, hidden)
        self.sensor_input = Linear(_EMBEDDING, hidden, bias=False)
        self.time_input = SeededLinear(2 * _HARMONICS, hidden, bias=False)
        self.blocks = nn.ModuleList(
            nn.Sequential(SeededLinear(hidden, hidden), nn.SiLU(), SeededLinear(hidden, hidden))
            for _ in range(layers)
        )
        if roads.nnz:
            self.send = SeededLinear(hidden, _HEADS * _MESSAGE)
            self.receive = SeededLinear(_HEADS * _MESSAGE, hidden)
        self.output = SeededLinear(hidden, 3 * horizon)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def ridge_inputs(self, features: Tensor) -> Tensor:
        """Return a sensor's features, its neighbours' mean window, and a constant."""
        around = self.operator.to(features.device) @ features[..., : self.window]
        return torch.cat([features, around, torch.ones_like(features[..., :1])], dim=2)

    def forward(self, features: Tensor, clock: Tensor) -> Outputs[Tensor]:
        """Return outputs of sensors x origins x steps."""
        ridge = features[..., :1] + self.ridge_inputs(features) @ self.ridge
        if self.convolution is not None:
            weights = self.convolution.weights()
            around = self.convolution([features[..., : self.shared].contiguous()] * _HEADS, weights)
            features = torch.cat([features, around], dim=2)
        hidden = self.input(features) + self.sensor_input(self.embeddings) + self.time_input(clock)
        for number, block in enumerate(self.blocks):
            hidden = hidden + block(hidden)
            if self.convolution is not None and number == 0:
                hidden = hidden + self.receive(self.convolution(self.send(hidden).chunk(_HEADS, 2), weights))
        correction, *widths = self.output(hidden).chunk(3, dim=2)
        below, above = softplus(2 * torch.stack(widths)) * (_OUTPUT_SCALE / math.log(2))
        return Outputs(ridge, _OUTPUT_SCALE * correction, below, above)

    @torch.no_grad()
    def predict(self, windows: Windows, origins: np.ndarray) -> Outputs[np.ndarray]:
        """Return outputs of origins x steps x sensors."""
        batches = [self(*windows.inputs(batch)) for batch in windows.batches(origins)]
        joined = (torch.cat(parts, dim=1) for parts in zip(*batches, strict=True))
        return Outputs._make(output.movedim(0, 2).cpu().numpy() for output in joined)
