from tests.apps.ratings.made_up import ratings


def write(folder):
    table, _, friends, similar = ratings(45, 40, share=0.4)
    later = table.sample(40, random_state=0)
    files = {
        "ratings.csv": table.drop(later.index),
        "later.csv": later,
        "pairs.csv": later[["user", "item"]][:3].replace({"user": {later["user"].iloc[0]: "stranger"}}),
        "newcomers.csv": table[:5].assign(user="ann"),
        "friends.csv": friends,
        "similar.csv": similar,
    }
    for name, rows in files.items():
        rows.to_csv(folder / name, index=False)
    (folder / "users.txt").write_text("u1\nu2\n")
