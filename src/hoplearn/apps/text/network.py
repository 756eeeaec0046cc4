"""TextGCN, arranged so that a new document needs no retraining.

Messages flow from words to words, then from words to documents. No message leaves a document, so a
trained network comes down to one row of class scores a word.
"""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from hoplearn.evaluation.linear import LinearModel
from hoplearn.evaluation.targets import Multiclass
from hoplearn.gcn.devices import running
from hoplearn.gcn.layers import Dropout, Linear
from hoplearn.gcn.propagation import SparseMatrix
from hoplearn.gcn.training import Schedule, train

_DROPOUT = 0.7
_LEARNING_RATE = 0.03
_BATCH = 8192
_MOST_BATCHES = 2


class WordNetwork(nn.Module):
    """Scores = X ReLU(H + N H + V W) W' + b.

    X is documents x words, N the word graph with rows that add up to 1, H a learned vector a word, and V
    the words' spectral coordinates.
    """

    def __init__(self, operator: SparseMatrix, vectors: Tensor, hidden: int, classes: int) -> None:
        super().__init__()
        self.operator, self.vectors = operator, vectors
        self.own = nn.Parameter(0.01 * torch.randn(len(vectors), hidden))
        self.spectral = Linear(vectors.shape[1], hidden, bias=False)
        self.dropout = Dropout(_DROPOUT)
        self.output = Linear(hidden, classes, bias=False)
        self.bias = nn.Parameter(torch.zeros(classes))

    def word_scores(self) -> Tensor:
        """Return words x classes."""
        return self.output((self.operator.diffuse(self.own, (1, 1)) + self.spectral(self.vectors)).relu())

    def forward(self, documents: SparseMatrix) -> Tensor:
        """Return documents x classes."""
        return self.dropout(documents) @ self.word_scores() + self.bias


def fit_network(
    documents: sp.csr_array,
    targets: Multiclass,
    operator: sp.csr_array,
    vectors: np.ndarray,
    *,
    hidden: int,
    epochs: int,
    seed: int,
    device: str | None,
    n_jobs: int | None,
) -> LinearModel:
    """Train the network, and return each word's class scores."""
    codes = targets.values
    with running(device, n_jobs, seed) as where:
        graph = SparseMatrix(operator).to(where), torch.tensor(vectors, device=where)
        network = WordNetwork(*graph, hidden, len(targets.classes)).to(where)
        truth, everything = torch.tensor(codes, device=where), SparseMatrix(documents).to(where)

        def loss(rows: np.ndarray) -> Tensor:
            if len(rows) == len(codes):
                return nn.functional.cross_entropy(network(everything), truth)
            return nn.functional.cross_entropy(network(SparseMatrix(documents[rows]).to(where)), truth[rows])

        schedule = Schedule(
            epochs=epochs,
            learning_rate=_LEARNING_RATE,
            anneal=True,
            batch_size=_BATCH if len(codes) > _BATCH else None,
            most_batches=_MOST_BATCHES,
        )
        train(network, loss, None, schedule, rows=len(codes))
        return LinearModel(network.word_scores().detach().cpu().numpy(), network.bias.detach().cpu().numpy())
