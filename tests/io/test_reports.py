import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import hoplearn as hl
from hoplearn.apps.malware.json_fields import EACH, scan
from tests.apps.malware.made_up import report

words = st.sampled_from(["a", "b", "", "[", 'a"', "a\\"]) | st.text(max_size=40)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=12,
)


@given(
    st.lists(st.dictionaries(words, values, max_size=4)),
    values,
    st.integers(1, 50),
    st.sampled_from([None, 2]),
)
def test_the_scanner_agrees_with_json_wherever_blocks_end(items, noise, size, indent):
    text = json.dumps(
        {"b": noise, "a": [*items, noise, {"b": "last"}]}, indent=indent, ensure_ascii=False
    ).encode()
    blocks = [text[start : start + size] for start in range(0, len(text), size)]
    found = [line[1:].decode() for lines in scan(blocks, [("a", EACH, "b")], "file") for line in lines]
    wanted = [item["b"] for item in json.loads(text)["a"] if isinstance(item, dict) and "b" in item]
    texts = [json.dumps(value, ensure_ascii=False) for value in wanted]
    assert found == [text[0] if text[0] in "[{" else text for text in texts]
    with pytest.raises(hl.InputError, match="cut short"):
        list(scan(blocks[:-1], [("a", EACH, "b")], "file"))


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "r.json").write_bytes(
            content if isinstance(content, bytes) else json.dumps(content).encode()
        )
        return hl.read_report(tmp_path / "r.json", **options)

    return read


def test_tracked_processes_count_in_the_order_of_their_start(read):
    content = report(["C", "C", "D"], ["Noise"], ["A", "A", "C"])
    first, second, third = content["behavior"]["processes"]
    first["first_seen"], second["track"], third["first_seen"] = 1000, False, 999.5
    first["calls"][0]["arguments"] = {"api": "Decoy", "calls": [{"api": "Decoy"}], "text": '"api": "Decoy"}]'}
    assert read(content) == ["A", "A", "C", "C", "C", "D"]
    assert read(content, collapse=True) == read(content, collapse=True, max_calls=3) == ["A", "C", "D"]
    assert read(content, max_calls=2) == ["A", "A"]


def test_cape(read):
    calls = [
        {"timestamp": "2024-01-01 10:00:00,100", "api": api, "repeated": 4} for api in ("A", "", None, "B")
    ]
    processes = [
        {"process_id": 9, "parent_id": 1, "first_seen": "2024-01-01 10:00:00,100", "calls": calls},
        {"process_id": 2, "parent_id": 9, "first_seen": "2024-01-01 10:00:01,000", "calls": calls[:1]},
    ]
    assert read({"behavior": {"processes": processes}}) == ["A", "B", "A"]


def test_odd_values_and_encodings_change_nothing(read):
    text = json.dumps(report(["A", "B"]))
    odd = text.encode().replace(
        b"{}", b'[NaN, -Infinity, %s, "\xff\\ud800", "%s"]' % (b"9" * 5000, b"x" * 2**21)
    )
    for content in odd, gzip.compress(odd), text.encode("utf-16"), text.encode("utf-8-sig"):
        assert read(content) == ["A", "B"]


@pytest.mark.parametrize("content", [report(), report([]), {"info": {"id": 3}}, {"behavior": None}])
def test_a_failed_run_has_no_calls(read, content):
    assert read(content) == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "cut short"),
        (b'{"behavior":\n{"processes": [', "line 2: the file is cut short"),
        (b'{"behavior": [}}', "not valid JSON"),
        (b'{"behavior": {}} {}', "not valid JSON"),
        (b"<html>", "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b'{"nodes": []}', "not a Cuckoo or CAPE report"),
        (gzip.compress(b'{"behavior": {}}', mtime=0)[:-9], "gzip file is damaged"),
    ],
    ids=range(8),
)
def test_damage_is_named(read, content, message):
    with pytest.raises(hl.InputError, match=f"r.json.*{message}"):
        read(content)
