"""TextGCN, arranged so that a new document needs no retraining.

Messages flow from words to words, then from words to documents. No message leaves a document, so a
trained network comes down to one row of class scores per word.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from hoplearn.apps.text.features import Views
from hoplearn.apps.text.svm import Member, Texts
from hoplearn.evaluation.linear import LinearModel
from hoplearn.evaluation.stack import Estimator, Fit
from hoplearn.evaluation.targets import Multiclass
from hoplearn.gcn import training
from hoplearn.gcn.devices import running
from hoplearn.gcn.layers import Dropout, Linear
from hoplearn.gcn.propagation import SparseMatrix
from hoplearn.gcn.randomness import normal
from hoplearn.graph.operators import normalize

_DROPOUT = 0.7
_LEARNING_RATE = 0.03
_BATCH = 8192
_MAX_BATCHES = 2


class WordNetwork(nn.Module):
    """Scores = X ReLU(H + N H + V W) W' + b.

    X is documents x words, N the word graph with rows that add up to 1, H a learned vector per word, and V
    the words' spectral coordinates.
    """

    def __init__(self, operator: SparseMatrix, vectors: Tensor, hidden: int, classes: int) -> None:
        super().__init__()
        self.operator, self.vectors = operator, vectors
        self.own = nn.Parameter(0.01 * normal(len(vectors), hidden))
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


@dataclass
class TextGCN(Estimator[Views, Multiclass]):
    """Trains a `WordNetwork`, and keeps each word's class scores."""

    prior = 0.15

    edges: sp.csr_array
    vectors: np.ndarray
    hidden: int
    epochs: int
    seed: int
    device: str | None
    n_jobs: int | None

    def fit(self, train: Texts, validation: Texts) -> Fit[Views]:
        documents = train.inputs["graph_words"][train.rows]
        schedule = training.Schedule(
            epochs=self.epochs,
            learning_rate=_LEARNING_RATE,
            anneal=True,
            batch_size=_BATCH if len(train) > _BATCH else None,
            max_batches=_MAX_BATCHES,
        )
        with running(self.device, self.n_jobs, self.seed) as device:
            operator = SparseMatrix(normalize(self.edges, "random-walk")).to(device)
            vectors = torch.tensor(self.vectors, device=device)
            network = WordNetwork(operator, vectors, self.hidden, len(train.targets.classes)).to(device)
            truth = torch.tensor(train.targets.values, device=device)
            everything = SparseMatrix(documents).to(device)

            def loss(rows: np.ndarray) -> Tensor:
                batch = everything if len(rows) == len(train) else SparseMatrix(documents[rows]).to(device)
                return nn.functional.cross_entropy(network(batch), truth[rows])

            training.train(network, loss, None, schedule, rows=len(train))
            linear = LinearModel(network.word_scores().numpy(force=True), network.bias.numpy(force=True))
        return Member("graph_words", linear).scored_on(validation)
