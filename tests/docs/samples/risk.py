from tests.gcn.made_up_bank import bank, shop


def write(folder):
    ledger, (store, orders_soon) = bank(400)[0], shop(30)
    ledger["accounts"]["is_fraud"] = ledger["accounts"]["is_fraud"][:300].astype("Int8")
    for name, tables in {
        "ledger": ledger,
        "ledger-next-day": bank(30, 1, prefix="B")[0],
        "shop": store,
    }.items():
        (folder / name).mkdir()
        for table, rows in tables.items():
            rows.to_csv(folder / name / f"{table}.csv", index=False)
    (1 - orders_soon).rename("churned").to_csv(folder / "churn.csv")
