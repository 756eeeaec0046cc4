"""The one protocol: split, fit, score beside the baselines, and refit."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Generic

import numpy as np
from sklearn.base import clone

from hoplearn.core.errors import InputError
from hoplearn.core.notes import collect_notes, note
from hoplearn.core.parallel import parallel_map
from hoplearn.core.progress import announce
from hoplearn.core.report import PageSources, Predictions, Report
from hoplearn.evaluation.dataset import Dataset, Rows
from hoplearn.evaluation.keys import is_known
from hoplearn.evaluation.splits import Split, key_order
from hoplearn.evaluation.task import D, M, Task
from hoplearn.evaluation.tuning import on_one_thread


@dataclass(frozen=True)
class Result(Generic[M]):
    """The outcome of `run`.

    Attributes
    ----------
    model
        The model to keep.
    scored
        The model behind the report, before the refit. With folds, that of the first.
    """

    model: M
    report: Report
    scored: M


@dataclass(frozen=True)
class _Scored(Generic[M]):
    """A model, the test rows that it was scored on, and how many test rows it had been trained on."""

    model: M
    rows: Rows
    predictions: Predictions | None
    n_seen: int
    leaks: bool


def run(
    task: Task[M, D],
    model: M,
    data: D,
    *,
    refit: bool = True,
    search: Callable[[M, Callable[[M], M]], M] | None = None,
    keep: Callable[[M], None] = lambda scored: None,
) -> Result[M]:
    """Train a model, score it on held-out rows, and refit it on all but the rows marked ``test``.

    Parameters
    ----------
    search
        ``search(model, fit)`` returns the model with better settings. `fit` never sees the test rows.
    keep
        Is given the scored model before the refit, which may fail or be interrupted.
    """
    verbose, n_jobs = getattr(model, "verbose", False), getattr(model, "n_jobs", None)
    with collect_notes(verbose) as notes:
        splits = _splits(task, data)
        if search is not None:
            if len(splits) > 1:
                raise InputError(
                    "tune cannot use folds, as its search would see their test rows. Leave out --folds."
                )
            model = search(model, partial(_fit, task, data, splits[0]))
        if len(splits) == 1:
            folds = [_score(task, _fit(task, data, splits[0], model), data, splits[0].test)]
        else:
            work = partial(_score_fold, task, data, model)
            folds = parallel_map(work, splits, n_jobs=n_jobs, description="Folds", verbose=verbose)
        kept = scored = folds[0].model.set_params(**model.get_params(deep=False))
        for sentence in scored.notes_:  # A fold's notes were made in another process.
            note(sentence)
        report = _report(task, data, folds, "held-out ")
        report.split = report.split or _describe_split(task, data, splits)
        rows = np.delete(np.arange(len(data)), data.marked("test"))
        if refit and task.refits(scored) and len(rows) > len(splits[0].train):
            keep(_with_report(scored, report, notes, data))
            announce(f"Refitting on {len(rows):,} {task.unit}", verbose)
            kept = task.refit(scored, data.take(rows))
            report.split += f" After the scoring, the model was trained again, on {len(rows):,} {task.unit}."
    return Result(_with_report(kept, report, notes, data), report, scored)


def evaluate(task: Task[M, D], model: M, data: D | None = None) -> Report:
    """Score a fitted model on the rows marked ``test``, or else on all, less those it was trained on.

    Without data, or where it was trained on every row, the report from its training is repeated.
    """
    with collect_notes() as notes:
        if data is None:
            report = _from_training(model, "")
        elif not len(data):
            raise InputError(f"There are no {task.unit} to score.")
        else:
            rows = marked if len(marked := data.marked("test")) else np.arange(len(data))
            scored = _score(task, model, data, rows)
            if scored.predictions is None:
                reason = f"The model was trained on all {len(rows):,} of these {task.unit}. "
                report = _from_training(model, reason)
            else:
                report = _report(task, data, [scored], "held-out " if len(marked) else "")
                report.split = report.split or (
                    f"The model was trained earlier. Of the {len(data):,} {task.unit} given now, "
                    f"{len(scored.rows):,} were scored."
                )
    report.put_notes_first(notes)
    return report


def _with_report(model: M, report: Report, notes: list[str], data: Dataset) -> M:
    report.put_notes_first(notes)
    model.notes_, model.report_, model.columns_ = report.notes, report.summary(), dict(data.columns)
    return model


def _splits(task: Task[M, D], data: D) -> list[Split]:
    """Follow the user's marks, and let the task hold out test rows where none are marked."""
    train, validation, test = map(data.marked, ("train", "validation", "test"))
    if not len(train):
        raise InputError(f"There are no {task.unit} to train on. If there is a split, mark some as train.")
    if unmarked := len(data) - len(train) - len(validation) - len(test):
        note(f"{task.unit.capitalize()} in no part of the split, used only in the refit: {unmarked:,}.")
    if len(test):
        return [Split(train, test, validation)]
    splits = task.split(data if len(train) == len(data) else data.take(train))
    inner = [Split(train[s.train], train[s.test], np.append(validation, train[s.validation])) for s in splits]
    return inner or [Split(train, test, validation)]


