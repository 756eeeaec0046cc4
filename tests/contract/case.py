"""What a task tells the contract tests about itself."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace


@dataclass(kw_only=True)
class Case:
    """Small made-up data for a task, and the two ways to train on it. Files are in the working folder."""

    task: str
    #: The user's files, by name. The first holds the rows that are split, the earliest first.
    tables: dict
    #: Returns the model, with random_state=0 and the settings of `train`.
    model: Callable
    #: Reads the files with the public readers; returns the arguments and keywords for hl.train.
    read: Callable
    #: The words after `hoplearn train TASK`, and after `hoplearn evaluate MODEL`.
    train: list
    evaluate: list
    #: Returns a fitted model's answers to some fixed questions, as an array.
    answers: Callable
    #: Takes a Dataset and some of its rows; returns it with other labels in those rows.
    scramble: Callable
    #: Each takes the first table, and returns rows that only look new.
    near_copies: list = field(default_factory=list)
    #: Takes the first table; returns it with rows that cannot be used, and some words of the note on them.
    spoil: Callable | None = None
    #: The files in which every further column is a feature.
    feature_files: tuple = ()

    @property
    def rows(self):
        return next(iter(self.tables.values()))

    def write(self, rows=None, change=lambda table: table):
        """Write the files, with other `rows` in the first, and with `change` applied to each."""
        tables = self.tables if rows is None else self.tables | {next(iter(self.tables)): rows}
        for name, table in tables.items():
            change(table).to_csv(name, index=False)


def shift_classes(data, rows):
    """Give each of these rows the next class."""
    values = data.targets.values.copy()
    values[rows] = (values[rows] + 1) % len(data.targets.classes)
    return replace(data, targets=replace(data.targets, values=values))
