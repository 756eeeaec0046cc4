import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hoplearn as hl
from hoplearn.apps.malware.traces import as_traces
from tests.apps.malware.made_up import write_reports

CALLS = [["Open", "Read", "Close"], ["Open"], ["Read", "Open"]]


def written(folder, text, name="calls.csv"):
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize(
    "text",
    [
        "hash,t_0,t_1,t_2,malware\na,Open,Read,Close,1\nb,Open,,,0\nc,Read,Open,,1\n",
        "Export of 3 runs\n\nSHA256;Size;Label;API 1;API 2;API 3\n"
        "a;5;1.0;Open;Read;Close\nb;6;0;Open\n\nc;7;1;Read;Open",
        "hash,sha1,sha256,calls,label\na,x1,y1,Open Read Close,1.\nb,x2,y2,Open,0e+00\nc,x3,y3,Read Open,1\n",
        "id,t_1,t_10,t_2,label\na,Open,Close,Read,1\nb,Open,,,0\nc,Read,,Open,1\n",
        "id,label,calls\na,1,Open,Read,Close\nb,0,Open\nc,1,Read,Open\n",
        'file,sequence,class\na,Open Read Close,1\nb,Open,0\nc,"Read, Open",1\n',
        "id\tlabel\twhat it did\na\t1\t['Open', 'Read', 'Close']\nb\t0\t['Open']\nc\t1\tRead -> Open\n",
        "sample,api,label\na,Open,1\nb,Open,0\na,Read,1\nc,Read,1\na,Close,1\nc,Open,1\n",
        "id,time,api,label\na,10,Close,1\nb,1,Open,0\na,2,Read,1\nc,5,Open,1\na,1,Open,1\nc,3,Read,1\n",
        ",id,0,1,2,label\n0,a,Open,Read,Close,1\n1,b,Open,nan,nan,0\n2,c,Read,Open,NA,1\n",
    ],
)
def test_every_layout_gives_the_same_samples(tmp_path, text):
    samples = hl.read_calls(written(tmp_path, text))
    assert (list(samples.ids), list(samples.calls), list(samples.labels)) == (list("abc"), CALLS, list("101"))


@pytest.mark.parametrize("repeats", [1, 3000])
def test_bare_rows_of_ids_take_labels_in_order(tmp_path, repeats):
    calls = written(tmp_path, "2.0e+00,0.0,1\n" + "0,2," * repeats + "0\n1,0\n")
    samples = hl.read_calls(
        calls, written(tmp_path, "Worm\nAdware\nworm\n", "types.txt"), api_names=["A", "B", "C"]
    )
    assert list(samples.calls) == [["C", "A", "B"], ["A", "C"] * repeats + ["A"], ["B", "A"]]
    assert list(samples.labels) == ["Worm", "Adware", "Worm"]
    with pytest.raises(hl.InputError, match="2 labels for 3 samples"):
        hl.read_calls(calls, written(tmp_path, "Worm\nWorm\n", "types.txt"))


def test_without_a_header_ids_and_labels_are_not_taken_for_calls(tmp_path):
    text = "".join(f"f{row}x,{row % 5},{row % 3},7,{row % 2}\n" for row in range(30))
    samples = hl.read_calls(written(tmp_path, text))
    assert (samples.ids[3], samples.calls[3], samples.labels[3]) == ("f3x", ["3", "0", "7"], "1")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hash,t_0,t_1,label\na,1,2,0\nb,1,2,3,1\n", "line 3: this row has more cells"),
        ("hash,t_0,t_1,t_2,label\na,1,2,3,0\nb,1,2,1\nc,4,5,6,1\n", "line 3: this row ends before"),
        ("hash,t_0,t_1,label\na,1,2,0\nb,#DIV/0!,2,1\n", "line 3: '#DIV/0!' stands among API ids"),
        ("hash,size,age,label\na,1,2,0\nb,1,2,1\n", "calls were not found"),
        ("hash,t_0,t_1,label\na,1,2,0\n,1,2,1\n", "line 3: the sample's id is empty"),
    ],
)
def test_doubtful_tables_are_refused(tmp_path, text, message):
    with pytest.raises(hl.InputError, match=message):
        hl.read_calls(written(tmp_path, text))


@pytest.mark.parametrize(
    "text", ["A,B,C\n", "A\r\nB\r\nC", "C=2\nA=0\nB=1", "id,name\n0,A\n1,B\n2,C", '{"A": 0, "B": 1, "C": 2}']
)
def test_api_names(tmp_path, text):
    assert hl.read_api_names(written(tmp_path, text)) == {"0": "A", "1": "B", "2": "C"}


@pytest.mark.parametrize(
    "ids",
    [
        ["run0.json", "run1.json.gz", "run2.json"],
        ["RUN0", "run1", "run2"],
        ["reports\\run0.json", "./run1.json.gz", "/data/reports/run2.json"],
        [f"{number:064x}" for number in range(3)],
    ],
)
def test_reports_are_labelled_by_any_of_their_names(tmp_path, ids):
    write_reports(tmp_path / "reports", CALLS)
    samples = hl.read_calls(tmp_path / "reports", pd.DataFrame({"file": ids, "label": list("xyz")})[::-1])
    assert (list(samples.calls), list(samples.labels)) == (CALLS, list("xyz"))


def test_subfolders_label_reports_and_a_broken_one_does_not_stop_the_rest(tmp_path):
    for name in "benign", "malware":
        write_reports(tmp_path / name, CALLS)
    written(tmp_path, '{"behavior": {"proc', "malware/cut.json")
    written(tmp_path, '{"id": 4}', "malware/task.json")
    samples = hl.read_calls(tmp_path)
    assert list(samples.problems) == ["malware/cut.json"]
    assert list(samples.labelled().labels) == ["benign"] * 3 + ["malware"] * 3


@given(st.lists(st.lists(st.integers(0, 3), max_size=9), min_size=1), st.integers(1, 5))
def test_windows_and_fingerprints(rows, limit):
    window = as_traces(rows).window(limit)
    expected = [
        [str(call) for at, call in enumerate(row) if not at or row[at - 1] != call][:limit] for row in rows
    ]
    assert list(window) == expected
    assert len(set(window.fingerprints())) == len(set(map(tuple, expected)))
    assert window.fingerprints()[-1] == as_traces(expected[-1:]).fingerprints()[0]


def test_a_call_a_line_without_ids_is_one_sample(tmp_path):
    assert list(hl.read_calls(written(tmp_path, "api\nOpen\nRead\nClose\n")).calls) == CALLS[:1]


def test_train_and_test_folders_are_no_classes(tmp_path):
    for name in ("test/benign", "test/malware", "train/benign", "train/malware"):
        write_reports(tmp_path / name, CALLS[:1])
    assert hl.read_calls(tmp_path).labels.tolist() == ["benign", "malware"] * 2


def test_unknown_is_a_class_only_among_families():
    table = pd.DataFrame({"calls": "Open Read", "label": ["benign", "Unknown", "zeus", "emotet"]})
    assert hl.read_calls(table[:3]).labels.tolist() == ["benign", None, "zeus"]
    assert hl.read_calls(table).labels.tolist() == table["label"].tolist()
