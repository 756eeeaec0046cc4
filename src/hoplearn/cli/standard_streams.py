"""Standard output and error that cannot end a command: its files matter more than what it prints."""

import contextlib
import errno
import io
import os
import sys
from collections.abc import Callable, Iterator
from typing import IO, Generic, TextIO, TypeVar, cast

from hoplearn.core.errors import InputError

Content = TypeVar("Content", str, bytes)

# A reader such as `head` has all that it wants. Windows reports that as an invalid argument.
_CLOSED_PIPE = (errno.EPIPE, errno.EINVAL)


class _Unfailing(Generic[Content]):
    """A stream that keeps its errors, and after the first one drops what it is given."""

    def __init__(self, stream: IO[Content], errors: list[OSError]) -> None:
        self._stream: IO[Content] = stream
        self._errors = errors
        if hasattr(stream, "buffer"):
            self.buffer: _Unfailing[bytes] = _Unfailing(stream.buffer, errors)

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)

    def write(self, content: Content) -> int:
        self._attempt(lambda: self._stream.write(content))
        return len(content)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, action: Callable[[], object]) -> None:
        try:
            action()
        except OSError as error:
            self._errors.append(error)
            # Otherwise Python would try again at exit, and so would the processes that it starts.
            with contextlib.suppress(OSError), open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self._stream.fileno())


def unfailing_stderr() -> contextlib.AbstractContextManager[object]:
    """Inside this block, progress and messages that cannot be shown are dropped."""
    return contextlib.redirect_stderr(_unfailing(sys.stderr, []))


@contextlib.contextmanager
def unfailing_stdout() -> Iterator[None]:
    """Report a failure to print only at the end of this block, once the files are written."""
    errors: list[OSError] = []
    with contextlib.redirect_stdout(_unfailing(sys.stdout, errors)) as stream:
        try:
            yield
        finally:
            stream.flush()
    if errors and errors[0].errno not in _CLOSED_PIPE:
        raise InputError(f"cannot be written: {errors[0].strerror}.", file="standard output")


def _unfailing(stream: TextIO | None, errors: list[OSError]) -> TextIO:
    """A process that was started with a stream closed has None in its place."""
    return cast(TextIO, _Unfailing(stream or io.StringIO(), errors))
