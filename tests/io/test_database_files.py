"""Databases from folders, workbooks and SQLite files, and what `info` says about them."""

import contextlib
import sqlite3
from pathlib import Path

import pandas as pd
import pytest

import hoplearn as hl
from hoplearn.io.database.files import is_database
from tests.io.test_database import Maker, contents, shop

TABLES, *SCHEMA = shop(Maker())


def write(folder, **files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / ".".join(name.rsplit("_", 1))).write_text(text)
    return folder


def write_workbook(path, **sheets):
    with pd.ExcelWriter(path) as book:
        for name, rows in sheets.items():
            rows.to_excel(book, sheet_name=name, index=False)
    return path


@pytest.fixture
def folder(tmp_path):
    folder = write(
        tmp_path / "shop", README_txt="Hello, world\n", empty_csv="id,user_id\n", labels_csv="id,label\n1,a\n"
    )
    write(folder / "tasks", churn_csv="id,y\n1,0\n")
    TABLES["customers"].to_csv(folder / "customers.csv")
    TABLES["orders"].to_csv(folder / "orders.tsv.gz", sep="\t", index=False)
    TABLES["products"].to_parquet(folder / "products.parquet")
    write_workbook(folder / "order_lines.xlsx", Sheet1=TABLES["order_lines"])
    return folder


def test_every_source_gives_the_same_database(folder, tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "my #1 shop.db")) as file:
        for name, rows in TABLES.items():
            rows.to_sql(name, file, index=False)
    for path in (tmp_path / "my #1 shop.db", write_workbook(tmp_path / "shop.xlsx", **TABLES), folder):
        with hl.collect_notes() as notes:
            db = hl.read_database(path)
        assert is_database(path) and [db.keys, db.links, db.times] == SCHEMA
        assert contents(db) == contents(hl.Database(TABLES))
    assert all(any(name in note for note in notes) for name in ("README.txt", "empty.csv", "labels.csv"))
    assert "orders" not in hl.read_database(folder, leave_out=[folder / "orders.tsv.gz"]).tables


def test_what_sqlite_declares_counts(tmp_path):
    with contextlib.closing(sqlite3.connect(path := tmp_path / "odd.sqlite")) as file:
        file.executescript("""
            CREATE TABLE "the ""cast" (n INTEGER PRIMARY KEY AUTOINCREMENT, photo BLOB);
            CREATE TABLE parts (who REFERENCES "THE ""CAST", play, PRIMARY KEY (who, play));
            CREATE TABLE unused (id PRIMARY KEY, who REFERENCES "the ""cast" (n));
            INSERT INTO "the ""cast" VALUES (1, x'00ff'), (9007199254740993, NULL);
            INSERT INTO parts VALUES (9007199254740993, 'Lear'), (NULL, 'Lear'), (1, 7);
        """)
    before, db = path.read_bytes(), hl.read_database(path)
    assert db.keys == {'the "cast': "n", "unused": "id"} and list(db.links) == ["parts.who", "unused.who"]
    assert db.references(db.edges[0]).tolist() == [1, -1, 0] and path.read_bytes() == before
    path.write_bytes(before[:200])
    with pytest.raises(hl.InputError, match="cannot be read"):
        hl.read_database(path)


def test_tables_without_a_header_are_linked_by_their_names_and_values(tmp_path):
    folder = write(
        tmp_path,
        paper_txt="1\tOn graphs\n2\tOn trees\n3\tOn paths\n",
        author_txt="1\tAnn Lee\n7\tBo Wu\n",
        paper_author_txt="7\t1\n7\t2\n1\t3\n",
        paper_paper_txt="2\t1\n3\t1\n",
    )
    db = hl.read_database(folder)
    assert [db.references(link).tolist() for link in db.edges] == [[1, 1, 0], [0, 1, 2], [1, 2], [0, 0]]
    more = write(tmp_path / "more", paper_author_txt="7\t3\n")
    assert db.updated(hl.read_database(more, like=db)).references(db.edges[1]).tolist() == [0, 1, 2, 2]


