import numpy as np
import pandas as pd
import pytest

import hoplearn as hl
from hoplearn.apps.text.dataset import document_keys


@pytest.mark.parametrize(
    ("template", "numbers"),
    [
        ("Ticket {}: no heating", ["17", "#A-204", "INC0012345", "1,024", "2024/01/03"]),
        ("{} reset my password", ["3f2a9c1e-77b0-4d5e-8a41-0c9d2e6b7f13", "9", ""]),
        ("工单{}：无法登录", ["17", "２０４", "A202401010001"]),
        ("チケット{}番、ログインできません", ["17", "２０４"]),
        ("Заявка {} не работает принтер", ["17", "№204", "ЖК-9"]),
        ("تذكرة {} لا توجد تدفئة", ["17", "٢٠٤", "۴۵"]),
        ("टिकट {} बिजली नहीं है", ["17", "२०४"]),
        ("ใบงาน{}ไฟดับ", ["17", "๒๐๔"]),
    ],
)
def test_a_text_under_another_number_is_a_copy(template, numbers):
    keys = document_keys([template.format(number) for number in numbers])
    assert (len(set(keys[:, 0])), len(set(keys[:, 1]))) == (1, len(numbers))


@pytest.mark.parametrize(
    "texts",
    [
        ["Error 404", "Error 500"],
        ["1 star", "5 star"],
        ["w1 w2 w3 and w4 w5 w6", "w1 w2 w3 and w4 w5 w7"],
        ["工单17无法登录系统", "工单17无法打印文件"],
    ],
)
def test_texts_that_differ_in_their_content_are_no_copies(texts):
    assert len(set(document_keys(texts)[:, 0])) == len(texts)


@pytest.mark.parametrize("name", ["R8", "mr"])
def test_real_texts_of_different_classes_are_not_merged(shared, name):
    rows = hl.read_texts(shared / f"data/{name}/corpus/{name}.txt", labels=shared / f"data/{name}/{name}.txt")
    keys = document_keys(rows["text"].tolist())
    distinct = pd.DataFrame({"first": keys[:, 0], "label": rows["label"]})[~pd.Index(keys[:, 1]).duplicated()]
    assert distinct.groupby("first")["label"].nunique().max() == 1
    assert np.mean(distinct["first"].duplicated()) < 0.001
