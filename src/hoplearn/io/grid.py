"""TRANSITIONAL: `Table` takes these five fields itself."""

from dataclasses import make_dataclass
from typing import Any

Grid: Any = make_dataclass("Grid", ["name", "columns", "lines", "widths", "layout"])
