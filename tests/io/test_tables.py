import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from hoplearn import InputError, read_vectors
from hoplearn.io.cells import read_rows
from hoplearn.io.id_columns import read_ids
from hoplearn.io.sources import Source
from hoplearn.io.tables import read_table
from hoplearn.io.writing import write_table


def text(content, *expect, **options):
    data = content if isinstance(content, bytes) else content.encode()
    return read_table(Source("t.csv", ".csv", data), expect, **options)


def rows(table):
    return table.to_frame().to_numpy().tolist()


def column(cells, separator="\t", **options):
    return text(
        f"id{separator}x\n" + "".join(f"a{separator}{cell}\n" for cell in cells), "id", "x", **options
    )


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1.5", "-2e3", " +4 "], ",", [1.5, -2000, 4]),
        (["1,5", "2"], ";", [1.5, 2]),
        (["1,250", "2,375"], ";", [1.25, 2.375]),
        (["1.234,5", "1\xa0000", "7"], ";", [1234.5, 1000, 7]),
        (["1.250", "0,5"], ";", [1250, 0.5]),
        (["1.250", "0.375"], ";", [1.25, 0.375]),
        (['"1,234.5"', '"1,000"'], ",", [1234.5, 1000]),
        (["1,234,567", "2"], "\t", [1234567, 2]),
        (["$12.50", "１２", "\u22123"], ",", [12.5, 12, -3]),
        (["(1,234.5)", "2.5-", "\u22121"], "\t", [-1234.5, -2.5, -1]),
        (["yes", "FALSE", "True"], ",", [1, 0, 1]),
    ],
)
def test_numbers_as_people_write_them(cells, separator, expected):
    table = column(cells, separator)
    assert (table.kind(1), table.numbers(1).tolist()) == ("number", expected)


@pytest.mark.parametrize(
    ("cells", "separator", "message"),
    [
        (["2", '"1,250"'], ",", "line 3: '1,250'.*--decimal"),
        (["900", "1.250"], ";", "line 3: '1.250'.*--decimal"),
        (["1.250", "2.375"], ";", "line 2: '1.250'.*--decimal"),
        (["1,5", "2.5"], ";", "line 3: '2.5'.*decimal mark"),
        (["1", "12 kg"], ",", "line 3: '12 kg' in column 'x'"),
        (["1", "inf"], ",", "line 3: 'inf'"),
        (["1", "1e999"], ";", "line 3: '1e999'.*not finite"),
        (["1", ""], ",", "line 3: the empty cell"),
    ],
)
def test_doubtful_numbers_are_refused(cells, separator, message):
    with pytest.raises(InputError, match=message):
        column(cells, separator).numbers(1)


def test_decimal_option_settles_doubt_and_gaps_may_be_allowed():
    assert column(["900", "1.250"], ";", decimal=",").numbers(1).tolist() == [900, 1250]
    assert column(["900", "1.250"], ";", decimal=".").numbers(1).tolist() == [900, 1.25]
    assert np.isnan(column(["1", "", "NA"]).numbers(1, missing=True)).tolist() == [False, True, True]


def test_another_column_shows_what_the_point_means():
    assert text("price;sold\n2,5;1.250\n3,5;2.375\n").numbers(1).tolist() == [1250, 2375]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31", "2024-02-01"],
        ["31/01/2024", "01/02/2024"],
        ["1/31/24", "2/1/24"],
        ["1/31/2024 12:00 AM", "2/1/2024 12:00 AM"],
        ["31.01.2024", "1.2.2024"],
        ["2024/01/31", "2024/02/01"],
        ["31 Jan 2024", "February 1, 2024"],
        ["20240131", "20240201"],
        ["45322", "45323"],
        ["1706659200", "1706745600"],
        ["2024-01-31T02:00:00+02:00", "2024-02-01T00:00:00Z"],
    ],
)
def test_dates_as_people_write_them(cells):
    assert list(column(cells).dates(1)) == [pd.Timestamp("2024-01-31"), pd.Timestamp("2024-02-01")]


