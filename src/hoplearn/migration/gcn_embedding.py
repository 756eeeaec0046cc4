from hoplearn.core.modelfile import Contents
from hoplearn.core.packing import Record
from hoplearn.migration.attributed import attributed_graph_record
from hoplearn.migration.spectral import migrate_embedding


def migrate(contents: Contents) -> None:
    migrate_embedding(contents)
    state = contents.state
    inputs, network = attributed_graph_record(state.pop("inputs")), state.pop("network")
    state["encoder"] = None if network is None else Record("node encoder", {"inputs": inputs, **network})
