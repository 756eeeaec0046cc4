"""``python -m hoplearn``."""

from hoplearn.cli.app import main

raise SystemExit(main())
