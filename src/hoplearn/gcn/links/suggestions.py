"""Tables of suggestions, with the ids as they were given."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.wording import examples
from hoplearn.gcn.links.ranker import REASONS, Ranking
from hoplearn.graph.ids import as_ids, spelled

_MAX_UNMATCHED = 9


def allowed_mask(
    ids: pd.Index, find: Callable[[object], np.ndarray], allowed: object, excluded: object
) -> np.ndarray | None:
    """Mark the `ids` that are allowed and not excluded, or return None if neither list is given."""
    if allowed is None and excluded is None:
        return None
    mask = np.full(len(ids), allowed is None)
    for given, name in ((allowed, "allowed"), (excluded, "excluded")):
        if given is None:
            continue
        given = as_ids(given)
        positions = find(given)
        if (positions < 0).all() and len(given) > (0 if name == "allowed" else _MAX_UNMATCHED):
            raise InputError(
                f"None of the {name} ids ({examples(given)}) is known. The ids look like {examples(ids[:3])}."
            )
        if (positions < 0).any():
            note(f"{name.capitalize()} ids that the model does not know: {np.sum(positions < 0):,}.")
        mask[positions[positions >= 0]] = name == "allowed"
    return mask


def suggestion_table(
    sources: pd.Index, ids: pd.Index, targets: np.ndarray, scores: np.ndarray, **more: object
) -> pd.DataFrame:
    """Return ``source``, ``target``, ``rank`` and ``score``, from sources x k positions in `ids`, or -1."""
    found = targets >= 0
    if empty := np.count_nonzero(~found.any(axis=1)):
        note(f"Ids without suggestions, as every candidate is already linked or is not allowed: {empty:,}.")
    ends = {"source": sources.repeat(found.sum(axis=1)), "target": ids[targets[found]]}
    return pd.DataFrame(
        {**ends, "rank": found.cumsum(axis=1)[found], "score": scores[found], **more}, copy=False
    )


def explained_table(sources: pd.Index, ids: pd.Index, ranking: Ranking, is_known: np.ndarray) -> pd.DataFrame:
    """Add a ``reason``, and a ``fallback`` that is true for the sources of which nothing is known."""
    found = ranking.targets >= 0
    codes, pairs = pd.factorize((ranking.causes[found] + np.int64(1)) * len(REASONS) + ranking.reasons[found])
    causes, reasons = np.divmod(pairs, len(REASONS))
    forms, names = list(REASONS.values()), spelled(ids[causes - 1]).tolist()
    merged, texts = pd.factorize(
        np.array([forms[at].format(name) for at, name in zip(reasons, names, strict=True)], object)
    )
    reason = pd.Categorical.from_codes(merged[codes], texts, validate=False)
    fallback = ~is_known.repeat(found.sum(axis=1))
    return suggestion_table(sources, ids, *ranking[:2], reason=reason, fallback=fallback)
