"""Where the agents of a run under several seeds are kept until it has finished."""

import re
from pathlib import Path

from hoplearn.core.files import PathLike


def seed_checkpoint(checkpoint: PathLike, seed: int) -> Path:
    """Return one seed's file.

    Examples
    --------
    >>> seed_checkpoint("pole.checkpoint.hop", 2).name
    'pole.checkpoint-seed-2.hop'
    """
    path = Path(checkpoint)
    return path.with_name(f"{path.stem}-seed-{seed}{path.suffix}")


def seed_checkpoints(checkpoint: PathLike) -> dict[int, Path]:
    """Return the files that there are, by rising seed."""
    path = Path(checkpoint)
    pattern = re.compile(rf"{re.escape(path.stem)}-seed-([0-9]+){re.escape(path.suffix)}")
    matches = filter(None, (pattern.fullmatch(other.name) for other in path.parent.iterdir()))
    return dict(sorted((int(match[1]), path.with_name(match[0])) for match in matches))
