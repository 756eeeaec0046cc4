def write(folder):
    (folder / "friends.csv").write_text("From;To;Weight\nAnn;Bob;1,5\nBob;Cy;2\nCy;Ann;1\nCy;007;3\n")
    (folder / "clubs.csv").write_text("id,label\nAnn,chess\nBob,chess\n007,tennis\n")
