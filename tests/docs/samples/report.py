from tests.docs.samples.text import write

__all__ = ["write"]
