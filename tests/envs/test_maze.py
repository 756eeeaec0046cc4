import networkx as nx
import numpy as np
import pytest

import hoplearn as hl
from hoplearn.rl.policies import policy_table


@pytest.mark.parametrize("side", [5, 20])
def test_values_are_minus_the_shortest_distances(side):
    graph, random = nx.grid_2d_graph(side, side), np.random.default_rng(0)
    nx.set_edge_attributes(graph, {edge: random.uniform(0.1, 9) for edge in graph.edges}, "weight")
    goals = [(0, 0), (3, 4)]
    distances = nx.multi_source_dijkstra_path_length(graph, goals)
    np.testing.assert_allclose(
        hl.solve("maze", data=graph, goal=goals).values, [-distances[n] for n in graph]
    )
    assert hl.QLearning(random_state=0).fit("maze", data=graph, goal=goals).gap_ == 0


def test_a_room_spelled_two_ways_is_refused(tmp_path):
    (tmp_path / "m.csv").write_text("from,to\nlobby,hall\nHall.,exit\nlobby,exit\n")
    with pytest.raises(hl.InputError, match="'hall', 'Hall.' look like one name"):
        hl.solve("maze", data=tmp_path / "m.csv", goal="exit")


def test_the_cheaper_of_two_doors_counts(tmp_path):
    (tmp_path / "m.csv").write_text("from,to,cost\na,exit,5\nexit,a,3\na,exit,4\n")
    assert hl.solve("maze", data=tmp_path / "m.csv", goal="exit").values.tolist() == [-3, 0]
    parallel = nx.MultiGraph([("a", "exit", {"weight": 5}), ("a", "exit", {"weight": 3})])
    assert hl.solve("maze", data=parallel, goal="exit").values.tolist() == [-3, 0]


@pytest.mark.parametrize(
    ("goal", "message"),
    [("a", "unreachable from 'b', 'c'"), ("z", "Not in the maze"), (None, "needs a goal")],
)
def test_bad_goals_are_named(goal, message):
    with pytest.raises(hl.InputError, match=message):
        hl.solve("maze", data=nx.DiGraph([("a", "b"), ("b", "c")]), goal=goal)


def test_a_large_mazes_numbered_doors_are_named_by_their_rooms():
    agent = hl.QLearning(random_state=0).fit("maze", 300_000, data=nx.star_graph(300), goal=7)
    rooms = policy_table(agent).set_index("state")["next_room"]
    assert (rooms[0], rooms[299], rooms[7]) == (7, 0, None)
