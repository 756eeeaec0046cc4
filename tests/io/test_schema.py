from dataclasses import replace

import pandas as pd
import pytest

from hoplearn import InputError
from hoplearn.core.notes import collect_notes
from hoplearn.io import roles
from hoplearn.io.joining import join_labels
from hoplearn.io.schema import Role, first, read_columns
from hoplearn.io.sources import Source

RATING = Role("rating", ("stars",), "number", choose=first)
RATINGS = [roles.USER, roles.ITEM, RATING, roles.TIME]
PRICES = [roles.TIME, Role("price", ("close",), "number")]


def file(content):
    return Source("t.csv", ".csv", content.encode())


def positions(content, schema, given=None, **options):
    return {
        role: at[0] for role, at in read_columns(file(content), schema, given, **options).positions.items()
    }


@pytest.mark.parametrize(
    "header", ["item_id:token,user_id:token,rating:float", "商品编号,用户ID,评分", "movieId,User,Stars (1-5)"]
)
def test_names_with_types_units_or_in_chinese(header):
    assert positions(f"{header}\nx,ann,4\ny,bob,5\n", RATINGS) == {"item": 0, "user": 1, "rating": 2}


def test_a_compound_name_counts_if_it_is_the_only_one():
    schema = [roles.LATITUDE, roles.LONGITUDE]
    assert positions("Meter;Coor_Long;Coor_Lat\nM0;-9,1;38,7\n", schema) == {"latitude": 2, "longitude": 1}
    assert positions("from_lat,to_lat\n1.5,2.5\n", schema) == {}


def test_option_then_name_then_values():
    content = ",Stars (1-5),who,Item_ID\n0,4,ann,x\n1,5,bob,y\n"
    with collect_notes() as notes:
        assert positions(content, RATINGS) == {"user": 2, "item": 3, "rating": 1}
    assert notes == [
        "t.csv: took the column 'who' as the user. To choose another, pass --user.",
        "t.csv: columns not used: '1'.",
    ]
    assert positions(content, RATINGS, {"user": "4", "item": "WHO"}) == {"user": 3, "item": 2, "rating": 1}
    with pytest.raises(InputError, match="no column 'whom'.*'who'"):
        positions(content, RATINGS, {"user": "whom"})
    with pytest.raises(InputError, match="holds the user. Name it with --user"):
        positions(content, [replace(roles.USER, choose=None)])


def test_another_roles_name_is_not_taken_by_its_values():
    with pytest.raises(InputError, match="--item"):
        positions("user_id,customer,timestamp,rating\n1,Ann,5,4\n2,Bob,6,3\n", RATINGS[:3])


def test_a_headerless_table_passes_over_its_times():
    assert positions("2024-01-31,ann,x,4\n", RATINGS) == {"time": 0, "user": 1, "item": 2, "rating": 3}
    assert positions("196,242,881250949,3\n", RATINGS) == {"time": 2, "user": 0, "item": 1, "rating": 3}


def test_the_rest_holds_no_row_numbers():
    with collect_notes() as notes:
        found = read_columns(file("index,user,age\n0,a,5\n1,b,6\n"), [roles.USER], uses_rest=True)
    assert (found.rest, notes) == ([2], ["t.csv: columns not used: 'index'."])


@pytest.mark.parametrize(
    "cells",
    [
        ["20081014", "20081013"],
        ["2008101400", "2008101300"],
        ["1223942400", "1223856000"],
        ["1223942400000", "1223856000000"],
        ["2008年10月14日", "2008年10月13日 00:00"],
        ["Tue, 14 Oct 2008", "Monday, October 13, 2008"],
        ["Tue Oct 14 00:00:00 +0000 2008", "Mon, 13 Oct 2008 00:00:00 GMT"],
        ["2008-10-13T16:00:00-08:00", "2008-10-13 00:00:00,000"],
    ],
)
def test_times_are_known_by_their_values(cells):
    found = read_columns(file(f"x\tclose\n{cells[0]}\t1\n{cells[1]}\t2\n"), PRICES)
    assert list(found.table.times(found["time"])) == [pd.Timestamp("2008-10-14"), pd.Timestamp("2008-10-13")]


def test_when_a_bare_number_is_a_time():
    def times(name, *cells):
        found = read_columns(file(f"{name},close\n" + "".join(f"{cell},1\n" for cell in cells)), PRICES)
        return list(found.table.times(found["time"])) if "time" in found else None

    assert times("volume", 1223942400, 923856000, 1323942400) is None
    assert times("x", 39735, 39736) is None
    assert times("time", 39735, 39736) == [39735, 39736]
    assert times("trade_date", 39735) == times("日期", 20081014) == [pd.Timestamp("2008-10-14")]


def test_a_zone_may_be_dropped_and_a_wrong_number_is_named():
    table = read_columns(file("date,close\n2008-10-13T16:00-08:00,1\n"), PRICES).table
    assert table.dates(0, local=True)[0] == pd.Timestamp("2008-10-13 16:00")
    with pytest.raises(InputError, match="line 3: '20081399'"):
        read_columns(file("date,close\n20081014,1\n20081399,1\n"), PRICES).table.dates(0)


def test_labels_join_by_any_spelling_of_a_path():
    table = "class,path,fold\nx,C:\\all\\a\\1.TXT,train\ny,two,test\nx,other,train\n"
    with collect_notes() as notes:
        joined = join_labels(file(table), [["a/1.txt"], ["b/1.txt"], ["b/two.txt"]], "document")
    assert (joined.classes.tolist(), joined.split.tolist()) == (["x", None, "y"], ["train", "none", "test"])
    assert notes[-2:] == [
        "t.csv: there is no label for 1 document.",
        "t.csv: left out 1 label without a document.",
    ]


def test_labels_without_ids_go_in_order_only_where_that_is_allowed():
    assert join_labels(file("label\nx\ny\n"), [["a"], ["b"]], "row", ordered=True).classes.tolist() == [
        "x",
        "y",
    ]
    with pytest.raises(InputError, match="id of a report, such as 'a'"):
        join_labels(file("label\nx\ny\n"), [["a"], ["b"]], "report")
    with pytest.raises(InputError, match="several labels are given for 'a'"):
        join_labels(file("id,label\na,x\na,y\n"), [["a"]], "report")
