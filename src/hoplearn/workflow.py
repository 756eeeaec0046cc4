"""``load``, ``train``, ``evaluate`` and ``tune``, for any model."""

import dataclasses
from functools import partial
from numbers import Integral
from typing import Any

from sklearn.base import clone

from hoplearn.core.files import PathLike
from hoplearn.core.model import Grid, Model
from hoplearn.core.names import resolve
from hoplearn.core.notes import collect_notes
from hoplearn.core.report import Report
from hoplearn.describing import kind_of
from hoplearn.evaluation import protocol
from hoplearn.evaluation.task import M, Task
from hoplearn.evaluation.tuning import Search, search_settings
from hoplearn.loading import load_as
from hoplearn.tasks import KINDS, TASKS


def load(path: PathLike, **settings: object) -> Any:
    """Open any saved model, agent or bandit.

    Parameters
    ----------
    path
        A file written by ``model.save`` or by a command.
    **settings
        Parameters that files do not hold: ``n_jobs``, ``device``, ``verbose``, and a user's own ``network``.
    """
    return load_as(resolve(kind_of(path).model), path, **settings)


def train(model: M, *data: Any, **options: Any) -> tuple[M, Report]:
    """Do what ``hoplearn train`` does: score on held-out rows beside the baselines, then refit.

    Parameters
    ----------
    model
        A copy of it is trained.
    *data, **options
        What ``model.fit`` takes. Also ``split``, which marks rows as "train", "validation" or "test";
        ``seed``, which decides the split and is by default the model's ``random_state``; and the task's
        own settings, such as ``folds`` or ``test_share``.

    Returns
    -------
    model
        Fitted on all but the rows marked "test". It holds the report as ``report_``.
    report

    Examples
    --------
    >>> import hoplearn as hl
    >>> texts = [f"{opinion} {thing}" for opinion in ("fine", "dull") for thing in "abcdefghij"]
    >>> model, report = hl.train(hl.TextClassifier(random_state=0), texts, ["+"] * 10 + ["-"] * 10)
    >>> report.title, report.metrics["accuracy"]
    ('Text classes, 4 held-out texts', 1.0)
    """
    result = _run(model, data, options, refit=True)
    return result.model, result.report


def evaluate(model: Any, *data: Any, **options: Any) -> Report:
    """Score a model beside its baselines, on the rows that it was not trained on.

    Parameters
    ----------
    model
        Any model of hoplearn's, or an agent of your own with ``predict(observation, action_mask=None)``.
        One that is not fitted is scored as in `train`, without the refit.
    *data, **options
        As for `train`. Without data, a model repeats the scores from its training. An agent takes
        ``env=None, episodes=None, seed=0, max_steps=None`` and the environment's options, and plays
        fresh episodes.

    Examples
    --------
    >>> import hoplearn as hl
    >>> hl.evaluate(hl.QLearning(random_state=0).fit("corridor")).metrics["mean_steps"]
    5.0
    """
    if isinstance(model, Model):
        if data and not model.__sklearn_is_fitted__():
            return _run(model, data, options, refit=False).report
        model._check_fitted()
    with collect_notes():
        task, more_data = _task(model, data, options)
        given = data or more_data or task.makes_own_data
        return protocol.evaluate(task, model, task.dataset(model, *data, **more_data) if given else None)


def tune(
    model: M,
    grid: Grid | None,
    *data: Any,
    trials: int = 20,
    n_jobs: int | None = None,
    verbose: bool = False,
    **more_data: Any,
) -> Search[M]:
    """Try settings for a model or an agent, and fit it with those that have the best validation score.

    Every trial has the same seed, and so the same validation data. The model's own settings are the
    first trial. Inside `hoplearn.cluster`, the trials run on a Dask cluster with the same results.
    An embedding is scored by how well it tells held-out edges from other pairs.

    Parameters
    ----------
    grid
        The values to try for each parameter, or None for the model's ``default_grid``.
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
    n_jobs = n_jobs if n_jobs == 1 or model.trains_in_workers(*data, **more_data) else 1
    search = search_settings(model, grid, partial(_validate, data, more_data), trials, n_jobs, verbose)
    search.model.fit(*data, **more_data)
    return search


def _run(model: M, data: tuple[object, ...], options: dict[str, Any], refit: bool) -> protocol.Result[M]:
    model = clone(model)
    seed = {"seed": model.random_state} if isinstance(model.random_state, Integral) else {}
    with collect_notes(getattr(model, "verbose", False)):
        task, more_data = _task(model, data, seed | options)
        return protocol.run(task, model, task.dataset(model, *data, **more_data), refit=refit)


def _task(model: object, data: tuple[object, ...], options: dict[str, Any]) -> tuple[Task, dict[str, Any]]:
    """Return a model's task with the options that are its settings, and the other options."""
    name = KINDS[model.kind].task if isinstance(model, Model) else "agent"
    task_class = resolve(TASKS[name].task).suited_to(model, *data, **options)
    names = {field.name for field in dataclasses.fields(task_class)}
    task = task_class(**{name: value for name, value in options.items() if name in names})
    return task, {name: value for name, value in options.items() if name not in names}


def _validate(data: tuple[object, ...], more_data: dict[str, object], model: Model) -> float:
    return model.validate(*data, **more_data)
