"""Scoring lists of suggestions: recall and NDCG at k, over all candidates."""

import numpy as np
import scipy.sparse as sp

from hoplearn.core.errors import InputError
from hoplearn.core.report import Report
from hoplearn.evaluation.edges import are_edges

DEFAULT_K = 20


def top_k_names(k: int) -> tuple[str, str]:
    """Return the names that reports give the two columns of `top_k_scores`."""
    return f"recall_at_{k}", f"ndcg_at_{k}"


def require_scores_at(k: int, report: Report | None) -> None:
    """Refuse to repeat the scores from training in place of those of another `k`."""
    if report is not None and top_k_names(k)[0] not in report.metrics:
        raise InputError(
            f"The scores from training are not for the top {k}. Give rows that the model has not seen, or "
            f"train again with --top {k}."
        )


def top_k_scores(suggested: np.ndarray, wanted: sp.csr_array, k: int) -> np.ndarray:
    """Return each row's recall and NDCG, given its suggestions, the best first, and the wanted columns.

    -1 is no suggestion. Recall is the share of all the wanted columns, even if there are more than `k`.

    Examples
    --------
    >>> top_k_scores(np.array([[2, 0]]), sp.csr_array([[1, 1, 0]]), k=2).round(3).tolist()
    [[0.5, 0.387]]
    """
    rows, counts = np.arange(len(suggested)).repeat(suggested.shape[1]), np.diff(wanted.indptr)
    hits = are_edges(wanted, rows, suggested.clip(0).ravel()).reshape(suggested.shape) & (suggested >= 0)
    gains = 1 / np.log2(np.arange(min(k, wanted.shape[1])) + 2)
    ideal = gains.cumsum()[np.minimum(counts, k) - 1]
    return np.column_stack([hits.sum(axis=1) / counts, hits @ gains[: hits.shape[1]] / ideal])
