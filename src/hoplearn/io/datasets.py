"""Graphs that have a name: two that come with networkx, and three that are downloaded once."""

import os
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from hoplearn.core.errors import InputError, check_choice
from hoplearn.core.notes import note
from hoplearn.graph.conversion import as_graph
from hoplearn.graph.graph import Graph

T = TypeVar("T")


@dataclass(frozen=True)
class Download:
    """A pinned file on GitHub, the SHA-256 of each file that it yields, and whom to credit."""

    address: str
    checksums: dict[str, str]
    credit: str


BUNDLED = {
    "karate": ("karate_club_graph", "W. W. Zachary (1977)"),
    "les-miserables": ("les_miserables_graph", "D. E. Knuth (1993)"),
}
DOWNLOADS = {
    "football": Download(
        "browniecode93/parameter-free-kmeans/d0883a010b2a08fd69168cc61cf14649f7d52c9e/football.gml",
        {"football.gml": "691340e10a939be812a4fce7a1228bdd425dcb30e69381e298ba8cfdc97952ed"},
        "M. Girvan and M. E. J. Newman (2002)",
    ),
    "dolphins": Download(
        "dinganc/301HM3/e1908c69dc869c3571e7928c746b6aeb5e01a736/dolphins.gml",
        {"dolphins.gml": "a1a3428831955c4f25abde964eb9a77204ce16a945551d5a5118b9fcb15bfff4"},
        "D. Lusseau et al. (2003); GML file by M. E. J. Newman",
    ),
    "cora": Download(
        "cdawei/tutorial_gml/46b27a5f7c9879135fe3f92320876e515888b754/data/cora.zip",
        {
            "cora.cites": "ec1a372391b7f0f60a6aff0084e8abd8f19f0faa7e1f2441a41c492042d5945e",
            "cora.content": "b8ebed0fd45e53995abafd1b70cf6a9fcc8f86abc5826d69b97fe6ca46e9c8ee",
        },
        "A. McCallum et al. (2000); P. Sen et al. (2008)",
    ),
}
_HOST = "https://raw.githubusercontent.com"


def dataset_name(source: object) -> str | None:
    """Return the dataset that `source` names. A file of that name comes first."""
    if not isinstance(source, str | Path):
        return None
    name = str(source).lower().replace("_", "-")
    return name if name in BUNDLED | DOWNLOADS and not Path(source).is_file() else None


def node_file(source: T) -> T | Path:
    """Return the file of a named dataset's labels and features, or else the source as it is."""
    return fetch("cora")[-1] if dataset_name(source) == "cora" else source


def bundled(name: str) -> Graph:
    """Return one of the graphs that come with networkx, with ids as text."""
    import networkx

    maker, credit = BUNDLED[name]
    graph = as_graph(networkx.relabel_nodes(getattr(networkx, maker)(), str))
    graph.source, graph.reading = name, {"read_as": "bundled graph", "credit": credit}
    return graph


def fetch(name: str) -> list[Path]:
    """Return a dataset's files, downloading them unless they are in the cache.

    ``HOPLEARN_DATA`` names the cache's folder, and ``HOPLEARN_MIRROR`` replaces GitHub's address.
    """
    import pooch

    check_choice("The dataset", name, DOWNLOADS)
    download = DOWNLOADS[name]
    folder = Path(os.environ.get("HOPLEARN_DATA") or pooch.os_cache("hoplearn"))
    paths = [folder / file for file in download.checksums]

    def is_intact(path: Path) -> bool:
        return path.is_file() and pooch.file_hash(str(path)) == download.checksums[path.name]

    if all(map(is_intact, paths)):
        return paths
    address = f"{os.environ.get('HOPLEARN_MIRROR', _HOST).rstrip('/')}/{download.address}"
    remedy = f"Get it from {address} and put {' and '.join(download.checksums)} in {folder}."
    note(f"downloading to {folder}. The data is by {download.credit}.", file=name)
    unzip = pooch.Unzip([f"{name}/{path.name}" for path in paths]) if address.endswith(".zip") else None
    pooch.get_logger().setLevel("WARNING")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            # The checksums are those of the unpacked files, which users may also put there by hand.
            pooch.retrieve(address, None, paths[0].name, scratch, unzip, pooch.HTTPDownloader(timeout=15))
            for path in paths:
                fetched = next(filter(is_intact, Path(scratch).rglob(path.name)), None)
                if fetched is None:
                    raise InputError(f"The download of {path.name} has the wrong checksum. {remedy}")
                fetched.replace(path)
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"{name} could not be downloaded ({type(error).__name__}). {remedy}") from None
    return paths
