"""TRANSITIONAL: serves the tasks that have not moved to `hoplearn.cli.commands`."""

from typing import Any

from hoplearn.cli.printing import draw, show_report
from hoplearn.cli.settings import configure, open_model, parse_value, save_model, split_setting  # noqa: F401


def fit_model(model: Any, experiment: Any, options: Any) -> Any:
    return experiment.fit(model if options.search is None else options.search(model, experiment.fit))


def train_and_save(model: Any, experiment: Any, output: Any, options: Any, chart: Any) -> Any:
    model = fit_model(model, experiment, options)
    report = experiment.report(model)
    picture = chart(model, report) if options.plot else None
    if output is not None:
        model = experiment.finish(model)
    save_model(model, output, options)
    draw(lambda: picture, options)
    show_report(report, options)
    return model
