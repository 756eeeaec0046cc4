"""Writing a chart as PNG, SVG or an interactive page that needs no network."""

import io
import json
import re
from pathlib import Path
from typing import TypeVar, cast

import altair as alt
import psutil
import vl_convert
from PIL import Image

from hoplearn.charts.theme import STYLE
from hoplearn.core.errors import InputError, check_choice
from hoplearn.core.files import PathLike, replacing
from hoplearn.core.progress import printable

Part = TypeVar("Part")

# The renderer's JavaScript engine reserves 64 GB of addresses, and ends the process if it cannot.
_MIN_ADDRESS_SPACE = 80 * 2**30
# Vega looks text up in plain JavaScript objects, each of which already has these members.
_JAVASCRIPT_MEMBER = re.compile(
    "constructor|hasOwnProperty|isPrototypeOf|propertyIsEnumerable|to(Locale)?String|valueOf"
    "|__proto__|__(define|lookup)[GS]etter__"
)

_PAGE = """<!DOCTYPE html>
<html lang="en">
<head><meta charset="utf-8"><title>hoplearn</title><script>{library}</script></head>
<body>
<div id="chart"></div>
<script>vegaEmbed("#chart", {chart}, {{"actions": false}});</script>
</body>
</html>
"""


def save_chart(chart: alt.TopLevelMixin, path: PathLike) -> None:
    """Write an Altair chart in the format that the file's ending names."""
    ending = Path(path).suffix.lower()
    check_choice("A plot's ending", ending, (".png", ".svg", ".html"))
    specification = _specification(chart, path)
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


def chart_svg(chart: alt.TopLevelMixin, path: PathLike) -> str:
    """Return a chart as SVG, to become part of the file at ``path``."""
    return vl_convert.vegalite_to_svg(_specification(chart, path), allowed_base_urls=[])


def chart_image(chart: alt.TopLevelMixin, path: PathLike) -> Image.Image:
    """Return a chart as pixels, to become part of the file at ``path``."""
    content = vl_convert.vegalite_to_png(_specification(chart, path), allowed_base_urls=[])
    return Image.open(io.BytesIO(content)).convert("RGB")


def _specification(chart: alt.TopLevelMixin, path: PathLike) -> dict[str, object]:
    _check_address_space(path)
    with alt.data_transformers.enable("default", max_rows=None):
        specification = _drawable(chart.to_dict(validate=False))
    return specification | {"config": specification.get("config", {}) | STYLE}


def _drawable(part: Part) -> Part:
    """Respell text that would break a chart. Data and encodings change alike, so they still match."""
    match part:
        case str() if _JAVASCRIPT_MEMBER.fullmatch(part):
            return cast(Part, f"{part} ")
        case str() if not part.isprintable():
            return cast(Part, "\n".join(map(printable, part.split("\n"))))
        case list():
            return cast(Part, [_drawable(item) for item in part])
        case dict():
            return cast(Part, {_drawable(key): _drawable(item) for key, item in part.items()})
    return part


def _check_address_space(path: PathLike) -> None:
    process = psutil.Process()
    if hasattr(process, "rlimit") and 0 <= process.rlimit(psutil.RLIMIT_AS)[0] < _MIN_ADDRESS_SPACE:
        raise InputError(
            f"cannot be drawn under this limit on virtual memory (ulimit -v). The renderer uses little, but "
            f"needs a limit of {_MIN_ADDRESS_SPACE >> 30} GB or more. Draw it where there is no such limit.",
            file=path,
        )
