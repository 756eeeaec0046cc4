import io

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hoplearn as hl
from hoplearn.evaluation.edges import Edges

RANDOM = np.random.default_rng(0)
CLICKS = pd.DataFrame({"userId": RANDOM.integers(1, 41, 600), "movieId": RANDOM.integers(1, 31, 600)})
PREFIXED = pd.DataFrame({"a": "u" + CLICKS["userId"].astype(str), "b": "m" + CLICKS["movieId"].astype(str)})


@pytest.fixture(params=["file", "frame"])
def read(request, tmp_path):
    def from_file(frame):
        frame.to_csv(tmp_path / "edges.csv", index=False, header=not isinstance(frame.columns, pd.RangeIndex))
        return hl.read_graph(tmp_path / "edges.csv")

    return from_file if request.param == "file" else hl.as_graph


@pytest.mark.parametrize(
    "frame",
    [
        CLICKS,
        CLICKS.iloc[:, ::-1],
        CLICKS.set_axis(["CustomerID", "StockCode"], axis=1).assign(source="web"),
        CLICKS.set_axis(["用户", "item_id:token"], axis=1).assign(order_id=range(600)).iloc[:, [2, 1, 0]],
        PREFIXED,
        PREFIXED.set_axis(["source", "target"], axis=1),
    ],
)
def test_users_and_items_are_different_nodes(read, frame):
    graph = read(frame)
    assert (graph.n_nodes, graph.n_edges) == (70, len(CLICKS.drop_duplicates()))
    assert [len(graph.kinds.ids_of(side)) for side in (0, 1)] == [40, 30]
    assert {*graph.kinds.ids.astype(str)} <= {*frame.astype(str).to_numpy().ravel()}
    pairs = Edges.of(graph).with_non_edges(seed=0).pairs
    assert (graph.kinds.sides[pairs] == [0, 1]).all()


@given(st.lists(st.tuples(st.sampled_from(["7", "007", "a", "user:7"]), st.integers(5, 9)), min_size=1))
def test_ids_come_back_as_given(rows):
    graph = hl.as_graph(pd.DataFrame(rows, columns=["user", "item"]))
    users, items = (graph.kinds.ids[end] for end in graph.edge_arrays()[:2])
    assert set(zip(users, items, strict=True)) == set(rows)


@pytest.mark.parametrize("names", [["source", "target"], ["user_id", "friend_id"], ["item", "related_item"]])
def test_columns_of_one_kind_stay_so(read, names):
    assert read(CLICKS.set_axis(names, axis=1)).n_nodes == 40


def test_unnamed_numbers_are_one_kind_unless_they_look_numbered_apart(read):
    bare = CLICKS.set_axis(range(2), axis=1)
    assert read(bare[bare[0] != bare[1]]).kinds is None
    assert read(bare[bare[0] <= 30]).kinds is None
    for unclear in (bare, CLICKS.set_axis(["author_id", "paper_id"], axis=1)):
        with pytest.raises(hl.InputError, match="--two-mode.*--one-mode"):
            read(unclear)
        assert [hl.read_graph(unclear, two_mode=answer).n_nodes for answer in (True, False)] == [70, 40]


def test_networkx_and_graph_files_keep_their_kinds(tmp_path):
    hl.write_graph(nx.davis_southern_women_graph(), tmp_path / "events.graphml")
    assert np.bincount(hl.read_graph(tmp_path / "events.graphml").kinds.sides).tolist() == [18, 14]


@pytest.mark.parametrize(
    "columns",
    [
        {"timestamp": [1_700_000_000, 1_700_003_600]},
        {"ts": [1_700_000_000_000, 1_700_003_600_000]},
        {"born": ["1980-05-01", "1970-05-01"], "bought": ["2023-11-14 22:13:20", "2023-11-14 23:13:20"]},
        {"date": ["14/11/2023"] * 2, "time": ["22:13:20", "23:13:20"]},
        {"when": pd.to_datetime([1_700_000_000, 1_700_003_600], unit="s", utc=True)},
    ],
)
def test_times_are_kept_as_seconds(read, columns):
    graph = read(pd.DataFrame({**columns, "src": ["a", "a"], "dst": ["b", "b"]}))
    assert graph.log.times.tolist() == [1_700_000_000, 1_700_003_600]
    assert (graph.n_edges, graph.weighted) == (1, False)


def test_unreadable_times_stop_only_what_needs_them(read):
    graph = read(CLICKS.assign(date=np.resize(["01/02/2024", "03/02/2024"], 600)))
    assert hl.SpectralEmbedding(2).fit_transform(graph).shape == (70, 2)
    with pytest.raises(hl.InputError, match="--day-first.*--time none"):
        raise graph.time_error


@pytest.mark.parametrize("frame", [CLICKS, PREFIXED])
def test_info_embed_and_lookalike_keep_ids_and_kinds(cli, tmp_path, frame):
    frame.to_csv("clicks.csv", index=False)
    assert sorted(cli("info", "clicks.csv", "--json").json["kinds"].values()) == [30, 40]
    assert cli("embed", "clicks.csv", "-o", "vectors.csv", "--save", "e.hop", "--plot", "e.svg").status == 0
    written = pd.read_csv("vectors.csv")
    assert [set(ids) for _, ids in written.groupby("kind", sort=False)["id"]] == [
        {*frame[at]} for at in frame
    ]
    for column in frame:
        frame[[column]].drop_duplicates()[:4].to_csv("seeds.csv", index=False)
        size = frame[column].nunique() - 4
        for source in ("clicks.csv", "vectors.csv", "e.hop"):
            found = pd.read_csv(io.StringIO(cli("lookalike", source, "--seeds", "seeds.csv", "-k", size).out))
            assert {*found["id"]} == {*frame[column].drop_duplicates()[4:]}
    frame[:2].assign(**{frame.columns[0]: ["new", "new"]}).to_csv("more.csv", index=False)
    placed = pd.read_csv(io.StringIO(cli("predict", "e.hop", "more.csv").out))
    assert placed.query("id == 'new'").filter(like="dim").abs().to_numpy().sum() > 0