def test_further_rows_are_read_under_the_same_schema(tmp_path):
    old = write(tmp_path / "old", users_csv="id,zip,age,joined\n1,01,30,31/01/2024\n2,AB,\\N,01/01/2024\n")
    db = hl.read_database(write(old, visits_csv="user_id,page\n1,home\n1,cart\n"))
    new = write(
        tmp_path / "new", USERS_csv="Joined,ID,Zip,Age\n01/02/2024,3,12,\n", visits_csv="user_id,page\n"
    )
    for path in (new, write(tmp_path / "one", monday_csv=(new / "USERS.csv").read_text()) / "monday.csv"):
        later = hl.read_database(path, like=db)
        assert later.tables["users"].dtypes.equals(db.tables["users"].dtypes) and later.links == db.links
        assert db.updated(later).columns("users").loc[2, ["zip", "joined"]].tolist() == [
            "12",
            pd.Timestamp("2024-02-01"),
        ]


def test_what_info_prints_can_be_pasted_and_changed(cli, folder):
    facts = cli("info", "shop", "--json").json
    assert [(one["table"], one["rows"]) for one in facts["tables"]] == sorted(
        (n, len(t)) for n, t in TABLES.items()
    )
    assert [link["match_rate"] for link in facts["links"]] == [1, 1, 1]
    pasted = "#" + cli("info", "shop", "--plot", "shop.svg").out.partition("#")[2]
    assert all(f">{table['table']}</text>" in Path("shop.svg").read_text() for table in facts["tables"])
    (folder / "hoplearn.toml").write_text(pasted)
    assert cli("info", "shop", "--json").json["statements"] == facts["statements"]
    (folder / "hoplearn.toml").unlink()
    write(folder.parent, shop_toml='[links]\norders.customer = "none"\n[keys]\nlabels = "id"\n')
    db = hl.read_database(folder)
    assert "orders.customer" not in db.links and "labels" in db.tables
    for text, message in (
        ("[link]", "Did you mean 'links'"),
        ("keys = 1", "a section"),
        ("[keys", "invalid TOML"),
    ):
        write(folder, hoplearn_toml=text)
        assert message in cli("info", "shop").err


def test_graphs_are_still_graphs(cli, tmp_path):
    edges, nodes = pd.DataFrame({"source": ["a", "b"], "target": ["b", "c"]}), pd.DataFrame({"id": [*"abc"]})
    write_workbook(tmp_path / "g.xlsx", Nodes=nodes, Edges=edges)
    write_workbook(tmp_path / "h.xlsx", people=nodes, friends=edges)
    assert cli("info", "g.xlsx", "--json").json["edges"] == 2
    assert cli("info", "h.xlsx", "--json").json["links"][0]["to"] == "people"
    assert cli("info", "h.xlsx", "--sheet", "friends", "--json").json["edges"] == 2
    write(
        tmp_path / "set",
        ring_csv="source,target\na,b\nb,c\n",
        star_csv="source,target,weight\na,b,1\na,c,2\n",
    )
    assert cli("info", "set", "--json").json["graphs"] == 2
    assert not any(
        map(is_database, [tmp_path / "g.xlsx", tmp_path / "set/ring.csv", "karate", "-", "x" * 5000])
    )


def test_a_broken_table_is_named(cli, folder):
    write(folder, stock_csv="sku,n\nP1,2\nP2,3\nP3,4,5\n")
    assert "stock.csv, line 4" in cli("info", "shop").err
    with pytest.raises(hl.InputError, match="no such file"):
        hl.read_database(folder / "missing")


def test_real_databases(shared):
    bank, races, papers = (hl.read_database(shared / "data" / name) for name in ("bank", "ergast-f1", "dblp"))
    assert bank.times == {"accounts": "signup_date", "transactions": "timestamp"} and len(bank.links) == 4
    assert (len(races.keys), len(races.links), races.times) == (10, 14, {"races": "date"})
    assert {link["match_rate"] for link in papers.describe()["links"]} == {1} and len(papers.links) == 6
    bank = bank.without({"accounts": ["is_fraud"]})
    later = bank.updated(hl.read_database(shared / "data/bank-next-day", like=bank))
    assert len(later.ids("accounts")) == 13_000
