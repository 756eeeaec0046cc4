"""Labels for samples that go by several names: a path, a file name, a hash."""

import re
import unicodedata

import numpy as np
import pandas as pd

from hoplearn.core.errors import examples
from hoplearn.io.call_tables import LABEL, SAMPLE
from hoplearn.io.options import ReadOptions
from hoplearn.io.sources import tell
from hoplearn.io.tables import Column, TableSource, read_table
from hoplearn.io.traces import api_name

_NO_LABEL = ("", "na", "n/a", "nan", "null", "?", "unlabelled", "unlabeled")


def join_labels(
    source: TableSource, aliases: list[list[str]], label: Column | None, ordered: bool, options: ReadOptions
) -> np.ndarray:
    """Return each sample's label, by the first of its aliases that the file lists; "" if there is none.

    Samples that are `ordered` may also be labelled by a list without ids.
    """
    known = pd.Index([alias for names in aliases for alias in names], dtype="str")
    assumed = options.get("assume_header") or False
    table = read_table(
        source, (*SAMPLE, *LABEL), ids=known, encoding=options.get("encoding"), assume_header=assumed
    )
    if table.width == 1:
        if not ordered:
            raise table.error("there is only one column. Reports need an id and a label in each row.")
        if len(table) != len(aliases):
            raise table.error(
                f"there are {len(table):,} labels for {len(aliases):,} samples. Add a column of ids."
            )
        return table.text(0)
    at = table.locate({"sample": SAMPLE, "label": LABEL}, given={"label": label})
    keys = [re.sub(r"^(\./)+", "", name.replace("\\", "/")).casefold() for name in table.text(at["sample"])]
    listed = pd.Series(tidy_labels(table.text(at["label"])), keys).dropna()
    if listed.empty:
        raise table.error(f"the column {table.names[at['label']]!r} holds no labels. Fill it in.")
    if (conflicts := listed.groupby(level=0).transform("nunique") > 1).any():
        raise table.error(f"{examples(listed.index[conflicts].unique())} have several labels. Keep one each.")
    # A path that starts further up than the folder that was given still ends in the report's own.
    tails = listed[listed.index.str.contains("/")].rename(lambda path: path.partition("/")[2])
    names = listed.rename(lambda path: path.rpartition("/")[2])
    by_key = {
        **names[~names.index.duplicated(keep=False)],
        **tails[~tails.index.duplicated(keep=False)],
    } | listed.to_dict()
    found = [
        next((by_key[one] for one in map(str.casefold, names) if one in by_key), "") for names in aliases
    ]
    if (missing := found.count("")) == len(found):
        raise table.error(f"no id here ({examples(keys)}) is that of a sample, such as {aliases[0][0]!r}.")
    if (spare := listed.index.nunique() - (len(found) - missing)) > 0:
        tell(table.name, [f"{spare:,} labels belong to no sample."])
    return np.array(found, object)


def tidy_labels(labels: np.ndarray) -> np.ndarray:
    """Give one spelling to labels that differ in case, a closing period, or as 1 and 1.0. Gaps are None."""
    codes, written = pd.factorize(labels)
    spellings: dict[str, str | None] = dict.fromkeys(_NO_LABEL)
    plain = [unicodedata.normalize("NFKC", text).rstrip(".") for text in written]
    plain = [
        api_name(text.replace(",", ".")) if re.fullmatch(r"\d[\d.,eE+]*", text) else text for text in plain
    ]
    if len({text.casefold() for text in plain} - {*_NO_LABEL, "unknown"}) == 2:
        spellings["unknown"] = None  # Beside benign and malware it is no family, and may well be benign.
    return np.array([spellings.setdefault(text.casefold(), text) for text in plain], object)[codes]
