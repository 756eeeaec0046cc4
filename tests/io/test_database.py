"""Databases from DataFrames: what is found, what is stated, and further rows."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hoplearn as hl
from hoplearn.core.packing import pack, unpack
from hoplearn.io.database import Link


class Maker:
    """Seeded columns for made-up tables."""

    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)

    def pick(self, values, n, blank=0.0):
        picked = pd.Series(self.rng.choice(np.asarray(values), n))
        return picked.where(self.rng.random(n) >= blank) if blank else picked

    def dates(self, n, start="2024-01-01"):
        return (pd.Timestamp(start) + pd.to_timedelta(self.rng.integers(0, 10**7, n), "s")).astype("str")


def ids(n, prefix=None):
    return np.arange(1, n + 1) if prefix is None else np.array([f"{prefix}{one}" for one in range(n)])


def frames(**tables):
    return {name: pd.DataFrame(columns) for name, columns in tables.items()}


def shop(m):
    tables = frames(
        customers={
            "id": ids(60),
            "age": m.pick(range(18, 60), 60),
            "orders": m.pick(range(1, 30), 60),
            "birth_date": m.dates(60, "1980-01-01"),
            "signup_date": m.dates(60, "2023-01-01"),
            "last_login": m.dates(60),
        },
        products={"sku": ids(40, "P"), "price": m.rng.random(40), "updated_at": m.dates(40)},
        orders={
            "order_id": ids(200),
            "customer": m.pick(ids(60), 200),
            "order_number": m.pick(ids(5), 200),
            "order_date": m.dates(200),
            "shipped_at": m.dates(200, "2024-02-01"),
        },
        order_lines={
            "order_id": m.pick(ids(200), 500),
            "sku": m.pick(ids(40, "P"), 500),
            "quantity": m.pick(ids(9), 500),
        },
    )
    keys = {"customers": "id", "products": "sku", "orders": "order_id"}
    links = {"orders.customer": "customers", "order_lines.order_id": "orders", "order_lines.sku": "products"}
    return tables, keys, links, {"customers": "signup_date", "orders": "order_date"}


def forum(m):
    def rows(n, **columns):
        return {"Id": ids(n), "CreationDate": m.dates(n), **columns}

    users, posts = ids(50), ids(120)
    tables = frames(
        Users=rows(50, Reputation=m.pick(users, 50), LastAccessDate=m.dates(50), AccountId=users + 9000),
        Posts=rows(
            120,
            OwnerUserId=m.pick(users, 120, 0.1),
            ParentId=m.pick(posts, 120, 0.5),
            AcceptedAnswerId=m.pick(posts, 120, 0.8),
            PostTypeId=m.pick([1, 2], 120),
            AnswerCount=m.pick(ids(40), 120),
            ClosedDate=m.pick(m.dates(9), 120, 0.9),
        ),
        Comments=rows(200, PostId=m.pick(posts, 200), UserId=m.pick(users, 200), Score=m.pick(ids(9), 200)),
        Votes=rows(300, PostId=m.pick(posts, 300), VoteTypeId=m.pick(ids(9), 300)),
    )
    links = dict.fromkeys(["Posts.OwnerUserId", "Comments.UserId"], "Users")
    links |= dict.fromkeys(
        ["Posts.ParentId", "Posts.AcceptedAnswerId", "Comments.PostId", "Votes.PostId"], "Posts"
    )
    return tables, dict.fromkeys(tables, "Id"), links, dict.fromkeys(tables, "CreationDate")


def payments(m):
    """One table, whose ends have no table, and whose time is in steps."""
    columns = {"step": m.pick(ids(30), 200), "type": m.pick(["CASH_IN", "DEBIT", "PAYMENT"], 200)}
    columns |= {"nameOrig": ids(200, "C"), "nameDest": m.pick(ids(50, "M"), 200)}
    columns |= {name: m.pick(ids(500), 200) for name in ("oldbalanceOrig", "oldbalanceDest")}
    links = dict.fromkeys(["payments.nameOrig", "payments.nameDest"], "node")
    return frames(payments=columns), {}, links, {"payments": "step"}


def bank(m):
    """Every id is a small whole number, so only names tell links from counts."""
    tables = frames(
        accounts={"account_id": ids(80), "branch_id": m.pick(ids(6), 80), "target": m.pick([0, 1], 80)},
        branches={"id": ids(6), "staff": m.pick(ids(6), 6), "altitude": [1, 3, 8, 20, 70, 9000]},
        transfers={
            "txn_id": ids(300),
            "sender": m.pick(ids(80), 300),
            "receiver": m.pick(ids(80), 300),
            "sender_age": m.pick(ids(80), 300),
            "amount": m.pick(ids(80), 300),
            "ts": m.pick(np.arange(1_700_000_000, 1_700_900_000), 300),
        },
        logins={"account_id": m.pick(ids(80), 200), "device_id": m.pick(ids(80), 200), "day": m.dates(200)},
        devices={"account_id": m.pick(ids(80), 100), "device_id": m.pick(ids(80), 100)},
    )
    keys = {"accounts": "account_id", "branches": "id", "transfers": "txn_id"}
    links = dict.fromkeys(["transfers.sender", "transfers.receiver"], "accounts")
    for table in ("logins", "devices"):
        links |= {f"{table}.account_id": "accounts", f"{table}.device_id": "device"}
    return tables, keys, links | {"accounts.branch_id": "branches"}, {"transfers": "ts", "logins": "day"}


def company(m):
    """Links form a cycle, and time is in years."""
    tables = frames(
        employees={"id": ids(50), "manager_id": m.pick(ids(5), 50, 0.1), "department_id": m.pick(ids(8), 50)},
        departments={"id": ids(8), "manager_id": m.pick(range(20, 50), 8)},
        reviews={"employeeid": m.pick(ids(50), 90), "year": m.pick(range(2015, 2025), 90)},
    )
    links = dict.fromkeys(
        ["employees.manager_id", "departments.manager_id", "reviews.employeeid"], "employees"
    )
    keys = {"employees": "id", "departments": "id"}
    return tables, keys, links | {"employees.department_id": "departments"}, {"reviews": "year"}


def marketplace(m):
    """The tables' names have a prefix and a suffix, and each order has a customer of its own."""
    tables = frames(
        shop_customers_data={"customer_id": ids(50, "c"), "city": m.pick(["Rio", "Lima", "Quito"], 50)},
        shop_orders_data={"order_id": ids(50, "o"), "customer_id": ids(50, "c"), "purchased": m.dates(50)},
        shop_order_items_data={"order_id": m.pick(ids(50, "o"), 90), "seller_id": m.pick(ids(20, "s"), 90)},
    )
    keys = {"shop_customers_data": "customer_id", "shop_orders_data": "order_id"}
    links = {
        "shop_orders_data.customer_id": "shop_customers_data",
        "shop_order_items_data.order_id": "shop_orders_data",
        "shop_order_items_data.seller_id": "seller",
    }
    return tables, keys, links, {"shop_orders_data": "purchased"}


