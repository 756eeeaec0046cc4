"""Graph layers as plain `torch.nn.Module`s, for use in any network.

Each takes node features (a tensor, or a `SparseMatrix` that stays sparse) and, where it needs one,
an operator: a `SparseMatrix` holding the adjacency matrix, normalised once outside the layer. The
convolutions also take a batch of small dense operators, graphs x nodes x nodes.
"""

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from hoplearn.core.errors import check_choice, check_number
from hoplearn.gcn.propagation import Features, SparseMatrix, dropout_mask, restart_weights
from hoplearn.gcn.randomness import generator

POOLINGS = ("sum", "mean", "max")


class Linear(nn.Module):
    """X W + b for dense or sparse X. `weight` is inputs x outputs, drawn by Glorot's rule."""

    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__()
        self.weight = _glorot(inputs, outputs)
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None

    def forward(self, features: Features) -> Tensor:
        """Map rows x inputs to rows x outputs."""
        if self.bias is None:
            return features @ self.weight
        if isinstance(features, Tensor) and features.ndim == 2:
            return torch.addmm(self.bias, features, self.weight)
        return features @ self.weight + self.bias


class Dropout(nn.Module):
    """Dropout that touches only the stored values of sparse features, and is quick on a CPU."""

    def __init__(self, rate: float = 0.5) -> None:
        super().__init__()
        check_number("dropout", rate, at_least=0, below=1)
        self.rate = rate

    def forward(self, features: Features) -> Features:
        """Zero values at random while training, and scale the rest to keep the mean."""
        if not self.training or not self.rate:
            return features
        if isinstance(features, SparseMatrix):
            return features.dropout(self.rate)
        return features * dropout_mask(features, self.rate)


class GraphConvolution(nn.Module):
    """The layer of Kipf and Welling (2017), before its activation: N X W + b.

    Examples
    --------
    >>> operator = SparseMatrix([[0.5, 0.5], [0.5, 0.5]])
    >>> GraphConvolution(3, 8)(torch.ones(2, 3), operator).shape
    torch.Size([2, 8])
    """

    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__()
        self.weight = _glorot(inputs, outputs)
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None

    def forward(self, features: Features, operator: SparseMatrix | Tensor) -> Tensor:
        """Map sources x inputs to targets x outputs, for an operator of targets x sources."""
        inputs, outputs = self.weight.shape
        if isinstance(features, Tensor) and inputs < outputs:  # propagate the narrower side
            result = (operator @ features) @ self.weight
        else:
            result = operator @ (features @ self.weight)
        return result if self.bias is None else result + self.bias


class SAGEConvolution(nn.Module):
    """The GraphSAGE layer (Hamilton, Ying and Leskovec, 2017): X W_own + N X W_neighbours + b.

    With `hoplearn.graph.operators.mean_adjacency` as N, it keeps a node apart from its neighbours' mean.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.own = Linear(inputs, outputs)
        self.neighbours = GraphConvolution(inputs, outputs, bias=False)

    def forward(self, features: Features, operator: SparseMatrix | Tensor) -> Tensor:
        """Map nodes x inputs to nodes x outputs, for a square operator."""
        return self.own(features).add_(self.neighbours(features, operator))


#: Another name for the same layer.
SeparateConvolution = SAGEConvolution


class Diffusion(nn.Module):
    """Personalised PageRank, as in APPNP: `hops` steps, each returning to the start with chance `restart`."""

    def __init__(self, hops: int = 8, restart: float = 0.1) -> None:
        super().__init__()
        self.weights = restart_weights(hops, restart)

    def forward(self, features: Tensor, operator: SparseMatrix) -> Tensor:
        """Smooth nodes x width over a square operator."""
        return operator.diffuse(features, self.weights)


class Pooling(nn.Module):
    """Reduce node rows to one row per graph, for a batch laid out as one disjoint graph.

    Parameters
    ----------
    *kinds : "sum", "mean" or "max"
        Their results stand side by side. A graph without nodes gets zeros.

    Examples
    --------
    >>> Pooling("sum", "max")(torch.tensor([[1.0], [2.0], [5.0]]), sizes=[2, 1])
    tensor([[3., 2.],
            [5., 5.]])
    """

    def __init__(self, *kinds: str) -> None:
        super().__init__()
        self.kinds = kinds or ("mean",)
        for kind in self.kinds:
            check_choice("pooling", kind, POOLINGS)

    def forward(self, features: Tensor, sizes: ArrayLike) -> Tensor:
        """Pool nodes x width, where `sizes` counts each graph's consecutive rows."""
        counts = np.asarray(sizes, dtype=np.int64)
        lengths = torch.tensor(counts, device=features.device)
        pooled = {}
        if self.kinds != ("max",):
            nodes = len(features)
            members = np.ones(nodes, np.float32), np.arange(nodes), np.append(0, counts.cumsum())
            pooled["sum"] = SparseMatrix(sp.csr_array(members, (len(counts), nodes))) @ features
            pooled["mean"] = pooled["sum"] / lengths.clamp(min=1)[:, None]
        if "max" in self.kinds:
            largest = torch.segment_reduce(features, "max", lengths=lengths, unsafe=True)
            pooled["max"] = largest.masked_fill(lengths[:, None] == 0, 0)
        return torch.cat([pooled[kind] for kind in self.kinds], dim=1)


def _glorot(inputs: int, outputs: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, outputs), generator=generator()))
