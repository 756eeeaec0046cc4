"""``--features`` and ``--attribute``, for every command that takes the features of nodes."""

from collections.abc import Sequence
from typing import Any

import hoplearn as hl
from hoplearn.cli.reading import GraphReading
from hoplearn.core.errors import InputError, check_choice


def read_node_features(
    network: Any,
    features: str | None,
    attributes: list[str] | None,
    reading: GraphReading,
    answers: Sequence[str] = (),
    fitted: Any = None,
) -> Any:
    """Return what ``--features`` or ``--attribute`` names, without the columns that hold `answers`.

    `fitted` is a saved model's inputs, whose categories stay categories however few rows are given.
    """
    if features is not None and attributes:
        raise InputError("Give either --features or --attribute.")
    if features is not None:
        ids = fitted.nodes if network is None else network.nodes
        categorical = fitted.encoder.categories if fitted and fitted.encoder else ()
        return hl.read_features(
            features, ids, exclude=answers, categorical=categorical, **reading.side_options()
        )
    if not attributes:
        return None
    if network is None or network.node_data.columns.empty:
        raise InputError("--attribute needs a graph file whose nodes have attributes. Use --features.")
    for name in attributes:
        check_choice("--attribute", name, network.node_data.columns.drop(list(answers), errors="ignore"))
    return network.node_data[attributes]
