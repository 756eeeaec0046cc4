"""Results on standard output, as tables or JSON. Users' text is never read as markup."""

import json
import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hoplearn.cli.options import Options, names_file
from hoplearn.core.errors import InputError
from hoplearn.core.names import resolve
from hoplearn.core.notes import collect_notes
from hoplearn.core.progress import announce, printable
from hoplearn.core.wording import count, displayed, labelled, metric_name

if TYPE_CHECKING:
    import altair as alt
    import pandas as pd

    from hoplearn.core.report import Report

_ROWS_SHOWN = 20


def show_report(report: "Report", options: Options) -> None:
    """Print a model's scores, then those of its parts and of the baselines."""
    from hoplearn.core.report import OWN

    if options.json:
        print_json(report.to_dict())
        return
    rows = {OWN: report.metrics} | {f"  {part}": scores for part, scores in report.parts.items()}
    rows |= {f"{baseline} (baseline)": scores for baseline, scores in report.baselines.items()}
    metrics = list(dict.fromkeys(metric for scores in rows.values() for metric in scores))
    print(printable(report.title))
    print_table(
        ["", *map(metric_name, metrics)],
        ([label, *(scores.get(metric) for metric in metrics)] for label, scores in rows.items()),
    )
    with collect_notes() as made:  # On a terminal, these were shown as they were made.
        shown = made if options.verbose and sys.stdout.isatty() and sys.stderr.isatty() else []
    for sentence in [*report.notes, report.verdict]:
        if sentence not in shown:
            print(printable(sentence))


def show_facts(facts: Mapping[str, Any], options: Options) -> None:
    """Print named values, one a line."""
    if options.json:
        print_json(facts)
        return
    facts = labelled(facts)
    width = max(map(len, facts), default=0)
    for name, value in facts.items():
        print(f"{printable(name):<{width}}  {displayed(value)}")


def show_rows(rows: "pd.DataFrame", output: Path | None, options: Options, **facts: Any) -> None:
    """Write results to ``output``, or print them: the first rows on a terminal, all as CSV to a pipe.

    Only columns are written, not the index. ``facts`` join the JSON object.
    """
    from hoplearn.io.writing import write_table

    if to_file := names_file(output):
        write_table(rows, output, index=False, n_jobs=options.jobs)
        announce(f"Wrote {count(len(rows), 'row')} to {output}", options.verbose)
    if options.json:
        content = {"output": str(output)} if to_file else {"results": rows.to_dict("records")}
        print_json({**facts, "rows": len(rows), **content})
    elif not to_file and sys.stdout.isatty():
        print_table(list(rows.columns), rows.head(_ROWS_SHOWN).itertuples(index=False))
        if len(rows) > _ROWS_SHOWN:
            announce(f"{count(len(rows) - _ROWS_SHOWN, 'more row')}. Add -o FILE to write them all.")
    elif not to_file:
        write_table(rows, None, index=False)


def chart(name: str, *arguments: object) -> Callable[[], "alt.TopLevelMixin"]:
    """Return a call of ``module:function`` in `hoplearn.charts`. Altair loads only if the call is made."""
    return lambda: resolve(f"charts.{name}")(*arguments)


def draw(make_chart: Callable[[], "alt.TopLevelMixin"] | None, options: Options) -> None:
    """Build and save a chart if ``--plot`` asks for one."""
    if options.plot is None:
        return
    if make_chart is None:
        raise InputError("There is no chart for these results. Leave out --plot.")
    from hoplearn.charts.saving import save_chart

    sys.stdout.flush()  # The renderer is native code, which ends the process if it fails.
    save_chart(make_chart(), options.plot)
    announce(f"Drew {options.plot}", options.verbose)


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns, numbers to the right. Nothing is wrapped or cut short."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    rows = [list(row) for row in rows]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for column, name in enumerate(header):
        numeric = any(isinstance(row[column], Real) for row in rows)
        table.add_column(printable(name), justify="right" if numeric else "left")
    for row in rows:
        table.add_row(*map(displayed, row))
    console = Console(width=sys.maxsize, markup=False, emoji=False, highlight=False)
    with console.capture() as capture:
        console.print(table)
    print(*map(str.rstrip, capture.get().splitlines()), sep="\n")


def print_json(content: Mapping[str, Any]) -> None:
    """Print one object. A number that is not finite becomes null."""
    print(json.dumps(_plain(content), allow_nan=False, default=str))


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
