"""Compiling hot loops with Numba, once, and loading them from disk afterwards."""

import functools
import hashlib
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numba

_fingerprints: dict[str, bytes] = {}


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a function that releases the GIL, and cache it wherever a folder is writable.

    `options` are for ``numba.njit``, such as ``fastmath=True`` or ``inline="always"``.
    """
    if function is None:
        return functools.partial(kernel, **options)
    jit = numba.njit(nogil=True, error_model="numpy", **options)
    compiled = jit(function)
    try:
        compiled.enable_caching()
        index = compiled._cache._cache_file  # Numba has no public way to say when a cache is stale.
        del index._source_stamp  # This fails if a later Numba keeps its stamp elsewhere.
        index._source_stamp = _fingerprint(function.__module__)
        index._load_index = functools.partial(_read_or_empty, index._load_index)
    except (RuntimeError, AttributeError):  # No writable folder, or such a Numba: compile in each process.
        compiled = jit(function)
    return compiled


#: Compiles a kernel that creates no array, without reference counts, which can cost more than its work.
lean_kernel = functools.partial(kernel, _nrt=False)


def _read_or_empty(read_index: Callable[[], dict]) -> dict:
    """Take a cache as empty if it is damaged, or names a type that an upgrade has removed."""
    try:
        return read_index()
    except (AttributeError, ImportError, EOFError, pickle.UnpicklingError):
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