def cards(m):
    """Clients are users, half of the payees are elsewhere, and no device has been shared yet."""
    tables = frames(
        users={"id": ids(50), "num_cards": m.pick(ids(5), 50)},
        cards={"id": ids(120), "client_id": m.pick(ids(50), 120), "expires": m.dates(120)},
        charges={"card": m.pick(ids(120), 200), "payee": m.pick(ids(70), 200), "device_id": ids(200, "d")},
    )
    links = {"cards.client_id": "users", "charges.card": "cards", "charges.device_id": "device"}
    return tables, {"users": "id", "cards": "id"}, links | {"charges.payee": "users"}, {}


def flights(m):
    """Only values show the key, and the links to it."""
    codes = ids(30, "AP")
    tables = frames(
        airports={"id": ids(30), "iata": codes, "name": ids(30, "Airport ")},
        flights={"leaves": m.pick(codes, 90), "lands": m.pick(codes, 90), "departure": m.dates(90)},
    )
    links = dict.fromkeys(["flights.leaves", "flights.lands"], "airports")
    return tables, {"airports": "iata"}, links, {"flights": "departure"}


def chinese(m):
    """Names have no spaces."""
    transfers = {name: m.pick(ids(50), 90) for name in ("付款账户", "收款账户", "金额")}
    tables = frames(
        账户={"账户编号": ids(50), "年龄": m.pick(ids(50), 50)}, 转账=transfers | {"时间": m.dates(90)}
    )
    return tables, {"账户": "账户编号"}, {"转账.付款账户": "账户", "转账.收款账户": "账户"}, {"转账": "时间"}


