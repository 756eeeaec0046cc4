from tests.apps.traffic.made_up import traffic


def write(folder):
    readings, roads = traffic(200, sensors=4)
    readings[:150].to_csv(folder / "speeds.csv")
    readings[130:].to_csv(folder / "latest.csv")
    roads.to_csv(folder / "roads.csv", index=False)
