import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hoplearn as hl


@pytest.mark.parametrize(
    "content",
    [
        "user,item,rating\n007,NA,4.5\n8,b,0\n9,b,\n",
        "timestamp,Stars,movieId,userId\n1,4.5,NA,007\n2,0,b,8\n",
        "007\tNA\t4.5\t881250949\n8\tb\t0\t881250950\n",
        "007\tNA\t881250949\t4.5\n8\tb\t881250950\t0\n",
        "id,reader,title,timestamp,mark\n1,007,NA,881250949,4.5\n2,8,b,881250950,0\n",
        "reader,title,when,mark\n007,NA,881250949,4.5\n8,b,881250930,0\n9,b,881250960,\n",
        "item_id:token\tuser_id:token\trating:float\nNA\t007\t4.5\nb\t8\t0\n",
        "电影编号,评分,用户编号\nNA,4.5,007\nb,0,8\n",
        "007::NA::4.5::881250949\n8::b::0::881250950\n",
        '"User-ID";"ISBN";"Book-Rating"\n"007";"NA";"4,5"\n"8";"b";"0"\n',
    ],
)
def test_usual_layouts(tmp_path, content):
    (tmp_path / "r.dat").write_text(content, "utf-8")
    expected = [["007", "NA", 4.5, "train"], ["8", "b", 0, "train"]]
    assert hl.read_ratings(tmp_path / "r.dat").iloc[:, :4].to_numpy().tolist() == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("user,rating,split\na,4,train\n", "holds the item"),
        ("user,item,timestamp\na,b,881250949\n", "holds the rating"),
        ("user,item,seen\na,b,881250949\na,c,881250930\nb,c,881250960\n", "holds the rating"),
        ("user,item\na,b\n", "holds the rating"),
        ("user,item,rating\na,b,4\na,c,good\n", "line 3"),
        ("user,item,rating\na,b,4\n,c,3\n", "line 3"),
        ("user,item,rating,split\na,b,4,train\na,c,3,tset\n", "'tset' is not train"),
        ("user," + ",".join("abcdefghij") + "\nann" + ",1" * 10 + "\n", "a row for each rating"),
    ],
)
def test_faults_are_named(tmp_path, content, message):
    (tmp_path / "r.csv").write_text(content, "utf-8")
    with pytest.raises(hl.InputError, match=message):
        hl.read_ratings(tmp_path / "r.csv")


@given(st.permutations(["rating", "userId", "ISBN", "date", "split"]))
def test_the_order_of_columns_changes_nothing(order):
    table = pd.DataFrame({"userId": [1, 2], "ISBN": [2, 3], "rating": [3, 4], "date": "2024-01-31"})
    rows = hl.read_ratings(table.assign(split=["train", "test"])[order])
    assert "time" in rows
    assert rows.iloc[:, :4].to_numpy().tolist() == [[1, 2, 3, "train"], [2, 3, 4, "test"]]