def test_doubtful_dates_are_refused():
    cells = ["01/01/2024", "01/02/2024"]
    with pytest.raises(InputError, match="line 3.*--day-first"):
        column(cells).dates(1)
    assert column(cells, day_first=True).dates(1)[1] == pd.Timestamp("2024-02-01")
    assert column(cells, day_first=False).dates(1)[1] == pd.Timestamp("2024-01-02")
    for wrong in (["31/01/2024", "01/31/2024"], ["2024-01-31", "may"], ["2024-01-31", ""]):
        with pytest.raises(InputError, match="line 3.*not a date"):
            column(wrong).dates(1)


def test_lines_are_counted_past_comments_gaps_and_quoted_breaks():
    content = '# note\nname,x\n"a\nb",1\n\nc,2\n'
    assert text(content).lines.tolist() == [3, 6]
    assert text(content.replace("c,2", '"c" ,2')).lines.tolist() == [3, 6]
    assert text(content.replace("\n", "\r")).lines.tolist() == [3, 6]


@given(
    st.lists(st.lists(st.text('a ,;\t"#\n', max_size=4), min_size=1, max_size=3), min_size=1, max_size=4),
    st.sampled_from(", \t"),
)
def test_quoted_rows_of_any_length_come_back(cells, separator):
    written, expected = io.StringIO(), [["id", *map(str.strip, row)] for row in cells]
    csv.writer(written, delimiter=separator, quoting=csv.QUOTE_ALL).writerows(["id", *row] for row in cells)
    found, _ = read_rows(Source("t", "", written.getvalue().encode()), separator=separator)
    assert found.to_pylist() == expected


def test_blocks_of_irregular_text_read_as_one(monkeypatch):
    content = "id x\n" + "".join(f'"a {n}" "b\n{n}" # remark\n# comment\n' for n in range(9))
    monkeypatch.setattr("hoplearn.io.cells._BLOCK", 20)
    table = text(content, header=True, separator="space")
    assert rows(table) == [[f"a {n}", f"b\n{n}"] for n in range(9)]
    assert table.lines.tolist() == list(range(2, 29, 3))


def test_free_text_stays_whole():
    story = 'He said "no", twice;\tthen\nleft. ' * 5000
    table = text('label,text\nsad,"' + story.replace('"', '""') + '"\n', "label", "text")
    assert rows(table) == [["sad", story.strip()]]
    quotes = text('label\ttext\ngood\t"Great" film\nbad\t"never closed\nbad\tdull, long\n', "label", "text")
    assert list(quotes.text(1)) == ['"Great" film', '"never closed', "dull, long"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('id,x\na,"1\nb,2\nc,3\n', "line 2: a quoted cell is never closed"),
        ("id,x\na,1\nDu Bois, W.,2\nc,3\n", "line 3: this row has 3 cells"),
        ("id,x\na,b,1\nc,d,2\n", "line 2: this row has 3 cells, but the header has 2"),
        ("Kunde,Lieferant\nAnn,Bob\nBob,Eve\n", "line 1.*--header or --no-header"),
        ("id,x\na,1\nb,2\nTotal,3\n", "line 4.*--totals"),
        ("id,x\n", "no rows of data"),
        ("\n \n", "no rows"),
    ],
)
def test_what_cannot_be_settled_is_named(content, message):
    with pytest.raises(InputError, match=message):
        text(content, "id", "x")


def test_options_settle_it():
    assert len(text("person,friend\nAnn,Bob\n", header=True)) == 1
    assert len(text("person,friend\nAnn,Bob\n", header=False)) == 2
    assert [len(text("id,x\na,1\nb,2\nTotal,3\n", totals=totals)) for totals in (True, False)] == [2, 3]
    assert len(text("firm,partner\nShell,BP\nTotal,BP\n", header=True)) == 2
    assert rows(text("junk,here\nid:x\na:1\n", skip_rows=1, separator=":")) == [["a", "1"]]
    assert rows(text("id,x\nЖук,1\n".encode("koi8-r"), encoding="koi8-r")) == [["Жук", "1"]]