def export(m):
    """One table, whose name says nothing."""
    return frames(data={"customer_id": ids(60), "age": m.pick(ids(60), 60)}), {"data": "customer_id"}, {}, {}


SHAPES = [export, chinese, shop, forum, payments, bank, company, marketplace, cards, flights]


def shuffled(tables, rng):
    return {
        name: tables[name].sample(frac=1, random_state=rng).sample(frac=1, axis=1, random_state=rng)
        for name in map(str, rng.permutation(list(tables)))
    }


def contents(db):
    """Everything that a model reads, in the database's own order."""
    places = {kind: np.append(np.argsort(db.order(kind)), -1) for kind in db.kinds}
    found = {link: places[link.kind][db.references(link)][db.order(link.table)].tolist() for link in db.edges}
    for kind in db.kinds:
        times = db.row_times(kind)
        found[kind] = db.columns(kind).iloc[db.order(kind)].to_csv(index=False, float_format="%.9g")
        found[kind, "times"] = None if times is None else np.nan_to_num(times[db.order(kind)]).tolist()
    return found


def reopened(db):
    arrays = {}
    return unpack(json.loads(json.dumps(pack(db, "db", arrays))), arrays)


@pytest.mark.parametrize("shape", SHAPES)
def test_usual_shapes_are_understood_in_any_order_and_as_text(shape):
    tables, *schema = shape(Maker())
    db = hl.Database(tables)
    assert [db.keys, db.links, db.times] == schema
    assert contents(hl.Database(shuffled(tables, np.random.default_rng(1)))) == contents(db)
    assert contents(hl.Database({name: rows.astype("str") for name, rows in tables.items()})) == contents(db)
    assert contents(reopened(db)) == contents(db.updated(tables)) == contents(db)


@settings(max_examples=12)
@given(
    st.lists(
        st.sampled_from(["shop", "company", "box", "status", "movie", "order_line"]),
        min_size=2,
        max_size=4,
        unique=True,
    ),
    st.sampled_from(["{}_id", "{}Id", "{} ID"]),
    st.booleans(),
    st.booleans(),
    st.integers(0, 99),
)
def test_made_up_schemas_are_found_again(things, pattern, are_numbers, has_plain_keys, seed):
    m, tables, keys, links = Maker(seed), {}, {}, {}
    plural = {"company": "companies", "box": "boxes", "status": "statuses"}
    table_of = {thing: plural.get(thing, f"{thing}s") for thing in things}
    own = {thing: ids(m.rng.integers(5, 40), None if are_numbers else thing[:2]) for thing in things}
    for thing, table in table_of.items():
        n, keys[table] = len(own[thing]), "id" if has_plain_keys else pattern.format(thing)
        tables[table] = pd.DataFrame({keys[table]: own[thing], "size": m.pick(ids(5), n)})
        for other in (other for other in things if m.rng.random() < 0.5):
            column = pattern.format("parent" if other == thing else other)
            tables[table][column] = m.pick(own[other], n, 0.2)
            links[f"{table}.{column}"] = table_of[other]
    db = hl.Database(shuffled(tables, m.rng))
    assert (db.keys, db.links, db.times) == (keys, links, {})


@pytest.fixture
def small():
    return frames(
        accounts={"account_id": ["007", "NA", "7"], "age": [30, 40, 50], "zip": ["01", "02", "NA"]},
        transfers={
            "sender": ["007", "NA", "7", "NA"],
            "receiver": ["NA", "x9", None, "007"],
            "amount": [-1.5, 2, 3, 4],
            "time": ["2024-01-03T01:00+01:00", "2024-01-02T00:00Z", None, "2024-01-01T00:00Z"],
        },
    )


