"""Naming code in a table, so that it is imported only when it is needed."""

import pkgutil
from typing import Any


def resolve(name: str) -> Any:
    """Import ``"package.module:name"`` from within hoplearn. Never pass a name that came from a file."""
    return pkgutil.resolve_name(f"hoplearn.{name}")
