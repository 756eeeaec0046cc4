"""Learning on graphs and from rewards.

The public names are listed in ``__init__.pyi``. Each loads on first use, so importing the package is quick.
"""

import os

import lazy_loader

from hoplearn.core.native import release_openmp_threads

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

if hasattr(os, "register_at_fork"):  # Windows does not fork.
    os.register_at_fork(before=release_openmp_threads)
