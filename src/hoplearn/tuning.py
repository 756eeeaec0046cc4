"""Searching a model's settings on validation data, on this machine or on a cluster."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid, ParameterSampler
from threadpoolctl import threadpool_limits

from hoplearn.core.errors import InputError, check_choice, check_count
from hoplearn.core.seeds import resolve_seed
from hoplearn.core.spread import spread
from hoplearn.embed.base import Embedding
from hoplearn.embed.scoring import EmbeddingExperiment

Grid = Mapping[str, Sequence[Any]]

#: What is searched when the caller names nothing.
DEFAULT_GRIDS: dict[str, Grid] = {
    "spectral": {"n_components": [8, 16, 32, 64, 128, 256]},
    "deepwalk": {"n_components": [16, 64, 128], "window": [2, 5, 10]},
    "node2vec": {"p": [0.25, 1, 4], "q": [0.25, 1, 4]},
    "gcn-embedding": {"n_components": [16, 32, 64, 128]},
    "nodes": {"dropout": [0.2, 0.5], "hidden": [32, 128], "hops": [2, 4, 10]},
    "links": {"hidden": [16, 32, 128], "learning_rate": [0.003, 0.01, 0.03]},
    "graphs": {"hidden": [32, 64], "layers": [2, 3, 5], "dropout": [0.0, 0.2, 0.5]},
    "text": {"window": [10, 20, 40], "n_components": [32, 64, 128]},
    "ratings": {"n_components": [32, 64, 128], "rank": [8, 16, 48], "epochs": [15, 30, 60]},
    "traffic": {"window": [12, 24], "hidden": [48, 96], "learning_rate": [0.002, 0.004, 0.008]},
    "malware": {"hidden": [32, 64, 128], "dropout": [0.0, 0.2, 0.4], "epochs": [4, 6, 12]},
    "linucb": {"regularization": [None, 1, 30, 1000]},
    "q-learning": {"algorithm": ["q", "double-q"], "learning_rate": [None, 0.1], "epsilon": [None, 0.1, 0.3]},
    "dqn": {"learning_rate": [3e-4, 1e-3, 3e-3], "hidden": [64, 128], "n_steps": [1, 3, 8]},
}


@dataclass
class Search:
    """The outcome of `tune`.

    Attributes
    ----------
    model
        Fitted with the best settings.
    settings
        What was changed to get it: nothing, if the model's own settings won.
    trials
        One row a trial, best first: the settings, ``validation_score`` and, where one failed, its ``error``.
    """

    model: Any
    settings: dict[str, Any]
    trials: pd.DataFrame


def tune(
    model: Any,
    grid: Grid | None,
    *data: Any,
    trials: int = 20,
    n_jobs: int | None = None,
    verbose: bool = False,
    **more_data: Any,
) -> Search:
    """Try settings for a model or an agent, and keep those with the best ``validation_score_``.

    Every trial has the same seed, and so the same validation data. The model's own settings are the
    first trial. Inside `hoplearn.cluster`, the trials run on a Dask cluster with the same results.
    An embedding is scored by how well it tells held-out edges from other pairs.

    Parameters
    ----------
    grid
        The values to try for each parameter, or None for the usual ones of this kind of model.
    *data, **more_data
        What ``model.fit`` takes. Keep the test data out.
    trials
        At most this many; a larger grid is sampled.
    n_jobs
        Trials at a time. Each has one thread.

    Examples
    --------
    >>> import hoplearn as hl
    >>> search = hl.tune(hl.SpectralEmbedding(), {"n_components": [2, 4]}, hl.read_graph("karate"), n_jobs=1)
    >>> len(search.trials)
    3
    """
    if isinstance(model, Embedding):
        experiment = EmbeddingExperiment(model.random_state, *data, **more_data)
        search = search_settings(model, grid, experiment.fit, trials, n_jobs, verbose)
        search.model = experiment.finish(search.model)
        return search
    return search_settings(model, grid, functools.partial(_fit, data, more_data), trials, n_jobs, verbose)


def search_settings(
    model: Any, grid: Grid | None, fit: Callable[[Any], Any], trials: int, n_jobs: int | None, verbose: bool
) -> Search:
    """Like `tune`, with ``fit(model)`` doing the fitting."""
    check_count("trials", trials, at_least=2)
    model = clone(model).set_params(random_state=resolve_seed(model.random_state))
    own = model.get_params(deep=False)
    grid = grid or DEFAULT_GRIDS[model.kind]
    for name, values in grid.items():
        check_choice(f"A setting of {type(model).__name__}", name, own)
        if isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
            raise InputError(f"Give a list of values to try for {name}, not {values!r}.")
    count = min(trials, len(ParameterGrid(dict(grid))))
    first = {name: own[name] for name in grid}
    drawn = ParameterSampler(dict(grid), count, random_state=model.random_state)
    candidates = [first, *(settings for settings in drawn if settings != first)][:trials]
    trial = functools.partial(_trial, model, fit)
    outcomes = spread(trial, candidates, n_jobs=n_jobs, description="Trying settings", verbose=verbose)
    table = pd.DataFrame(candidates, dtype=object).join(pd.DataFrame(outcomes))
    table = table.sort_values("validation_score", ascending=False, kind="stable")
    if table["validation_score"].isna().all():
        errors = table.get("error", pd.Series()).dropna()
        raise InputError(
            errors.iloc[0] if len(errors) else "There is too little data to hold any out for validation."
        )
    best = {name: value for name, value in candidates[table.index[0]].items() if value != own[name]}
    return Search(fit(model.set_params(**best)), best, table.reset_index(drop=True))


def _fit(data: tuple[Any, ...], more_data: dict[str, Any], model: Any) -> Any:
    return model.fit(*data, **more_data)


def _trial(model: Any, fit: Callable[[Any], Any], settings: dict[str, Any]) -> dict[str, Any]:
    modest = {name: value for name, value in (("n_jobs", 1), ("verbose", False)) if hasattr(model, name)}
    try:
        with threadpool_limits(1):
            return {
                "validation_score": float(fit(clone(model).set_params(**modest | settings)).validation_score_)
            }
    except InputError as error:  # A setting that diverges, say. The other trials still count.
        return {"validation_score": math.nan, "error": str(error)}
