"""Results on the terminal. Users' text is never read as markup or as control codes."""

import json
import math
import sys
import textwrap
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from .result import Result
from .text import coefficient_table, printable

_COLOURS = {"pass": "bold green", "fail": "bold red", "inconclusive": "bold yellow"}


def _console() -> Console:
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    return Console(highlight=False, markup=False, emoji=False, width=None if sys.stdout.isatty() else 1000)


def say(text: object, style: str = "") -> None:
    _console().print(Text(printable(text), style=style), soft_wrap=True)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def table(cells: pd.DataFrame) -> None:
    drawn = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    drawn.add_column("", overflow="fold")
    for name in cells.columns:
        drawn.add_column(Text(name), justify="right", overflow="fold")
    for name, row in zip(cells.index, cells.to_numpy(), strict=True):
        drawn.add_row(*(Text(printable(cell)) for cell in (name, *row)))
    _console().print(drawn)


def show(result: Result) -> None:
    say(f"{result.target}: {result.title}", "bold")
    for text in result.notes:
        say(textwrap.fill(text, 110, initial_indent="Note: ", subsequent_indent="  "))
    say("\nPrior", "bold")
    say(textwrap.indent(str(result.model.prior_), "  "))
    table(coefficient_table(result.summary, result.prob))
    if result.held_out:
        say(textwrap.fill(result.held_out.in_words(result.prob), 110) + "\n")
    if result.check:
        headline, _, rest = str(result.check).partition("\n")
        say(headline, _COLOURS[result.check.verdict])
        say(rest)
    else:
        say(f"Solved by {result.model.accuracy_}.")


def print_json(content: Any) -> None:
    """JSON has no infinity or NaN, so they are null."""

    def clean(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: clean(item) for key, item in value.items()}
        if isinstance(value, list):
            return [clean(item) for item in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    print(json.dumps(clean(content), indent=2, allow_nan=False))


def show_json(result: Result) -> None:
    for text in result.notes:
        note(f"Note: {text}")
    content: dict[str, Any] = {"rows": result.rows, "summary": result.summary.to_dict("index"), "check": None}
    if check := result.check:
        diagnostics = check.diagnostics
        content["check"] = {
            "verdict": check.verdict,
            "reasons": check.reasons,
            "detectable_shift": check.detectable_shift,
            "skipped": check.skipped,
            "r_hat": float(diagnostics.table["r_hat"].max()),
            "ess_bulk": float(diagnostics.table["ess_bulk"].min()),
            "divergences": diagnostics.divergences,
        }
    elif result.model.accuracy_.approximate:
        note(f"Note: solved by {result.model.accuracy_}.")
    print_json(content | ({"test": result.held_out._asdict()} if result.held_out else {}))
