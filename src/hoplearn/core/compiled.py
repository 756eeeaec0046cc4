"""Compiling hot loops with Numba, once, and loading them from disk afterwards.

Numba has no public way to say when a cache is stale, or to go on when it is damaged. This module is the only
one that extends its cache classes, and ``pyproject.toml`` admits only the versions that the tests run on.
"""

import contextlib
import functools
import hashlib
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

from hoplearn.core.errors import InputError
from hoplearn.core.progress import announce_compiling

if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
    raise InputError("hoplearn's kernels cannot run without Numba's compiler. Unset NUMBA_DISABLE_JIT.")

# Only an environment's functions are called through pointers. Others need no C entry point compiled.
_MAX_POINTER_ARGUMENTS = 4

_fingerprints: dict[str, bytes] = {}


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a function that releases the GIL, and cache it wherever a folder is writable.

    `options` are for ``numba.njit``, such as ``fastmath=True`` or ``inline="always"``.
    """
    if function is None:
        return functools.partial(kernel, **options)
    options.setdefault("no_cfunc_wrapper", function.__code__.co_argcount > _MAX_POINTER_ARGUMENTS)
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with contextlib.suppress(RuntimeError):  # No folder is writable: compile in each process.
        compiled._cache = _Cache(function)
    return compiled


#: Compiles a kernel that creates no array, without reference counts, which can cost more than its work.
lean_kernel = functools.partial(kernel, _nrt=False)
#: Compiles a lean kernel that only other kernels call. Without an entry point for Python, it compiles sooner.
inner_kernel = functools.partial(lean_kernel, no_cpython_wrapper=True, no_cfunc_wrapper=True)


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        stamp = _fingerprint(function.__module__)
        self._cache_file = _CacheFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: object, context: object) -> object:
        # Numba's own method first sets up the whole compiler, which takes 0.3 s. Loading needs only this.
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            if (compiled := self._load_overload(signature, context)) is not None:
                return compiled
        announce_compiling()
        return None

    def save_overload(self, signature: object, compiled: object) -> None:
        with contextlib.suppress(OSError):  # A full disk, say. The kernel is compiled all the same.
            super().save_overload(signature, compiled)


class _CacheFiles(IndexDataCacheFile):
    """A kernel's files. One that is damaged counts as absent, so the kernel is compiled and saved again.

    Machine code is saved with a checksum, since running damaged code could crash or give wrong numbers. It
    is saved with its key too: two processes that compile at once can both choose the same file name.
    """

    def save(self, key: object, data: object) -> None:
        payload = self._dump((self._source_stamp, key, data))
        super().save(key, (hashlib.sha256(payload).digest(), payload))

    def load(self, key: object) -> object:
        with contextlib.suppress(Exception):  # Unpickling can raise any error.
            checksum, payload = super().load(key)
            if checksum == hashlib.sha256(payload).digest():
                stamp, saved_key, data = pickle.loads(payload)
                return data if (stamp, saved_key) == (self._source_stamp, key) else None
        return None

    def _load_index(self) -> dict[object, str]:
        with contextlib.suppress(Exception):  # Also one that names a type that an upgrade has removed.
            return super()._load_index()
        return {}


def _fingerprint(module_name: str) -> bytes:
    """Hash a module's source with that of the modules whose kernels it imports.

    Numba looks at a kernel's own file only, and would keep stale copies of the kernels that it calls.
    """
    if module_name not in _fingerprints:
        module = sys.modules[module_name]
        imported = {
            value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
            for value in vars(module).values()
        }
        digest = hashlib.sha256(Path(str(module.__file__)).read_bytes())
        for name in sorted(name for name in _fingerprints if name in imported):
            digest.update(_fingerprints[name])
        _fingerprints[module_name] = digest.digest()
    return _fingerprints[module_name]
