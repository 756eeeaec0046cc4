"""The networks that map a view of a graph to one output row a node."""

from typing import Any

from torch import Tensor, nn

from hoplearn.gcn.layers import Diffusion, Dropout, GraphConvolution, Linear
from hoplearn.gcn.propagation import Features, SparseMatrix, dropout_mask
from hoplearn.gcn.sampling import View

# Each of a few dense features counts for more than one word in a bag.
_DENSE_SHARE_OF_DROPOUT = 0.2


class _InputDropout(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.sparse, self.dense = Dropout(rate), Dropout(rate * _DENSE_SHARE_OF_DROPOUT)

    def forward(self, features: Features) -> Features:
        dropped: Features = (self.sparse if isinstance(features, SparseMatrix) else self.dense)(features)
        return dropped


class Textbook(nn.Module):
    """The two-layer GCN of Kipf and Welling: N relu(N X W0) W1, with dropout before each layer."""

    def __init__(self, inputs: int, hidden: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.first, self.last = GraphConvolution(inputs, hidden), GraphConvolution(hidden, outputs)
        self.dropout = Dropout(dropout)

    def embed(self, view: View) -> Tensor:
        """Return the hidden layer of the view's rows."""
        hidden: Tensor = self.first(self.dropout(view.features), view.operator)
        return hidden[view.rows].relu_()

    def forward(self, view: View) -> Tensor:
        """Return the outputs of the view's rows."""
        hidden = self.embed(view._replace(rows=slice(None)))
        outputs: Tensor = self.last(self.dropout(hidden), view.operator)
        return outputs[view.rows]


class Smoothed(nn.Module):
    """For neighbours that are alike: project, diffuse over many hops, then decide.

    Whole nodes are dropped before the diffusion (Feng et al., 2020), so that no answer rests on one.
    """

    def __init__(self, inputs: int, hidden: int, outputs: int, dropout: float, hops: int) -> None:
        super().__init__()
        self.first, self.last = Linear(inputs, hidden), Linear(hidden, outputs)
        self.diffusion = Diffusion(hops, restart=0.15)
        self.input_dropout, self.dropout = _InputDropout(dropout), Dropout(dropout)

    def embed(self, view: View) -> Tensor:
        """Return the hidden layer of the view's rows."""
        hidden = self.input_dropout(view.features) @ self.first.weight
        if self.training:
            hidden = hidden * dropout_mask(hidden[:, :1], self.dropout.rate)
        hidden = self.diffusion(hidden, view.operator)[view.rows] + self.first.bias
        return hidden.relu_()

    def forward(self, view: View) -> Tensor:
        """Return the outputs of the view's rows."""
        outputs: Tensor = self.last(self.dropout(self.embed(view)))
        return outputs


class Separate(nn.Module):
    """For neighbours that differ: a node, each of two rings round it and the context get their own weights.

    The hidden layer is relu(X W0 + P X W1 + P P X W2 + C W3), with P the mean over neighbours.
    """

    def __init__(self, inputs: int, hidden: int, outputs: int, dropout: float, context: int) -> None:
        super().__init__()
        self.rings = nn.ModuleList(Linear(inputs, hidden, bias=False) for _ in range(3))
        self.context, self.last = Linear(context, hidden), Linear(hidden, outputs)
        self.input_dropout, self.dropout = _InputDropout(dropout), Dropout(dropout)

    def embed(self, view: View) -> Tensor:
        """Return the hidden layer of the view's rows."""
        features, context = self.input_dropout(view.features), view.context
        assert context is not None
        if self.training:  # New nodes may come without labelled neighbours.
            context = context * dropout_mask(context[:, :1], 0.15).bool()
        own, near, far = self.rings
        total = _add_product(view.operator @ far(features), features, near.weight)
        total = (view.operator @ total)[view.rows]
        if isinstance(features, Tensor):
            total = _add_product(total, features[view.rows], own.weight)
        else:
            total = total + own(features)[view.rows]
        assert self.context.bias is not None
        return _add_product(total, context, self.context.weight).add_(self.context.bias).relu_()

    def forward(self, view: View) -> Tensor:
        """Return the outputs of the view's rows."""
        outputs: Tensor = self.last(self.dropout(self.embed(view)))
        return outputs


class Encoder(nn.Module):
    """One trained projection and a diffusion. Deeper encoders lose more than they learn without labels."""

    def __init__(self, inputs: int, outputs: int, hops: int) -> None:
        super().__init__()
        self.projection, self.diffusion = Linear(inputs, outputs), Diffusion(hops, restart=0.15)
        self.input_dropout = _InputDropout(0.5)
        nn.init.orthogonal_(self.projection.weight)

    def forward(self, view: View) -> Tensor:
        """Return the vectors of the view's rows."""
        vectors: Tensor = self.diffusion(self.projection(self.input_dropout(view.features)), view.operator)
        return vectors[view.rows]


def _add_product(total: Tensor, features: Features, weight: Any) -> Tensor:
    """Add features @ weight in place: on a million nodes, each temporary takes a quarter of a gigabyte."""
    return total.addmm_(features, weight) if isinstance(features, Tensor) else total.add_(features @ weight)
