"""Writing a chart as PNG, SVG or an interactive page that needs no network."""

import io
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar, cast

import altair as alt
import psutil
import vl_convert
from PIL import Image
from rich.cells import cell_len

from hoplearn.charts.theme import STYLE
from hoplearn.core.errors import InputError, check_choice
from hoplearn.core.files import PathLike, replacing
from hoplearn.core.glyphs import missing_glyphs, warn_of_boxes
from hoplearn.core.progress import printable

Part = TypeVar("Part")

# The renderer's JavaScript engine reserves 64 GB of addresses, and ends the process if it cannot.
_MIN_ADDRESS_SPACE = 80 * 2**30
# Vega looks text up in plain JavaScript objects, each of which already has these members.
_JAVASCRIPT_MEMBER = re.compile(
    "constructor|hasOwnProperty|isPrototypeOf|propertyIsEnumerable|to(Locale)?String|valueOf"
    "|__proto__|__(define|lookup)[GS]etter__"
)
_FILLER = "X"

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
    if ending == ".png":
        picture = chart_svg(chart, path)
        warn_of_boxes(_visible_text(picture), path)
        content = vl_convert.svg_to_png(picture, scale=2)
    elif ending == ".svg":
        content = chart_svg(chart, path).encode()
    else:
        # With "<" escaped, no value can close the script element.
        inert = json.dumps(_specification(chart, path)).replace("<", "\\u003c")
        library = vl_convert.javascript_bundle()  # type: ignore[call-arg]
        content = _PAGE.format(library=library, chart=inert).encode()
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def chart_svg(chart: alt.TopLevelMixin, path: PathLike) -> str:
    """Return a chart as SVG, to become part of the file at ``path``.

    The layout measures text in the installed fonts, where the box for a missing Chinese character is half as
    wide as a browser will draw it. So each is followed by a letter while the chart is laid out.
    """
    specification = json.dumps(_specification(chart, path), ensure_ascii=False)
    wide = "".join(one for one in missing_glyphs(specification) if cell_len(one) > 1)
    padded = specification.translate({ord(one): one + _FILLER for one in wide})
    picture = vl_convert.vegalite_to_svg(padded, allowed_base_urls=[])
    return re.sub(f"(?<=[{wide}]){_FILLER}", "", picture) if wide else picture


def chart_images(charts: Iterable[alt.TopLevelMixin], path: PathLike) -> list[Image.Image]:
    """Return charts as pixels, to become the frames of the file at ``path``."""
    pictures = [chart_svg(chart, path) for chart in charts]
    warn_of_boxes("".join(map(_visible_text, pictures)), path)
    return [Image.open(io.BytesIO(vl_convert.svg_to_png(one))).convert("RGB") for one in pictures]


def _visible_text(picture: str) -> str:
    return re.sub("<[^>]*>", "", picture)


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
