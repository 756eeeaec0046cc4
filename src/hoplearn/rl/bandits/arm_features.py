"""The arms' own features, such as a product's category and price."""

from collections.abc import Hashable, Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.wording import examples
from hoplearn.evaluation.features import FeatureEncoder
from hoplearn.graph.ids import as_ids, spelled
from hoplearn.rl.bandits.contexts import as_frame
from hoplearn.rl.bandits.regressions import Regressions

ArmFeatures: TypeAlias = pd.DataFrame | Mapping[Hashable, object]

_MAX_COMPONENTS = 200


def merge_arm_features(old: ArmFeatures | None, new: ArmFeatures | None = None) -> pd.DataFrame:
    """Return one table by arm, in which an arm's new features replace its old ones."""
    if old is None or new is None:
        return _as_table(new if old is None else old)
    known, given = _as_table(old), _as_table(new)
    if unknown := [name for name in given if name not in known]:
        raise InputError(f"The arms have the features {examples(known, 8)}, and not {examples(unknown)}.")
    return pd.concat([known[~spelled(known.index).isin(spelled(given.index))], given])


def check_described(features: ArmFeatures, shown: pd.Index) -> None:
    """Name the arms of a log that have no features. If none has any, the table is for other arms."""
    described = _as_table(features).index
    lacking = shown[~spelled(shown).isin(spelled(described))]
    if len(lacking) == len(shown):
        raise InputError(
            f"The log shows the arms {examples(shown)}, but the features are those of {examples(described)}. "
            "Name the arms alike in both."
        )
    if len(lacking):
        note(f"These arms have no features, and count as average ones: {examples(lacking)}.")


def encode_arms(regressions: Regressions, table: pd.DataFrame) -> None:
    """Add a table's arms, and give each its principal components. Their variances add up to 1."""
    encoded = FeatureEncoder.fit(table).transform(table)
    matrix = (encoded if isinstance(encoded, np.ndarray) else encoded.toarray()).astype(float)
    directions, sizes, _ = np.linalg.svd(matrix - matrix.mean(axis=0), full_matrices=False)
    components = (directions * sizes)[:, :_MAX_COMPONENTS] * len(table) ** 0.5 / (np.linalg.norm(sizes) or 1)
    places = regressions.locate(table.index)
    regressions.arm_features = np.zeros((len(regressions.arms), components.shape[1]))
    regressions.arm_features[places] = components
    regressions.prior.learned = True


def _as_table(features: ArmFeatures | None) -> pd.DataFrame:
    if features is None:
        return pd.DataFrame()
    if isinstance(features, Mapping):
        arms, table = as_ids(list(features)), as_frame(list(features.values()))
    elif isinstance(features, pd.DataFrame):
        arms, table = as_ids(features.index), as_frame(features)
    else:
        raise InputError("Give the arms' features as a DataFrame indexed by arm, or as a dict by arm.")
    if (repeated := spelled(arms).duplicated()).any():
        raise InputError(f"Each arm needs one row of features, and {examples(arms[repeated])} have more.")
    if table.empty:
        raise InputError("The table of the arms' features is empty.")
    return table.rename(columns=str).set_axis(arms)
