import numpy as np
import pandas as pd
import pytest

import hoplearn as hl
from hoplearn.core.notes import collect_notes
from hoplearn.graph.ids import locate
from hoplearn.io.sources import Source

NODES = pd.Index(["ann", "007", "cy"])


def file(content, name="t.csv"):
    return Source(name, ".csv", content.encode())


@pytest.mark.parametrize(
    "content",
    [
        "node,label\nann,red\n007,NA\ncy,\n",
        "Class;Note;ID\r\nNA;x;007\r\nred;y;ann\r\n",
        "ann\tred\n007\tNA\n",
        "ann red\n007 NA\ncy\n",
        "Colours\n\n,person,label\n0,ann,red\n1,007,NA\n",
        "id,colour\nann,red\nann,red\n007,NA\n",
        "id,colour,Remarks\nann,red,checked\n007,NA,\n",
        "ann 0 1 0 1 red\n007 1 1 0 0 NA\n",
        "node,red,NA\nann,1,0\n007,0,1\ncy,0,0\n",
    ],
)
def test_one_class_an_id(content):
    labels = hl.read_labels(file(content), NODES)
    assert (labels.classes.to_dict(), labels.multilabel) == ({"ann": "red", "007": "NA"}, False)


@pytest.mark.parametrize(
    "content",
    [
        "node,label\nann,y\n007,x\nann,x\n",
        "node,label\nann,x|y\n007,x\n",
        'node,tags\nann,"y, x"\n007,x\n',
        "node,label\nann,\"['x', 'y']\"\n007,['x']\n",
        "node,x,y\nann,1,1\n007,1,0\n",
        "ann x y\n007 x\n",
    ],
)
def test_several_classes_an_id(content):
    labels = hl.read_labels(file(content), NODES)
    assert (labels.classes.to_dict(), labels.multilabel) == ({"ann": ("x", "y"), "007": ("x",)}, True)


@pytest.mark.parametrize("uses_rest", [False, True])
def test_other_columns_are_noted_unless_they_are_the_features(uses_rest):
    with collect_notes() as notes:
        hl.read_labels(file("id,label,age\na,x,30\n"), uses_rest=uses_rest)
    assert notes == ([] if uses_rest else ["t.csv: columns not used: 'age'."])


def test_a_comma_in_a_class_is_no_list():
    assert not hl.read_labels(file('id,label\na,"Health, Beauty"\nb,Toys\n')).multilabel


def test_numbered_classes_beside_gaps():
    assert hl.read_labels(file("id,label\na,3.0\nb,NA\nc,3\n")).classes.to_dict() == {"a": "3", "c": "3"}


@pytest.mark.parametrize(
    "content", ["id,Set,y\n1,Train,a\n2,val,a\n3,,b\n", "1 train a\n2 dev a\n3 none b\n"]
)
def test_split_column(content):
    labels = hl.read_labels(file(content))
    assert (labels.split.tolist(), labels.classes.tolist()) == (["train", "validation", "none"], list("aab"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,label,split\na,x,train\na,y,test\n", "line 3.*two parts"),
        ("id,label,split\na,x,trian\n", "line 2.*'trian'"),
        ("id,colour,size\na,red,big\nb,red,small\n", "'colour', 'size'"),
        ("id,label\na,#REF!\n", "line 2.*spreadsheet"),
        ("id,label\n,x\n", "line 2.*empty"),
        ("label\nx\ny\n", "column of ids"),
    ],
)
def test_refusals(content, message):
    with pytest.raises(hl.InputError, match=message):
        hl.read_labels(file(content))


def test_features_leave_out_the_answer():
    content = "label,age,id,city,split\nx,30,a,Rome,train\ny,,b,Oslo,test\nx,40,c,Rome,test\n"
    features = hl.read_features(file(content))
    assert features.index.tolist() == ["a", "b", "c"]
    assert features.fillna(-1).to_dict("list") == {"age": [30, -1, 40], "city": ["Rome", "Oslo", "Rome"]}
    assert list(hl.read_features(file(content), exclude=["city"])) == ["age"]
    assert hl.read_features(file("9 0 1 2\n8 1 0 3\n", "x.content")).shape == (2, 2)


def test_features_without_ids_are_a_bare_matrix():
    assert np.array_equal(hl.read_features(file("0.5,1\n0.25,2\n")), [[0.5, 1], [0.25, 2]])


def test_an_id_has_one_row_of_features():
    with pytest.raises(hl.InputError, match="line 3.*'a'"):
        hl.read_features(file("id,x\na,1\na,2\n"))


