"""Writing a file whole or not at all."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

from hoplearn.core.errors import InputError

PathLike = str | os.PathLike[str]


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the same ending, which takes the place of ``path`` on success."""
    target = Path(path)
    try:
        if target.is_char_device() or target.is_fifo():  # /dev/null or a pipe: nothing to replace.
            yield target
            return
        target = target.resolve()  # A link keeps pointing at the file.
        temporary = target.with_name(f".{secrets.token_hex(6)}{''.join(Path(path).suffixes[-2:])}")
        try:
            yield temporary
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror or error}.", file=path) from error


def checkpoint_path(output: PathLike) -> Path:
    """Return where an unfinished run is kept, so that it never replaces a finished model at ``output``.

    Examples
    --------
    >>> checkpoint_path("pole.hop").name
    'pole.checkpoint.hop'
    """
    output = Path(output)
    return output.with_name(f"{output.stem}.checkpoint{output.suffix}")