def test_a_small_database_by_hand(small):
    with hl.collect_notes() as notes:
        db = hl.Database(small)
    assert db.kinds == ["accounts", "transfers"]
    assert db.ids("accounts").tolist() == ["007", "NA", "7", "x9"]
    assert db.references(Link("transfers", "receiver", "accounts")).tolist() == [1, 3, -1, 0]
    assert db.columns("accounts").to_csv(index=False).split() == [
        "age,zip",
        "30.0,01",
        "40.0,02",
        "50.0,NA",
        ",",
    ]
    days = (db.row_times("transfers") - db.as_times(pd.Index(["2024-01-01"]))) / 86400
    np.testing.assert_array_equal(days, [2, 1, np.nan, 0])
    assert db.order("transfers").tolist() == [3, 1, 0, 2]
    assert db.row_times("accounts") is None
    assert db.describe()["links"][0]["match_rate"] == pytest.approx(2 / 3)
    assert "accounts: 3 rows; key account_id." in notes and "'x9'" in notes[-1]
    assert "time time; receiver -> accounts; sender -> accounts" in repr(db)


def test_ids_join_however_pandas_typed_them():
    users = pd.DataFrame({"age": [5, 6, 7]}, pd.Index([1, 2, 2**60 + 1], name="user_id"))
    forms = [
        ["1", "2", None],
        [1.0, 2.0, np.nan],
        ["1.0", "2.0", ""],
        ["1,0", "2,0", ""],
        [1, "2", "NULL"],
        ["1", "2", "NA"],
    ]
    for column in (*forms, pd.Categorical([1, 2, None]), pd.array([1, 2, None], "Int64")):
        db = hl.Database({"users": users, "visits": pd.DataFrame({"user_id": column}, [7, 5, 9])})
        assert db.references(*db.edges).tolist() == [0, 1, -1]
        assert (db.ids("users").tolist(), db.ids("visits").tolist()) == ([1, 2, 2**60 + 1], [7, 5, 9])


def test_columns_as_they_come():
    columns = {
        "version": ["1.2.3", "10.14.1"] * 20,
        "card": ["4000123412341234567"] * 40,
        "member": ["yes", "no"] * 20,
        "price": ["1.5", "\\N", "N/A", "2"] * 9 + ["3"] * 3 + ["ask"],
        "ratio": [np.inf] + [0.5] * 39,
        "grade": ["1", "R"] * 20,
        "code": pd.Categorical([5, 6] * 20),
        "expiry": ["31/12/2030", "0000-00-00"] * 20,
        "born": ["01/02/1990"] * 40,
        "wait": pd.to_timedelta([1, 2] * 20, "h"),
        "tags": [["a", "b"], []] * 20,
        "blank": [None] * 40,
    }
    with hl.collect_notes() as notes:
        db = hl.Database(frames(things=columns))
    found = db.columns("things")
    assert list(found.select_dtypes("number")) == ["price", "ratio"] and not db.times
    assert found["born"][0] == pd.Timestamp("1990-02-01") and found["expiry"].isna().sum() == 20
    assert found["price"].isna().sum() == 19 and any("'ask'" in note for note in notes)
    later = db.like(frames(things=columns | {"expiry": "02/03/2031"})).tables["things"]
    assert later["expiry"][0] == pd.Timestamp("2031-03-02")
    pd.testing.assert_frame_equal(reopened(db).columns("things"), found)


def test_a_row_takes_the_time_of_the_latest_row_that_it_refers_to():
    tables = frames(
        races={"race_id": [1, 2], "date": ["2024-01-01", "2024-01-03"], "time": ["12:00:00", "\\N"]},
        drivers={"driver_id": [1, 2], "joined": ["2024-01-02", "2023-01-01"], "dob": ["1990-01-01"] * 2},
        results={"result_id": [1, 2, 3], "race_id": [1, 1, 2], "driver_id": [1, 2, 2], "lap_id": [1, 2, 1]},
        laps={"lap_id": [1, 2], "result_id": [3, 2]},
        awards={"driver_id": [1], "year": [2023]},
    )
    db = hl.Database(tables)
    days = {kind: (db.row_times(kind) - db.as_times(pd.Index([2024]))) / 86400 for kind in db.kinds}
    assert (days["results"].tolist(), days["laps"].tolist()) == ([1, 0.5, 2], [2, 0.5])
    assert -0.001 < days["awards"][0] < 0
    assert hl.Database(tables, times={"races": "date"}).row_times("races")[0] % 86400 == 0