def _describe_split(task: Task[M, D], data: D, splits: list[Split]) -> str:
    split, every_row = splits[0], f"the {len(data):,} {task.unit}"
    if not len(split.test):
        return f"None of {every_row} was held out."
    if len(data.marked("test")):
        rule = "Your own split marks the test data."
    elif task.splits_by_time(data):
        rule = "The latest data were held out."
    else:
        rule = f"The held-out data were drawn at random, with the seed {task.seed}."
    if len(splits) > 1:
        return f"A new model was trained and scored for each of {len(splits)} folds of {every_row}. {rule}"
    validation = f", {len(split.validation):,} for validation" if len(split.validation) else ""
    return (
        f"Of {every_row}, {len(split.train):,} were for training{validation}, and {len(split.test):,} were "
        f"held out for scoring. {rule}"
    )


def _fit(task: Task[M, D], data: D, split: Split, model: M) -> M:
    return task.fit(
        model, data.take(split.train), data.take(split.validation) if len(split.validation) else None
    )


def _score_fold(task: Task[M, D], data: D, model: M, split: Split) -> _Scored[M]:
    with on_one_thread(clone(model)) as copy:
        return _score(task, _fit(task, data, split, copy), data, split.test)


def _score(task: Task[M, D], model: M, data: D, rows: Rows) -> _Scored[M]:
    """Predict the rows that the model was not trained on or, failing any, all of them."""
    if not len(rows):
        return _Scored(model, rows, None, 0, False)
    keys = data.take(rows).keys()
    if not data.ordered:  # Then nothing that follows depends on the order in which the rows came.
        order = key_order(keys)
        rows, keys = rows[order], keys[order]
    seen = is_known(keys, task.trained_keys(model))
    if seen.all() and model.report_ is not None:  # The scores from training will take their place.
        return _Scored(model, rows, None, len(rows), True)
    leaks = bool(seen.all() or (seen.any() and task.scores_copies()))
    rows = rows if leaks else rows[~seen]
    return _Scored(model, rows, task.predict(model, data.take(rows)), int(seen.sum()), leaks)


def _report(task: Task[M, D], data: D, folds: list[_Scored[M]], held_out: str) -> Report:
    predictions = [fold.predictions for fold in folds if fold.predictions is not None]
    if not predictions:
        verdict = f"No winner can be named: too few {task.unit} to hold any out."
        return Report(task.subject, {}, verdict=verdict, page=PageSources(folds[0].model))
    test = data.take(np.concatenate([fold.rows for fold in folds]))
    n_seen, leaks = sum(fold.n_seen for fold in folds), any(fold.leaks for fold in folds)
    if leaks:
        note(
            f"The model was trained on {n_seen:,} of these {task.unit}, or on copies of them, so the scores "
            "are too optimistic."
        )
    elif n_seen:
        note(
            f"{task.unit.capitalize()} left out of the scores, as they are in the training data: {n_seen:,}."
        )
    title = f"{task.subject}, {len(test):,} {'' if leaks else held_out}{task.unit}"
    if len(folds) == 1:
        report = task.score(folds[0].model, test, predictions[0], title)
    else:
        pooled = Predictions.concatenate(predictions)
        report = task.score(folds[0].model, test, pooled, f"{title} in {len(folds)} folds")
    report.details |= {"scored_rows": len(test), "trained_on_rows": n_seen}
    # The cases come from one fold, as its model was trained on the rows of the others.
    first = next(fold for fold in folds if fold.predictions is not None)
    report.page.model = first.model
    report.page.cases = lambda: task.leading_cases(first.model, data.take(first.rows), predictions[0])
    report.page.settings |= {field.name: getattr(task, field.name) for field in fields(task)}
    if leaks:
        report.verdict = f"No winner can be named, as the model was trained on these {task.unit}."
    return report


def _from_training(model: M, reason: str) -> Report:
    if model.report_ is None:
        raise InputError("This model holds no scores from training. Give it data that it has not seen.")
    sentence = f"{reason}These scores are from its training, before the refit."
    return replace(model.report_.summary(), notes=[*model.report_.notes, sentence], page=PageSources(model))
