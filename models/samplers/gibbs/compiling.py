"""How the kernels are compiled by Numba, and kept on disk."""

import hashlib
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import config
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.registry import CPUDispatcher
from numba.core.serialize import dumps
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
    return function if config.DISABLE_JIT else cast(Function, _Dispatcher(function))


class _Dispatcher(CPUDispatcher):  # type: ignore[misc]
    """What ``njit(cache=True)`` gives, but for its cache's files."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, targetoptions={"nopython": True, "nogil": True, **_OPTIONS})
        with suppress(RuntimeError):  # Numba found no folder that it may write to, so each process compiles.
            self._cache = _Cache(function)


class _Cache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _Files(self.cache_path, self._impl.filename_base, self._impl.locator.get_source_stamp())


class _Files(IndexDataCacheFile):  # type: ignore[misc]
    """Numba's own would stop at a file that is cut short, and run the machine code in one that is damaged."""

    def save(self, key: Any, data: Any) -> None:
        content = dumps(data)
        with suppress(OSError):  # A full disk costs only the next process's compiling.
            super().save(key, (content, zlib.crc32(content)))

    def load(self, key: Any) -> Any:
        """``None`` has the function compiled, and saved anew."""
        try:
            content, checksum = super().load(key) or (b"", None)
            return pickle.loads(content) if zlib.crc32(content) == checksum else None
        except Exception:  # Unpickling reports damage through many kinds of exception.
            with suppress(OSError):
                self.flush()
            return None


def _digest_of_sources() -> str:
    digest = hashlib.blake2b(digest_size=8)
    for path in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
