from tests.docs.samples.embeddings import write

__all__ = ["write"]
