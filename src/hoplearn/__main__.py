"""``python -m hoplearn``."""

from hoplearn.cli.app import script

raise SystemExit(script())