def test_of_equal_candidates_the_later_is_the_time():
    trips = {"pickup": ["2024-01-01", "2024-01-05"], "dropoff": ["2024-01-02", "2024-01-06"]}
    with hl.collect_notes() as notes:
        assert hl.Database(frames(trips=trips)).times == {"trips": "dropoff"}
    assert "no row is seen too early" in notes[0]


def test_what_is_stated_wins(small):
    db = hl.Database(small, links={"transfers.receiver": None, "accounts.zip": "area"}, times="none")
    assert (db.links, db.times) == ({"accounts.zip": "area", "transfers.sender": "accounts"}, {})
    assert db.ids("area").tolist() == ["01", "02", "NA"]
    assert hl.Database(small, keys={"accounts": "none"}, links="none").keys == {}
    tables = frames(users={"id": [1, 2]}, profiles={"id": [2, 3], "bio": ["a", "b"]})
    db = hl.Database(tables, keys={"profiles": "id"}, links={"profiles.id": "users"})
    db = reopened(db).updated(frames(profiles={"id": [3, 1], "bio": ["c", "d"]}))
    assert (db.ids("profiles").tolist(), db.references(*db.edges).tolist()) == ([2, 3, 1], [1, 2, 0])


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ({"keys": {"acounts": "id"}}, "Did you mean 'accounts'"),
        ({"keys": {"accounts": "nr"}}, "The key of accounts must be one of"),
        ({"keys": {"transfers": "sender"}, "links": "none"}, "repeats 'NA'"),
        ({"keys": {"transfers": "receiver"}}, "'receiver' is empty"),
        ({"keys": ["account_id"]}, "must be a dictionary"),
        ({"links": {"sender": "accounts"}}, "transfers.sender"),
        ({"links": {"transfers.sender": "acounts"}}, "Did you mean 'accounts'"),
        ({"links": {"transfers.amount": "accounts"}}, "cannot refer to accounts"),
        ({"links": {"accounts.zip": "transfers"}, "keys": {"transfers": None}}, "has no key"),
        ({"links": {"accounts.zip": 3}}, "must name a table"),
        ({"times": {"transfers": "sender"}}, "cannot be a time"),
        ({"times": {"accounts": "zip"}}, "is not a date"),
        ({"times": {"accounts": "age"}}, "mix dates and steps"),
    ],
)
def test_stated_nonsense_is_refused(small, stated, message):
    with pytest.raises(hl.InputError, match=message):
        hl.Database(small, **stated)


def test_faults_in_the_tables_are_named(small):
    accounts = small["accounts"]
    assert len(hl.Database(small | {"accounts": accounts.iloc[[0, 1, 2, 0]]}).tables["accounts"]) == 3
    with pytest.raises(hl.InputError, match="'account_id' repeats '007'"):
        hl.Database(small | {"accounts": pd.concat([accounts, accounts[:1].assign(age=1)])})
    with pytest.raises(hl.InputError, match="'soon'"):
        hl.Database(frames(events={"time": ["2024-01-01"] * 30 + ["soon"]}))
    with pytest.raises(hl.InputError, match=r"cars.owner_id may refer to any of 'clubs', 'firms'"):
        hl.Database(frames(clubs={"id": ids(9)}, firms={"id": ids(9)}, cars={"owner_id": [1, 5, 5, 9]}))
    for tables in ({}, "bank/", {"a": [1]}, {"a": pd.DataFrame()}):
        with pytest.raises(hl.InputError):
            hl.Database(tables)


