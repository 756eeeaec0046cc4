"""Searching a model's settings on validation data, on this machine or on a cluster."""

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Generic

import pandas as pd
from sklearn.base import clone

from hoplearn.core.errors import InputError, check_choice, check_count
from hoplearn.core.model import Grid
from hoplearn.core.native import one_blas_thread, openmp_threads
from hoplearn.core.parallel import as_finished
from hoplearn.core.seeds import resolve_seed
from hoplearn.evaluation.task import M


@dataclass
class Search(Generic[M]):
    """The outcome of a search.

    Attributes
    ----------
    model
        A copy of the model, with the best settings.
    settings
        What was changed to get it: nothing, if the model's own settings won.
    trials
        One row per trial, best first: the settings, ``validation_score`` and, if it failed, its ``error``.
    """

    model: M
    settings: dict[str, object]
    trials: pd.DataFrame


def search_settings(
    model: M,
    grid: Grid | None,
    validate: Callable[[M], float],
    trials: int,
    n_jobs: int | None,
    verbose: bool,
    keep: Callable[[M], None] | None = None,
) -> Search[M]:
    """Try the model's own settings and others from a grid, all under one seed. The model's own win ties.

    `keep` is given the fitted model of each trial that is the best so far.
    """
    from sklearn.model_selection import ParameterGrid, ParameterSampler  # Slow, and only a search needs it.

    check_count("trials", trials, at_least=2)
    model = clone(model).set_params(random_state=resolve_seed(model.random_state))
    own = model.get_params(deep=False)
    grid = grid or model.default_grid
    for name, values in grid.items():
        check_choice(f"A setting of {type(model).__name__}", name, own)
        if isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
            raise InputError(f"Give a list of values to try for {name}, not {values!r}.")
    count = min(trials, len(ParameterGrid(dict(grid))))
    first = {name: own[name] for name in grid}
    drawn = ParameterSampler(dict(grid), count, random_state=model.random_state)
    candidates = [first, *(settings for settings in drawn if settings != first)][:trials]
    trial = partial(_trial, model, validate, keep is not None)
    outcomes, leader = {}, (-math.inf, 0)
    finished = as_finished(trial, candidates, n_jobs=n_jobs, description="Trying settings", verbose=verbose)
    for position, (score, error, fitted) in finished:
        outcomes[position] = {"validation_score": score} | ({"error": error} if error else {})
        if keep is not None and fitted is not None and (score, -position) > leader:
            leader = score, -position
            keep(fitted)
    table = pd.DataFrame(candidates, dtype=object).join(pd.DataFrame(list(outcomes.values()), list(outcomes)))
    table = table.sort_values("validation_score", ascending=False, kind="stable")
    if table["validation_score"].isna().all():
        errors = table.get("error", pd.Series()).dropna()
        raise InputError(
            errors.iloc[0] if len(errors) else "There is too little data to hold any out for validation."
        )
    best = {name: value for name, value in candidates[table.index[0]].items() if value != own[name]}
    return Search(model.set_params(**best), best, table.reset_index(drop=True))


@contextlib.contextmanager
def on_one_thread(model: M) -> Iterator[M]:
    """Make a model work quietly on one thread, so that its result does not depend on where it runs."""
    quiet = {name: value for name, value in (("n_jobs", 1), ("verbose", False)) if hasattr(model, name)}
    with one_blas_thread, openmp_threads(1):
        yield model.set_params(**quiet)


def _trial(
    model: M, validate: Callable[[M], float], return_model: bool, settings: dict[str, object]
) -> tuple[float, str | None, M | None]:
    """Return the score or the error, and the fitted model."""
    try:
        with on_one_thread(clone(model).set_params(**settings)) as copy:
            return validate(copy), None, copy if return_model else None
    except InputError as error:  # A setting that diverges, say. The other trials still count.
        return math.nan, str(error), None
