"""Timing a call, or a command in a process of its own."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

_PEAK = """
import atexit, re, sys
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], file=sys.stderr))
"""
_ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
"""An installed package has its bytecode, and one that is edited in place must be let write it."""
COMMAND = "from bayestwin.scripts.cli import run; run()"


class Run(NamedTuple):
    seconds: float
    megabytes: float
    """Peak resident memory, where Linux reports it."""
    output: str


def timed(call: Callable[[], Any]) -> tuple[Any, float]:
    began = time.perf_counter()
    return call(), time.perf_counter() - began


@contextmanager
def memory_capped(spare_megabytes: int) -> Iterator[None]:
    """On Linux, with so much beyond what this process holds now."""
    import resource

    held = re.findall(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text(encoding="ascii"))[0]
    before = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (1024 * (int(held) + 1024 * spare_megabytes), before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


def python(code: str, *arguments: object) -> Run:
    linux, began = sys.platform == "linux", time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", _PEAK * linux + code, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=_ENVIRONMENT,
    )
    seconds = time.perf_counter() - began
    if done.returncode:
        raise RuntimeError(f"A benchmark's process ended with status {done.returncode}:\n{done.stdout}\n{done.stderr}")
    return Run(seconds, int(done.stderr.split()[-1]) / 1024 if linux else np.nan, done.stdout)


def median_seconds(code: str, *arguments: object, runs: int = 3) -> float:
    return float(np.median([python(code, *arguments).seconds for _ in range(runs)]))
