import logging
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from hoplearn.charts.classification import confusion_chart
from hoplearn.charts.colors import color_channels
from hoplearn.charts.curves import line_chart
from hoplearn.charts.naming import short_names
from hoplearn.charts.saving import chart_images, chart_svg, save_chart
from hoplearn.core.glyphs import glyph, missing_glyphs
from hoplearn.rl.playing import _text_images

# An ancient Chinese character, which only the largest fonts have.
RARE = "\U0002cea1"
needs_a_missing_glyph = pytest.mark.skipif(not missing_glyphs(RARE), reason="An installed font has it")


def texts(chart):
    return re.findall(r">([^<]+)</t(?:ext|span)>", chart_svg(chart, "a.svg"))


@settings(max_examples=50, derandomize=True)
@given(st.sets(st.text("ab 类", max_size=30), max_size=8))
def test_short_names_are_short_and_distinct(names):
    short = short_names(names, 6)
    assert len(set(short.values())) == len(names)
    assert all(cell_len(name) <= 10 for name in short.values())


def test_no_two_classes_look_the_same():
    _, (color, shape) = color_channels(pd.Series([f"class {number}" for number in range(40)]))
    looks = zip(color.to_dict()["scale"]["range"], shape.to_dict()["scale"]["range"], strict=True)
    assert len(set(looks)) == 31


def test_large_numbers_and_dates_get_short_labels():
    days = pd.date_range("2023-01-01", "2024-01-01", tz="Asia/Shanghai")
    labels = texts(line_chart(pd.DataFrame({"sales": np.linspace(0, 3e9, len(days))}, days), "", "x", "y"))
    assert {"2023-01", "2023-07", "1B", "3B"} <= set(labels)


def test_characters_that_a_font_has_are_not_missing():
    assert missing_glyphs("a <é&ü> \n") == []
    assert glyph("é") != glyph("e") and glyph("<").getbbox() is not None


@needs_a_missing_glyph
def test_boxes_in_pixels_get_one_warning_with_advice(tmp_path, caplog):
    chart = confusion_chart([RARE], [RARE])
    save_chart(chart, tmp_path / "a.svg")
    assert not caplog.records
    save_chart(chart, tmp_path / "a.png")
    chart_images([chart, chart], "a.gif")
    assert [record.levelno for record in caplog.records] == [logging.WARNING] * 2
    assert all(RARE in message and "fonts-noto-cjk" in message for message in caplog.messages)


@needs_a_missing_glyph
def test_an_svg_leaves_room_for_characters_that_only_the_browser_has():
    def width(name):
        chart = confusion_chart([name], [name])
        assert name in texts(chart)
        return int(re.findall(r'width="(\d+)"', chart_svg(chart, "a.svg"))[0])

    assert width(RARE * 9) - width(RARE) >= 8 * 11


@needs_a_missing_glyph
def test_a_gif_of_text_gives_wide_characters_two_cells_and_warns_of_boxes(caplog):
    narrow, wide = (next(iter(_text_images([text], "a.gif"))) for text in ("ab", RARE))
    assert narrow.size == wide.size and narrow.getextrema()[0] == (0, 255)
    assert len(caplog.messages) == 1