@pytest.mark.parametrize(
    "options", [{"encoding": "no"}, {"separator": "ab"}, {"decimal": ";"}, {"skip_rows": -1}, {"sep": ","}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        text("id,x\na,1\n", **options)


def test_numeric_header_is_told_from_readings():
    assert text("7001,7002,7003\n61.5,60,59\n58,57.5,60\n", numeric_header=True).names[0] == "7001"
    assert text("0,1,2\n61,60,59\n58,57,60\n", numeric_header=True).has_header
    assert not text("62,65,63\n61,60.5,59\n58,57,60\n", numeric_header=True).has_header
    assert text("date,7001\n2024-01-01,3\n2024-01-02,4\n").names == ["date", "7001"]


def test_one_column_with_decimal_commas():
    assert text("demand\n12,5\n13,25\n7\n", "demand").numbers(0).tolist() == [12.5, 13.25, 7]


def test_ragged_rows():
    assert rows(text("1 a b\n2 a\n3 a b c\n", ragged=True))[1] == ["2", "a", "", ""]
    cells, lines = read_rows(Source("t", "", b"1,2,3\n\n# note\n4, 5\n6,7,8,9\n"))
    assert cells.to_pylist() == [["1", "2", "3"], ["4", "5"], ["6", "7", "8", "9"]]
    assert lines.tolist() == [1, 4, 5]


def test_dataframe_ids_keep_their_type():
    table = read_table(
        pd.DataFrame({"id": [7, 8], "when": pd.to_datetime(["2024-01-31"] * 2), "x": [1, None]})
    )
    assert table.ids(0).tolist() == [7, 8]
    assert [table.kind(at) for at in range(3)] == ["number", "date", "number"]
    assert table.take([1]).ids(0).tolist() == [8]
    with pytest.raises(InputError, match="line 2"):
        table.numbers(2)


def test_workbook_finds_its_sheet_and_keeps_whole_ids(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet("Notes").write_column(0, 0, ["About"] * 20)
        sheet = book.add_worksheet("Data")
        for row, cells in enumerate([["Report"], [], ["Id", "x"], [7, 1.5], ["007", 2]], 1):
            sheet.write_row(row, 1, cells)
    table = read_table(tmp_path / "t.xlsx", ["id"])
    assert (rows(table), table.lines.tolist()) == ([["7", "1.5"], ["007", "2"]], [5, 6])
    assert len(read_table(tmp_path / "t.xlsx", sheet="notes")) == 20
    with pytest.raises(InputError, match="no sheet 'x'.*Notes, Data"):
        read_table(tmp_path / "t.xlsx", sheet="x")


def test_a_cell_in_the_far_corner_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "x"])
        sheet.write(1, 16_000, 1)
        sheet.write(1_000_000, 0, "a")
    with pytest.raises(InputError, match="limit"):
        read_table(tmp_path / "t.xlsx")


def zipped(data):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("t.csv", data)
    return packed.getvalue()


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zipped])
def test_packed_files_and_standard_input(pack, tmp_path, monkeypatch):
    packed = pack(b"id,x\na,1\n")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(packed)))
    assert rows(read_table("-")) == [["a", "1"]]
    (tmp_path / "cut").write_bytes(packed[:-9])
    with pytest.raises(InputError, match="damaged or incomplete"):
        read_table(tmp_path / "cut")


def test_a_file_that_unpacks_without_end_is_refused(tmp_path):
    (tmp_path / "t.gz").write_bytes(gzip.compress(b"0" * 2**23) * 40)
    with pytest.raises(InputError, match="over the limit"):
        read_table(tmp_path / "t.gz")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("New York\nLos Angeles\n", ["New York", "Los Angeles"]),
        ("Du Bois, W.\nHurst, J.\n", ["Du Bois, W.", "Hurst, J."]),
        ("id\n007\n\nNA\n", ["007", "NA"]),
        ("score,Node\n1,007\n2,NA\n", ["007", "NA"]),
        ("1,007\n2,NA\n", ["007", "NA"]),
        ("007, NA, New York\n", ["007", "NA", "New York"]),
        ("# buyers\n#MeToo\n007\n", ["#MeToo", "007"]),
        ("007\n", ["007"]),
    ],
)
def test_lists_of_ids(content, expected):
    known = pd.Index(["New York", "Los Angeles", "Du Bois, W.", "Hurst, J.", "007", "NA", "#MeToo"])
    assert read_ids(Source("t", "", content.encode()), known).tolist() == expected


