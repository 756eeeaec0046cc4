import functools
import hashlib
import http.server
import threading
import zipfile

import pytest

import hoplearn as hl
from hoplearn.io import datasets

GML = b'graph [ node [ id 0 label "a" ] node [ id 1 label "b" ] edge [ source 0 target 1 ] ]'
CORA = {"cora.cites": b"1\t2\n2\t3\n", "cora.content": b"3\t0\t1\tx\n1\t1\t0\ty\n2\t1\t1\tx\n"}


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The folder that a server on loopback serves in place of the real address."""
    folder = tmp_path / "site"
    folder.mkdir()
    server = http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("HOPLEARN_MIRROR", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("HOPLEARN_DATA", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield folder
    server.shutdown()
    server.server_close()


def pin(monkeypatch, name, address, files):
    checksums = {file: hashlib.sha256(content).hexdigest() for file, content in files.items()}
    monkeypatch.setitem(datasets.DOWNLOADS, name, datasets.Download(address, checksums, "the test"))


def test_a_dataset_is_downloaded_once(site, monkeypatch):
    pin(monkeypatch, "football", "f.gml", {"football.gml": GML})
    (site / "f.gml").write_bytes(GML)
    assert hl.read_graph("football").reading["credit"] == "the test"
    (site / "f.gml").unlink()
    assert hl.read_graph("football").nodes.tolist() == ["a", "b"]


def test_cora_comes_out_of_a_zip(site, monkeypatch):
    pin(monkeypatch, "cora", "cora.zip", CORA)
    with zipfile.ZipFile(site / "cora.zip", "w") as archive:
        for name, content in CORA.items():
            archive.writestr(f"cora/{name}", content)
    assert hl.read_graph("cora").node_data["label"].to_dict() == {"1": "y", "2": "x", "3": "x"}
    assert hl.read_features("cora").loc["3"].tolist() == [0, 1]


def test_a_wrong_checksum_keeps_nothing(site, monkeypatch, tmp_path):
    pin(monkeypatch, "football", "f.gml", {"football.gml": GML})
    (site / "f.gml").write_bytes(GML[:-1])
    with pytest.raises(hl.InputError, match="wrong checksum"):
        hl.read_graph("football")
    assert not list((tmp_path / "cache").iterdir())


def test_without_a_download_the_message_says_where_the_file_goes(site):
    with pytest.raises(hl.InputError, match="put dolphins.gml in .*cache"):
        hl.read_graph("dolphins")


def test_the_pinned_checksums_are_those_of_the_real_files(shared, site, monkeypatch):
    for name, size in {"football": 115, "dolphins": 62, "cora": 2708}.items():
        monkeypatch.setenv("HOPLEARN_DATA", str(shared / "data" / name))
        assert hl.read_graph(name).n_nodes == size


def test_a_file_comes_before_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (hl.read_graph("karate").n_nodes, hl.read_graph("les-miserables").n_edges) == (34, 254)
    (tmp_path / "karate").write_text("1 2\n")
    assert hl.read_graph("karate").n_nodes == 2
