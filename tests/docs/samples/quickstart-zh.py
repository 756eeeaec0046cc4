from itertools import combinations

CAMPS = {
    "蜀": "刘备 关羽 张飞 赵云 马超 黄忠 诸葛亮 魏延",
    "魏": "曹操 张辽 许褚 典韦 郭嘉 荀彧 夏侯惇 司马懿",
    "吴": "孙权 周瑜 鲁肃 吕蒙 陆逊 甘宁 黄盖 太史慈",
}


def write(folder):
    edges = [("刘备", "曹操"), ("诸葛亮", "周瑜")]
    edges += [pair for camp in CAMPS.values() for pair in combinations(camp.split(), 2)]
    labels = [(name, side) for side, camp in CAMPS.items() for name in camp.split()[:6]]
    for name, rows in (("关系", [("source", "target"), *edges]), ("阵营", [("node", "label"), *labels])):
        (folder / f"{name}.csv").write_text("".join(f"{a},{b}\n" for a, b in rows), "gbk")