@pytest.mark.parametrize("ending", [".csv", ".tsv", ".csv.gz", ".parquet", ".xlsx"])
def test_written_tables_join_back(ending, tmp_path):
    ids = ["=1+1", "007", "NA", "#a", 'say "x", y', "1234567890123456789", "北京", "a\tb"]
    frame = pd.DataFrame({"x": np.float32(0.1) * np.arange(8, dtype=np.float32), "a,b": range(8)}, ids)
    write_table(frame, tmp_path / f"t{ending}")
    table = read_table(tmp_path / f"t{ending}")
    assert (table.names, table.ids(0).tolist()) == (["id", "x", "a,b"], ids)
    assert np.array_equal(table.matrix([1, 2], dtype=np.float32), frame.to_numpy(np.float32))


def test_a_workbook_holds_no_formula_or_link(tmp_path):
    write_table(pd.DataFrame({"=A1": ["=1+1", "{=2}", "http://example.org"]}), tmp_path / "t.xlsx")
    sheet = zipfile.ZipFile(tmp_path / "t.xlsx").read("xl/worksheets/sheet1.xml")
    assert read_table(tmp_path / "t.xlsx", header=True).text(0)[:2].tolist() == ["=1+1", "{=2}"]
    assert b"<f" not in sheet and b"hyperlink" not in sheet


def test_written_text_is_plain(capsys):
    days = pd.to_datetime(["2024-01-31", None])
    write_table(pd.DataFrame({"day": days, "x": [np.nan, 0.5], "tags": [("a", "b"), ()]}), "-")
    assert capsys.readouterr().out == "day,x,tags\n2024-01-31,,a|b\n,0.5,\n"


def test_standard_output_may_take_only_text(monkeypatch):
    monkeypatch.setattr("sys.stdout", printed := io.StringIO())
    write_table(pd.DataFrame({"id": ["é"]}), None)
    assert printed.getvalue() == "id\né\n"


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "t.xlsx").write_text("old")
    with pytest.raises(InputError, match="32,767"):
        write_table(pd.DataFrame({"a": ["x" * 40_000]}), tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="must end in"):
        write_table(pd.DataFrame({"a": [1]}), tmp_path / "t.doc")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("t.xlsx", "old")]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=6))
def test_any_number_survives_a_decimal_comma(numbers):
    assert column([repr(one).replace(".", ",") for one in numbers], ";").numbers(1).tolist() == numbers


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("Price,Close,Open\nTicker,ACME,ACME\nDate,,\n", ["Date", "Close", "Open"]),
        ("Price,Close,Close\nTicker,ACME,BOLT\nDate,,\n", ["Date", "ACME", "BOLT"]),
        ("day,Close,Open\n,EUR,EUR\n", ["day", "Close", "Open"]),
    ],
)
def test_a_header_of_several_rows(header, names):
    table = text(header + "2023-01-02,10.07,10.17\n2023-01-03,10.2,10.3\n", "close")
    assert (table.names, len(table)) == (names, 2)


def test_a_hidden_sheet_is_read_only_if_it_is_named(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        hidden, visible = book.add_worksheet("Old"), book.add_worksheet("New")
        hidden.write_column(0, 0, ["id", 1, 2])
        visible.write_column(0, 0, ["id", 3])
        visible.activate()
        hidden.hide()
    assert rows(read_table(tmp_path / "t.xlsx", ["id"])) == [["3"]]
    assert len(read_table(tmp_path / "t.xlsx", ["id"], sheet=1)) == 2


def test_word2vec_ids_may_hold_spaces(tmp_path):
    (tmp_path / "v.emb").write_text("2 3\nAnna Maria Berg 1.0 0.5 0.0\nCher 0.0 1.0 0.25 \n")
    vectors = read_vectors(tmp_path / "v.emb")
    assert vectors.T.to_dict("list") == {"Anna Maria Berg": [1, 0.5, 0], "Cher": [0, 1, 0.25]}
