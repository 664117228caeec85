"""Running many independent cases on all the cores."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any

from sklearn.utils.parallel import Parallel, delayed


def _quietly(task: Callable[..., Any], *arguments: Any) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return task(*arguments)


def each(task: Callable[..., Any], cases: Iterable[tuple[Any, ...]]) -> list[Any]:
    return list(Parallel(n_jobs=-1)(delayed(_quietly)(task, *case) for case in cases))
