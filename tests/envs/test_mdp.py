import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import hoplearn as hl
from hoplearn.envs.transitions import read_mdp

STAY_OR_GO = np.array([[1.0, 0], [0, 1], [0, 1], [0, 1]])
TABLE = "state,action,next_state,probability,reward\n007,wait,007,0.5,1\n007,wait,NA,0.5,3\n007,quit,NA,1,1\n"


@pytest.mark.parametrize(
    ("transitions", "rewards", "options", "message"),
    [
        (STAY_OR_GO * 0.9, [[0, 1], [0, 0]], {"states": ["a", "b"]}, "state 'a', action '0' sum to 0.9"),
        ([[2, -1], *STAY_OR_GO[1:]], [[0, 1], [0, 0]], {}, "negative"),
        (STAY_OR_GO, [[np.nan, 1], [0, 0]], {}, "is nan"),
        (STAY_OR_GO, [[0, 1, 2], [0, 0, 0]], {}, r"must have shape \(6, 2\)"),
        (STAY_OR_GO, [[0, 1], [0, 0]], {"mask": [[0, 0], [1, 1]]}, "no legal action"),
        (STAY_OR_GO, [[0, 1], [0, 0]], {"terminal": ["z"]}, "'z'"),
        (STAY_OR_GO, [[0, 1], [0, 0]], {"start": [0.5, 0.2]}, "sum to 1"),
    ],
)
def test_faults_are_named(transitions, rewards, options, message):
    with pytest.raises(hl.InputError, match=message):
        hl.MDP(transitions, rewards, **options)


def test_all_forms_agree_and_the_callers_matrix_is_untouched():
    sparse, rewards = sp.csr_matrix(STAY_OR_GO * 0.9999), [[1, 5], [2, 2]]
    for form in (sparse, STAY_OR_GO, STAY_OR_GO.reshape(2, 2, 2)):
        np.testing.assert_allclose(hl.solve(hl.MDP(form, rewards), 0.5).values, [7, 4], atol=1e-6)
    assert (sparse.data == 0.9999).all()


def test_a_terminal_state_needs_no_rows():
    mdp = hl.MDP([[1, 0], [0, 1], [0, 0], [0, 0]], [[-1, -3], [9, 9]], terminal=[1])
    assert hl.solve(mdp, 1).values.tolist() == [-3, 0]
    assert hl.QLearning(1, random_state=0).fit(mdp, 5_000).q_table_.round(3).tolist() == [[-4, -3], [0, 0]]


@pytest.mark.parametrize("text", [TABLE, TABLE.upper().replace(",", ";").replace("0.5", "0,5")])
def test_a_table_keeps_its_names(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    frame = hl.solve("mdp", 1, data=tmp_path / "t.csv").to_frame()
    assert frame.index.tolist() == ["007", "NA"]
    assert frame["action"].iloc[0].lower() == "wait" and pd.isna(frame["action"].iloc[1])
    np.testing.assert_allclose(frame["value"], [4, 0])


def test_a_cost_is_a_negative_reward(tmp_path):
    (tmp_path / "t.csv").write_text(TABLE.replace("reward", "cost"))
    assert hl.solve("mdp", 1, data=tmp_path / "t.csv").values[0] == -1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.replace("NA,1,1", "NA,0.7,1"), "line 4: The probabilities of state '007', action 'quit'"),
        (TABLE.replace("NA,1,1", "NA,1,nan"), "line 4"),
        (TABLE.replace("wait,NA", "Wait,NA"), "actions 'wait', 'Wait' look like one name"),
        (TABLE.replace("probability", "note"), "holds the probability. Name it with --env-option"),
    ],
)
def test_a_bad_table_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(hl.InputError, match=message):
        hl.solve("mdp", data=tmp_path / "t.csv")


def test_columns_go_by_position_or_option_and_the_others_are_noted(tmp_path):
    rows = TABLE.split("\n", 1)[1]
    (tmp_path / "bare.csv").write_text(rows)
    (tmp_path / "named.csv").write_text("here,action,there,p,r,clerk\n" + rows.replace("\n", ",Ann\n"))
    with hl.collect_notes() as notes:
        named = read_mdp(tmp_path / "named.csv", state="here", next_state="there")
    for mdp in (named, read_mdp(tmp_path / "bare.csv")):
        np.testing.assert_allclose(hl.solve(mdp, 1).values, [4, 0])
    assert "not used: 'clerk'" in notes[0]
