"""Writing a chart as PNG, SVG or an interactive page that needs no network."""

import json
from pathlib import Path
from typing import Any

import altair as alt
import vl_convert

from hoplearn.core.errors import check_choice
from hoplearn.core.files import PathLike, replacing

_STYLE = {
    "background": "white",
    "padding": 16,
    "view": {"stroke": None, "continuousWidth": 420, "continuousHeight": 300},
    "title": {"anchor": "start", "fontSize": 15, "subtitleColor": "#555", "offset": 10},
    "axis": {"gridColor": "#eee", "domainColor": "#bbb", "tickColor": "#bbb", "titleFontWeight": "normal"},
    "legend": {"titleFontWeight": "normal", "labelLimit": 240},
    "concat": {"spacing": 36},
}

_PAGE = """<!DOCTYPE html>
<html lang="en">
<head><meta charset="utf-8"><title>hoplearn</title><script>{library}</script></head>
<body>
<div id="chart"></div>
<script>vegaEmbed("#chart", {chart}, {{"actions": false}});</script>
</body>
</html>
"""


def save_chart(chart: Any, path: PathLike) -> None:
    """Write an Altair chart in the format that the file's ending names."""
    ending = Path(path).suffix.lower()
    check_choice("A plot's ending", ending, (".png", ".svg", ".html"))
    with alt.data_transformers.enable("default", max_rows=None):
        specification = chart.to_dict(validate=False)
    specification["config"] = specification.get("config", {}) | _STYLE
    if ending == ".png":
        content = vl_convert.vegalite_to_png(specification, scale=2, allowed_base_urls=[])
    elif ending == ".svg":
        content = vl_convert.vegalite_to_svg(specification, allowed_base_urls=[]).encode()
    else:
        # With "<" escaped, no value can close the script element.
        inert = json.dumps(specification).replace("<", "\\u003c")
        library = vl_convert.javascript_bundle()  # type: ignore[call-arg]
        content = _PAGE.format(library=library, chart=inert).encode()
    with replacing(path) as temporary:
        temporary.write_bytes(content)
