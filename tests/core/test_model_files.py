import json

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from sklearn.exceptions import NotFittedError

import hoplearn as hl
from hoplearn.core import modelfile
from hoplearn.core.model import Model


class Box(Model):
    kind = "box"
    _saved = ("content_",)

    def __init__(self, sizes=(1, 2), random_state=None, device="cpu"):
        self.sizes = sizes
        self.random_state = random_state
        self.device = device


def load(path):
    return Box._from_contents(modelfile.read_model_file(path))


def saved(content, path, **parameters):
    box = Box(**parameters)
    box.content_ = content
    box.save(path)
    return path


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "box.hop"


scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
nested = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text() | st.integers(), inner)
    ),
    max_leaves=10,
)


@given(nested)
def test_plain_data_comes_back(path, content):
    assert load(saved(content, path)).content_ == content


@given(
    arrays.arrays(
        st.sampled_from(["?", "i1", "u8", "f4", "f8", "M8[s]"]), arrays.array_shapes(min_dims=0, min_side=0)
    )
)
def test_arrays_come_back_even_when_not_contiguous(path, array):
    loaded = load(saved(array.T, path)).content_
    np.testing.assert_array_equal(loaded, array.T, strict=True)


@pytest.mark.parametrize(
    "ids",
    [["007", "NA", "北京"], [3, 2**62], [1, "1"], [(0, 1), (1, 0)], [f"é{i}" for i in range(20_000)], []],
    ids=["text", "integers", "mixed", "tuples", "many", "none"],
)
def test_ids_keep_their_type(path, ids):
    index = pd.Index(ids, tupleize_cols=False)
    frame = pd.DataFrame({"a": np.arange(len(ids)), "b": np.ones(len(ids), np.float32)}, index=index)
    loaded = load(saved([frame, frame["a"]], path)).content_
    pd.testing.assert_frame_equal(loaded[0], frame)
    pd.testing.assert_series_equal(loaded[1], frame["a"])


def test_parameters_are_kept_but_not_those_of_the_machine(path):
    loaded = load(saved(1, path, sizes=(3, 4), random_state=5, device="cuda"))
    assert loaded.get_params() == {"sizes": (3, 4), "random_state": 5, "device": "cpu"}
    assert load(saved(1, path, random_state=np.random.default_rng(0))).random_state is None


@settings(max_examples=150)
@given(st.data())
def test_any_damage_is_refused(path, data):
    content = saved({"matrix": sp.eye_array(3), "ids": ["a", "b"]}, path).read_bytes()
    at = data.draw(st.integers(0, len(content) - 1))
    changed = (
        content[:at] + bytes([content[at] ^ data.draw(st.sampled_from([1, 4, 64, 128]))]) + content[at + 1 :]
    )
    path.write_bytes(data.draw(st.sampled_from([content[:at], changed])))
    with pytest.raises(hl.InputError):
        load(path)


def test_sparse_indices_out_of_range_are_refused(path):
    matrix = sp.eye_array(3, format="csr")
    matrix.indices[0] = 99
    saved(matrix, path)
    with pytest.raises(hl.InputError, match="damaged"):
        load(path)


def test_a_newer_format_is_named(path):
    safetensors.numpy.save_file({}, path, {"hoplearn": json.dumps({"format": 99})})
    with pytest.raises(hl.InputError, match="format 99 by a newer hoplearn"):
        hl.load(path)


def test_a_kind_from_a_file_is_never_imported(path):
    modelfile.write_model_file(path, modelfile.Contents("os.system"))
    with pytest.raises(hl.InputError, match="unknown kind"):
        hl.load(path)


def test_a_failed_save_leaves_the_old_file(tmp_path):
    before = saved("old", tmp_path / "box.hop").read_bytes()
    with pytest.raises(hl.InputError, match="cannot hold a builtin_function"):
        saved(print, tmp_path / "box.hop")
    with pytest.raises(NotFittedError):
        Box().save(tmp_path / "box.hop")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


def test_a_long_value_stays_out_of_the_header_whose_size_is_limited(path):
    ids = pd.Index([("user", number) for number in range(30_000)], tupleize_cols=False)
    pd.testing.assert_index_equal(load(saved(ids, path)).content_, ids)
    assert int.from_bytes(path.read_bytes()[:8], "little") < 2000
