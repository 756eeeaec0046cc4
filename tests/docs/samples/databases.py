def write(folder):
    (folder / "bank").mkdir()
    (folder / "bank/accounts.csv").write_text(
        "account_id,signup_date,age\n007,2024-01-05,41\nA2,2024-02-01,\n"
    )
    header = "timestamp,from_account,to_account,amount\n"
    (folder / "bank/transfers.csv").write_text(f"{header}2024-03-01 09:30,007,A2,12.5\n")
    (folder / "bank/logins.csv").write_text("account_id,device_id\n007,d1\nA2,d1\n")
    (folder / "next-day").mkdir()
    (folder / "next-day/transfers.csv").write_text(f"{header}2024-03-02 10:00,A2,007,3\n")
