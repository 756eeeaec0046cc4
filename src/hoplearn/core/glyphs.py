"""Drawing characters with the fonts of the system, and finding those that no font has."""

import functools
import html
import io
import logging

import vl_convert
from PIL import Image

from hoplearn.core.files import PathLike
from hoplearn.core.progress import printable
from hoplearn.core.wording import examples

#: The width and height of a `glyph` in pixels. A Chinese character fills the width, and a letter half of it.
GLYPH_SIZE = 30, 28
# No font has this code point, so it is drawn as the box that stands for any missing character.
_UNASSIGNED = "\u0378"


@functools.lru_cache(4096)
def glyph(character: str) -> Image.Image:
    """Return the mask of a character, centred. The renderer searches all installed fonts for it."""
    width, height = GLYPH_SIZE
    picture = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}">'
        f'<text x="50%" y="75%" text-anchor="middle" font-family="sans-serif" font-size="20">'
        f"{html.escape(printable(character))}</text></svg>"
    )
    return Image.open(io.BytesIO(vl_convert.svg_to_png(picture))).getchannel("A")


def missing_glyphs(text: str) -> list[str]:
    """Return the characters of a text that no installed font can draw."""
    others = (one for one in dict.fromkeys(text) if not one.isascii() and one.isprintable())
    return [one for one in others if glyph(one) == glyph(_UNASSIGNED)]


def warn_of_boxes(text: str, path: PathLike) -> None:
    """Log a warning if the picture at ``path`` shows some of a text as boxes."""
    if missing := missing_glyphs(text):
        logging.getLogger("hoplearn").warning(
            "%s shows boxes in place of %s, because no installed font has these characters. Install a font "
            "that has them, and draw it again. For Chinese, Japanese and Korean on Debian or Ubuntu: "
            "apt install fonts-noto-cjk. A plot that ends in .svg or .html uses the fonts of your browser.",
            printable(path),
            examples(missing),
        )
