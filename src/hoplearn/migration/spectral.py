from hoplearn.core.modelfile import Contents


def migrate_embedding(contents: Contents) -> None:
    """Convert any embedding. Format 1 did not record the edges that it was fitted on."""
    state = contents.state
    state |= {"nodes": state.pop("ids"), "vectors": state.pop("embedding"), "edges": None}


migrate = migrate_embedding
