"""The networks that map a batch of nodes to one output row per node."""

from collections.abc import Iterable
from typing import cast

from torch import Tensor, nn

from hoplearn.gcn.activation import activate
from hoplearn.gcn.layers import Diffusion, Dropout, GraphConvolution, Linear, SAGEConvolution
from hoplearn.gcn.propagation import Features, SparseMatrix, dropout_mask
from hoplearn.gcn.randomness import generator
from hoplearn.gcn.sampling import NodeBatch

# Each of a few dense features counts for more than one word in a bag.
_DENSE_SHARE_OF_DROPOUT = 0.2


class _InputDropout(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.sparse, self.dense = Dropout(rate), Dropout(rate * _DENSE_SHARE_OF_DROPOUT)

    def forward(self, features: Features) -> Features:
        return (self.sparse if isinstance(features, SparseMatrix) else self.dense)(features)


class NodeNetwork(nn.Module):
    """Hidden layers, of which `embed` returns the top one, and a `last` layer over that."""

    dropout: Dropout
    last: Linear | GraphConvolution

    def embed(self, batch: NodeBatch) -> Tensor:
        """Return the hidden layer of the batch's rows."""
        raise NotImplementedError

    def forward(self, batch: NodeBatch) -> Tensor:
        """Return the outputs of the batch's rows."""
        return self.last(self.dropout(self.embed(batch)))


class GCN(NodeNetwork):
    """The two-layer GCN of Kipf and Welling (2017): N relu(N X W0) W1, with dropout before each layer."""

    def __init__(self, inputs: int, hidden: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.first, self.last = GraphConvolution(inputs, hidden), GraphConvolution(hidden, outputs)
        self.dropout = Dropout(dropout)

    def embed(self, batch: NodeBatch) -> Tensor:
        return self.first(self.dropout(batch.features), batch.operator)[batch.rows].relu_()

    def forward(self, batch: NodeBatch) -> Tensor:
        hidden = self.embed(batch._replace(rows=slice(None)))
        return self.last(self.dropout(hidden), batch.operator)[batch.rows]


class APPNP(NodeNetwork):
    """For homophily: project, propagate by personalised PageRank, then classify.

    This is APPNP (Gasteiger, Bojchevski and Günnemann, 2019), except that the hidden layer is propagated and
    not the logits. Whole nodes are dropped first, as in GRAND (Feng et al., 2020).
    """

    def __init__(self, inputs: int, hidden: int, outputs: int, dropout: float, hops: int) -> None:
        super().__init__()
        self.first, self.last = Linear(inputs, hidden), Linear(hidden, outputs)
        self.diffusion = Diffusion(hops, restart=0.15)
        self.input_dropout, self.dropout = _InputDropout(dropout), Dropout(dropout)

    def embed(self, batch: NodeBatch) -> Tensor:
        hidden = self.input_dropout(batch.features) @ self.first.weight
        if self.training:
            hidden = hidden * dropout_mask(hidden[:, :1], self.dropout.rate)
        hidden = self.diffusion(hidden, batch.operator)[batch.rows] + self.first.bias
        return hidden.relu_()


class H2GCN(NodeNetwork):
    """For heterophily: a node and its neighbours at one hop and at two each get their own weights.

    This follows H2GCN (Zhu et al., 2020), with one hidden layer: relu(X W0 + P X W1 + P P X W2 + C W3).
    P is the mean over neighbours, and the context C holds the known labels around each node.
    """

    def __init__(self, inputs: int, hidden: int, outputs: int, dropout: float, context: int) -> None:
        super().__init__()
        self.rings = nn.ModuleList(Linear(inputs, hidden, bias=False) for _ in range(3))
        self.context, self.last = Linear(context, hidden), Linear(hidden, outputs)
        self.input_dropout, self.dropout = _InputDropout(dropout), Dropout(dropout)

    def embed(self, batch: NodeBatch) -> Tensor:
        features, context = self.input_dropout(batch.features), batch.context
        assert context is not None
        if self.training:  # New nodes may come without labelled neighbours.
            context = context * dropout_mask(context[:, :1], 0.15).bool()
        own, near, far = cast(Iterable[Linear], self.rings)
        total = _add_product(batch.operator @ far(features), features, near.weight)
        total = (batch.operator @ total)[batch.rows]
        if isinstance(features, Tensor):
            total = _add_product(total, features[batch.rows], own.weight)
        else:
            total = total + own(features)[batch.rows]
        assert self.context.bias is not None
        return _add_product(total, context, self.context.weight).add_(self.context.bias).relu_()


class ResidualSAGE(NodeNetwork):
    """For many labels: GraphSAGE layers with residual connections, H + SAGE(dropout(relu(norm(H)))).

    The order is that of DeeperGCN (Li et al., 2020). The normalisation is over each node's own values, so
    no answer depends on nodes that the layers do not reach.

    Known labels are inputs, as in UniMP (Shi et al., 2021). Those of the nodes that a batch asks about are
    hidden, so the network learns to predict some labels from the others. The last column of the batch's
    `labels` is never hidden: it holds the degree.
    """

    def __init__(
        self, inputs: int, hidden: int, outputs: int, dropout: float, layers: int, input_dropout: float
    ) -> None:
        super().__init__()
        self.first, self.labels = Linear(inputs, hidden), Linear(outputs + 2, hidden, bias=False)
        self.layers = nn.ModuleList(SAGEConvolution(hidden, hidden) for _ in range(layers))
        self.last = Linear(hidden, outputs)
        self.input_dropout, self.dropout = Dropout(input_dropout), Dropout(dropout)
        for weight in self.layers.parameters():  # Each layer starts close to the identity.
            weight.data *= 0.3
        self.last.weight.data *= 0.1

    def embed(self, batch: NodeBatch) -> Tensor:
        assert batch.labels is not None
        labels = batch.labels.clone()
        labels[batch.rows, :-1] = 0
        hidden = _add_product(self.first(self.input_dropout(batch.features)), labels, self.labels.weight)
        for layer in self.layers:
            hidden = hidden + layer(activate(hidden, self.dropout.rate * self.training), batch.operator)
        is_number = self.last.weight.shape[1] == 1  # Normalising would lose its size.
        return hidden[batch.rows] if is_number else activate(hidden[batch.rows], 0)


class Encoder(nn.Module):
    """One trained projection and a diffusion. Deeper encoders lose more than they learn without labels."""

    def __init__(self, inputs: int, outputs: int, hops: int) -> None:
        super().__init__()
        self.projection, self.diffusion = Linear(inputs, outputs), Diffusion(hops, restart=0.15)
        self.input_dropout = _InputDropout(0.5)
        nn.init.orthogonal_(self.projection.weight, generator=generator())

    def forward(self, batch: NodeBatch) -> Tensor:
        """Return the vectors of the batch's rows."""
        return self.diffusion(self.projection(self.input_dropout(batch.features)), batch.operator)[batch.rows]


def _add_product(total: Tensor, features: Features, weight: Tensor) -> Tensor:
    """Add features @ weight in place: on a million nodes, each temporary takes a quarter of a gigabyte."""
    return total.addmm_(features, weight) if isinstance(features, Tensor) else total.add_(features @ weight)
