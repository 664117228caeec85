"""Writing a measured table into its place in a page."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from bayestwin.models import files


class Measured(NamedTuple):
    rows: list[dict[str, str]]
    remark: str = ""


def machine(*packages: str) -> str:
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    return (
        f"Measured on {os.cpu_count()} {platform.machine()} cores with Python {platform.python_version()}, {versions}."
    )


def figure(value: float) -> str:
    """Two significant digits, which is all that a timing deserves."""
    return f"{float(f'{value:.2g}'):,.10g}"


def publish(page: Path, name: str, measured: Measured) -> None:
    """Replace what stands between ``<!-- name -->`` and ``<!-- end -->``, or add it at the page's end."""
    header = list(measured.rows[0])
    lines = [header, ["---"] * len(header), *([row[column] for column in header] for row in measured.rows)]
    table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    block = "\n\n".join(filter(None, [f"<!-- {name} -->", table, measured.remark, "<!-- end -->"]))
    print(block, end="\n\n", flush=True)
    text = page.read_text(encoding="utf-8") if page.exists() else ""
    text, found = re.subn(f"<!-- {name} -->.*?<!-- end -->", lambda _: block, text, flags=re.DOTALL)
    files.write(page, (text if found else f"{text}\n{block}\n").encode())