def test_an_empty_table_keeps_its_place(small):
    db = hl.Database(small)
    empty = hl.Database(small | {"transfers": small["transfers"][:0]}, db.keys, db.links, db.times)
    assert len(empty.order("transfers")) == 0
    assert contents(reopened(empty).updated(small)) == contents(db)


@settings(max_examples=8)
@given(st.sampled_from([shop, forum, payments, bank]), st.floats(0.3, 0.9), st.booleans())
def test_new_rows_or_a_whole_export_give_the_whole_database(shape, share, is_export):
    whole = hl.Database(tables := shape(Maker())[0])
    tables = {
        name: rows.iloc[whole.order(name)[whole.order(name) < len(rows)]] for name, rows in tables.items()
    }
    old = {name: rows[: int(share * len(rows))] for name, rows in tables.items()}
    new = tables if is_export else {name: rows[len(old[name]) :] for name, rows in tables.items()}
    db = hl.Database(old, whole.keys, whole.links, whole.times)
    for name in db.times:  # Later rows leave the order of earlier ones as it is.
        assert db.order(name)[: len(old[name])].tolist() == list(range(len(old[name])))
    assert contents(db.updated(new)) == contents(whole)


def test_honest_repeats_stay_and_known_rows_are_not_counted_twice():
    def n_rows(old, new, **stated):
        buys = [pd.DataFrame({"user_id": list(users), "n": 1, **stated}) for users in (old, new)]
        return len(hl.Database({"buys": buys[0]}).updated({"buys": buys[1]}).tables["buys"])

    assert n_rows("aabc", "aaabcd") == 6  # A whole export.
    assert n_rows("aabc", "add") == 7  # Further purchases.
    assert n_rows("aabc", "cdd", time="2024-01-01") == 6  # An export that overlaps.
    assert n_rows("abc", "cd") == 4  # A set of pairs.


def test_a_whole_export_brings_changed_values(small):
    db, changed = hl.Database(small), small["transfers"].assign(amount=[-1.5, 2, 3, 9])
    assert db.updated({"transfers": changed}).tables["transfers"]["amount"].tolist() == [-1.5, 2, 3, 9]
    assert len(db.emptied("transfers").updated({"transfers": changed[:1]}).ids("transfers")) == 1


def test_the_earlier_schema_wins_over_new_rows(small):
    db = hl.Database(small)
    row = frames(Accounts={"ZIP": [12], "Age": [None], "Account ID": [7], "label": [1]}, other={"x": [1]})
    for newer in (row, hl.Database(row)):
        with hl.collect_notes() as notes:
            accounts = db.updated(newer).tables["accounts"]
        assert accounts["account_id"].tolist() == ["007", "NA", "7"] and accounts["zip"][2] == "12"
        assert accounts["age"].dtype == float and "other" in notes[0] and "'label'" in notes[1]
    with pytest.raises(hl.InputError, match="accounts lack 'zip'"):
        db.updated({"accounts": small["accounts"].drop(columns="zip")})
    with pytest.raises(hl.InputError, match="'old' in column 'age'"):
        db.updated({"accounts": small["accounts"].assign(age="old")})
    with pytest.raises(hl.InputError, match="None of 'other'"):
        db.updated({"other": row["other"]})
    assert db.tables["accounts"]["age"].tolist() == [30, 40, 50]


def test_leaving_out_columns(small):
    db = hl.Database(small).without({"transfers": ["sender", "time"]})
    assert (db.links, db.times) == ({"transfers.receiver": "accounts"}, {})
    with pytest.raises(hl.InputError, match="key"):
        db.without({"accounts": ["account_id"]})


def test_frames_are_packed_as_arrays():
    n, arrays = 5000, {}
    texts = pd.Series(ids(n, "é"), dtype="str").where(np.arange(n) % 3 > 0)
    zoned = pd.date_range("2024-03-30", periods=n, freq="h", tz="Europe/Paris")
    frame = pd.DataFrame({"text": texts, "link": texts.astype("category"), "zoned": zoned}).iloc[7:]
    header = json.dumps(pack(frame, "frame", arrays))
    assert len(header) < 2000
    pd.testing.assert_frame_equal(unpack(json.loads(header), arrays), frame, check_freq=False)
