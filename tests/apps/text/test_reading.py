import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hoplearn as hl

TEXTS = ["Good, very good.", 'A "dull" film', "好看", "So; so", "Fine", "Awful"]
LABELS = ["pos", "neg", "pos", "neg", "pos", "neg"]


@pytest.mark.parametrize("separator", [",", "\t", ";"])
@pytest.mark.parametrize("header", [["Sentiment", "Review"], ["v1", "v2"], False])
def test_columns_are_found_by_name_or_content(tmp_path, separator, header):
    pd.DataFrame({"a": LABELS, "b": TEXTS}).to_csv(
        tmp_path / "t.csv", sep=separator, header=header, index=False
    )
    rows = hl.read_texts(tmp_path / "t.csv", **{"header": True} if header == ["v1", "v2"] else {})
    assert (rows["text"].tolist(), rows["label"].tolist()) == (TEXTS, LABELS)


@given(st.lists(st.text('ab ,;"\n#', min_size=1, max_size=12), min_size=2, max_size=5))
def test_any_quoted_text_comes_back(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("texts") / "t.csv"
    pd.DataFrame({"text": texts, "label": "x"}).to_csv(path, index=False)
    assert hl.read_texts(path)["text"].tolist() == [text.strip() for text in texts]


def test_joined_columns_splits_and_missing_labels():
    table = pd.DataFrame(
        {"title": list("abc"), "body": list("xyz"), "y": [1, None, 0], "split": ["Train", "test", "dev"]}
    )
    rows = hl.read_texts(table, text=["title", "body"])
    assert rows[["text", "label", "split"]].to_numpy().tolist() == [
        ["a x", "1", "train"],
        ["c z", "0", "validation"],
    ]


def test_a_folder_a_class(tmp_path):
    for name in (
        "train/pos/1.txt",
        "train/neg/2",
        "test/pos/3.txt",
        "train/pos/.hidden",
        "README",
        "test/neg/4.png",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    rows = hl.read_texts(tmp_path)
    assert rows[["label", "split"]].to_numpy().tolist() == [
        ["pos", "test"],
        ["neg", "train"],
        ["pos", "train"],
    ]
    assert hl.read_texts(tmp_path / "train")["id"].tolist() == ["neg/2", "pos/1.txt"]
    with pytest.raises(hl.InputError, match="subfolder named after it"):
        hl.read_texts(tmp_path / "train/pos")


def test_a_document_a_line(tmp_path):
    (tmp_path / "lines.txt").write_bytes('one, "two\r\n\r\nthree\x85four\r\n'.encode())
    (tmp_path / "labels.txt").write_text("0\ttrain\ta\n1\ttrain\tb\n2\ttest\ta\n")
    assert hl.read_texts(tmp_path / "lines.txt", labelled=False)["text"].tolist() == [
        'one, "two',
        "",
        "three\x85four",
    ]
    with pytest.raises(hl.InputError, match="2 labels for 3 documents"):
        hl.read_texts(tmp_path / "lines.txt", labels=pd.DataFrame({"label": ["a", "b"]}))


def test_an_unclear_label_column_is_not_guessed():
    with pytest.raises(hl.InputError, match="any of the columns 'shop', 'mood'"):
        hl.read_texts(pd.DataFrame({"text": TEXTS, "shop": LABELS, "mood": LABELS}))


def test_labels_and_ids_are_not_taken_for_a_missing_column():
    with pytest.raises(hl.InputError, match="holds the text"):
        hl.read_texts(pd.DataFrame({"id": range(6), "label": LABELS}))
    with pytest.raises(hl.InputError, match="holds the label"):
        hl.read_texts(pd.DataFrame({"id": range(6), "text": TEXTS}))


@pytest.mark.parametrize("header", [["id", "label"], False])
def test_a_file_of_labels_joins_by_id(tmp_path, header):
    ids = [f"doc{number}" for number in range(6)]
    pd.DataFrame({"id": ids, "label": LABELS})[:0:-1].to_csv(tmp_path / "y.csv", header=header, index=False)
    (tmp_path / "flat").mkdir()
    for name, text in zip(ids, TEXTS, strict=True):
        (tmp_path / f"flat/{name}.txt").write_text(text, "utf-8")
    for source in (pd.DataFrame({"id": ids, "text": TEXTS}), tmp_path / "flat"):
        rows = hl.read_texts(source, labels=tmp_path / "y.csv", encoding="utf-8")
        assert (rows["text"].tolist(), rows["label"].tolist()) == (TEXTS[1:], LABELS[1:])
    with pytest.raises(hl.InputError, match="no column holds the id of a document"):
        hl.read_texts(tmp_path / "flat", labels=pd.DataFrame({"id": list("abcdef"), "label": LABELS}))


@pytest.mark.parametrize("lines", [True, False])
def test_json_records(tmp_path, lines):
    pd.DataFrame({"text": TEXTS, "label": LABELS}).to_json(tmp_path / "t.json", orient="records", lines=lines)
    rows = hl.read_texts(tmp_path / "t.json")
    assert (rows["text"].tolist(), rows["label"].tolist()) == (TEXTS, LABELS)
    assert hl.read_texts(tmp_path / "t.json", labelled=False)["text"].tolist() == TEXTS


@pytest.mark.parametrize(
    ("name", "lines"), [("t.txt", ["Review, please", "So so"]), ("t.csv", ["a b c d", "a b", "a b c"])]
)
def test_no_line_is_lost_as_a_header(tmp_path, name, lines):
    (tmp_path / name).write_text("\n".join(lines))
    assert hl.read_texts(tmp_path / name, labelled=False)["text"].tolist() == lines


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_fasttext_lines(tmp_path, newline):
    (tmp_path / "ft.txt").write_text(
        "__label__money profit, today\n__label__sport\ta new season\nno class\n__label__b __label__a both\n",
        newline=newline,
    )
    with hl.collect_notes() as notes:
        rows = hl.read_texts(tmp_path / "ft.txt")
    assert rows[["id", "text", "label"]].to_numpy().tolist() == [
        [1, "profit, today", "money"],
        [2, "a new season", "sport"],
        [4, "both", "a|b"],
    ]
    assert ["1 row without a label" in notes[0], "Texts with several: 1." in notes[1]] == [True, True]
    assert (
        hl.read_texts(tmp_path / "ft.txt", labelled=False)["text"][:2].tolist() == rows["text"][:2].tolist()
    )


def test_a_table_with_several_labels_in_a_cell_gets_the_same_note():
    with hl.collect_notes() as notes:
        rows = hl.read_texts(pd.DataFrame({"text": ["Toy Story", "Heat"], "label": ["kids|comedy", "crime"]}))
    assert rows["label"].tolist() == ["kids|comedy", "crime"] and "Texts with several: 1." in notes[-1]


def test_unmarked_rows_train_where_only_the_test_part_is_marked():
    rows = hl.read_texts(pd.DataFrame({"text": TEXTS, "label": LABELS, "split": ["test", *[""] * 5]}))
    assert rows["split"].tolist() == ["test", *["train"] * 5]