def test_shuffling_rows_changes_no_join():
    rows = ["ann,x,1\n", "007,y,2\n", "cy,x,3\n", "stranger,y,4\n"]
    for order in (rows, rows[::-1]):
        content = "id,label,size\n" + "".join(order)
        classes, features = hl.read_labels(file(content)).classes, hl.read_features(file(content))
        assert classes.iloc[locate(classes.index, NODES)].tolist() == ["x", "y", "x"]
        assert features["size"].iloc[locate(features.index, NODES)].tolist() == [1, 2, 3]
        assert (locate(NODES, classes.index) < 0).sum() == 1


NUMBERED = pd.Index([str(number) for number in range(10)])


@pytest.mark.parametrize(
    "content",
    [
        ",member,label\n0,7,1\n1,3,2\n2,9,1\n",
        ",member,colour\n0,7,1\n1,3,2\n2,9,1\n",
        "index,paper,label\n0,7,1\n1,3,2\n2,9,1\n",
        "dept,employee\n1,7\n2,3\n1,9\n",
    ],
)
def test_numbers_that_equal_ids_by_chance_are_not_the_ids(content):
    assert hl.read_labels(file(content), NUMBERED).classes.to_dict() == {"7": "1", "3": "2", "9": "1"}


@pytest.mark.parametrize("content", [",member,x\n0,7,1\n1,3,1\n2,9,1\n", "x,customer\n3,7\n4,3\n50,9\n"])
def test_features_find_their_ids_among_numbers(content):
    features = hl.read_features(file(content), NUMBERED)
    assert (features.index.tolist(), list(features)) == (["7", "3", "9"], ["x"])


@pytest.mark.parametrize("content", ["Wer,Farbe\nann,Red\ncy,Blue\n", "Red,ann\nBlue,cy\n"])
def test_the_graphs_ids_tell_a_header_from_a_label(content):
    assert hl.read_labels(file(content), NODES).classes.to_dict() == {"ann": "Red", "cy": "Blue"}


@pytest.mark.parametrize("gap", ["NA", "N/A", "?", "-", "NaN", "NULL", "unknown"])
def test_a_word_for_a_gap_is_no_class(gap):
    assert hl.read_labels(file(f"id,label\na,x\nb,{gap}\nc,y\n")).classes.to_dict() == {"a": "x", "c": "y"}


def test_na_among_codes_is_a_class():
    assert hl.read_labels(file("id,label\na,EU\nb,NA\nc,APAC\n")).classes["b"] == "NA"


@pytest.mark.parametrize("header", ["id,name,club\n", "Id,Label,club\n", ""])
def test_names_are_not_classes(header):
    rows = "".join(f"{number},Player {number},{'xy'[number % 2]}\n" for number in range(30))
    assert set(hl.read_labels(file(header + rows)).classes) == {"x", "y"}


def test_a_split_is_known_by_its_words():
    content = "id,label,size,fold\na,x,1,train\nb,y,2,test\n"
    assert hl.read_labels(file(content)).split.tolist() == ["train", "test"]
    assert list(hl.read_features(file(content))) == ["size"]


@pytest.mark.parametrize(
    ("written", "meaning", "kept"),
    [
        ("-1 0 1 2", None, "0 1 2"),
        ("-1.0 1.0 2.0", None, "1 2"),
        ("-1 1", None, "-1 1"),
        ("-2 -1 0 1 2", None, "-2 -1 0 1 2"),
        ("-1 0 1", "unlabelled", "0 1"),
        ("-1 0 1 2", "class", "-1 0 1 2"),
    ],
)
def test_minus_one_is_a_class_or_a_gap(written, meaning, kept):
    rows = "".join(f"n{at},{label}\n" for at, label in enumerate(written.split()))
    assert hl.read_labels(file("id,label\n" + rows), minus_one=meaning).classes.tolist() == kept.split()


def test_minus_one_beside_zero_and_one_is_asked_about():
    with pytest.raises(hl.InputError, match="--minus-one"):
        hl.read_labels(file("id,label\na,-1\nb,0\nc,1\n"))


def test_features_keep_the_dates_that_can_be_read():
    with collect_notes() as notes:
        features = hl.read_features(file("id,x,joined,born\na,1,2024-01-31,01/02/2024\nb,2,\\N,02/02/2024\n"))
    assert list(features) == ["x", "joined"]
    assert features["joined"].tolist() == [pd.Timestamp("2024-01-31"), pd.NaT]
    assert "--day-first" in notes[0] and "not used as features: 'born'" in notes[1]
