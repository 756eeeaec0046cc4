"""Several tables as one graph: reading them, and finding their keys, links and times."""

from hoplearn.io.database.database import Database, Link

__all__ = ["Database", "Link"]
