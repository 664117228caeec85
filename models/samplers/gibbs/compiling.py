"""How the kernels are compiled by Numba, and kept on disk."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "error_model": "numpy",  # Dividing by zero gives inf or NaN, and a proposal with such a density is rejected.
    "fastmath": {"reassoc", "contract"},  # Sums may be vectorised, but inf and NaN keep their meaning.
}


def compiled(function: Function) -> Function:
    """A piece of a kernel. It is compiled into the entry points that call it, and stays plain Python elsewhere."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def entry_point(function: Function) -> Function:
    """A function for Python to call. It is compiled on first use, and releases the GIL so that chains can be threads.

    Numba's cache notices a change only in the function's own file, and would go on running the old code of a piece
    from another. It files its entries under the function's name, so that name gets a digest of this whole folder.
    """
    function.__qualname__ += f"_{_digest_of_sources()}"
    try:
        return cast(Function, njit(cache=True, nogil=True, **_OPTIONS)(function))
    except RuntimeError:  # Numba found no folder that it may write to, so every process compiles for itself.
        return cast(Function, njit(nogil=True, **_OPTIONS)(function))


def _digest_of_sources() -> str:
    digest = hashlib.blake2b(digest_size=8)
    for path in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
