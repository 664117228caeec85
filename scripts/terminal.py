"""Results on the terminal. Users' text is never read as markup or as control codes."""

import errno
import json
import math
import os
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, TextIO

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..models import files
from .result import Listing, Result
from .text import printable, subset_table

_COLOURS = {"pass": "bold green", "fail": "bold red", "inconclusive": "bold yellow"}
_TEXT_WIDTH = 110
_PIPE_WIDTH = 1000
"""Wide enough that no row of a table is folded in a file or a pipe."""


def discard(stream: TextIO) -> None:
    """Send whatever is still to be written to ``stream`` nowhere."""
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


@contextmanager
def output() -> Iterator[BinaryIO]:
    """Around writing to standard output. What cannot be written is dropped, or Python would try again as it exits."""
    with files.naming_if_full("standard output"):
        try:
            yield sys.stdout.buffer
            sys.stdout.flush()
        except OSError as error:
            if error.errno in (errno.EPIPE, *files.FULL):
                discard(sys.stdout)
            raise


def _print(text: str) -> None:
    # The reader, such as head, may have all that it wants. The command still has its work to do.
    with suppress(BrokenPipeError), output():
        sys.stdout.write(text)


def _draw(content: Text | Table, *, soft_wrap: bool = False) -> None:
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    console = Console(highlight=False, markup=False, emoji=False, width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    with output(), console.capture() as drawn:  # Left to write for itself, rich exits with status 1 on a closed pipe.
        console.print(content, soft_wrap=soft_wrap)
    _print(drawn.get())


def say(text: object, style: str = "") -> None:
    _draw(Text(printable(text), style=style), soft_wrap=True)


def note(text: str) -> None:
    """On standard error. If that cannot be written, the exit status must still tell the outcome."""
    try:
        print(printable(text), file=sys.stderr, flush=True)
    except OSError:
        discard(sys.stderr)


def table(cells: pd.DataFrame) -> None:
    drawn = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    drawn.add_column("", overflow="fold")
    for name in cells.columns:
        drawn.add_column(Text(printable(name)), justify="right", overflow="fold")
    for name, row in zip(cells.index, cells.to_numpy(), strict=True):
        drawn.add_row(*(Text(printable(cell)) for cell in (name, *row)))
    _draw(drawn)


def _paragraph(text: str) -> None:
    say(textwrap.fill(text, _TEXT_WIDTH) + "\n")


def _listing(listing: Listing, every_row: bool) -> None:
    table(listing.cells if every_row else listing.cells.head(listing.first))
    if listing.order:
        rest = "" if every_row else f" --all shows the other {len(listing.cells) - listing.first:,}."
        say(f"{listing.order}{rest}\n")


def _assessment(result: Result, every_row: bool) -> None:
    if (assessment := result.assessment) is None:
        return
    if effects := result.effects:
        subject = "" if assessment.effects.is_linear else f" on {result.mean}"
        say(f"Effects{subject}, on average over the rows", "bold")
        _listing(effects, every_row)
        for text in filter(None, [result.typical_level * (result.kind != "linear"), *assessment.effects.notes]):
            _paragraph(text)
    for title, listing, text in (*result.interaction_sections, *result.contrast_sections):
        say(title, "bold")
        _listing(listing, every_row)
        _paragraph(text)
    if assessment.pooled:
        _paragraph(assessment.pooled.in_words(result.model, result.target, result.prob))
    for text in assessment.influence.in_words():
        _paragraph(text)
    _paragraph(" ".join(assessment.quality.in_words(result.model.encoding_, result.mean, result.prob)))
    if offer := assessment.offer:
        say(textwrap.fill(offer.text, _TEXT_WIDTH))
        say(f"  Try: {offer.command}\n" if offer.command else "")
    if assessment.advice:
        say("Signs of a bad fit", "bold")
        for sign, command in assessment.advice:
            say(textwrap.fill(sign.text, _TEXT_WIDTH, initial_indent="- ", subsequent_indent="  "))
            if command:
                say(f"  Try: {command}")
        say("")


def show(result: Result, every_row: bool = False) -> None:
    say(f"{result.target}: {result.title}", "bold")
    for text in result.notes:
        say(textwrap.fill(text, _TEXT_WIDTH, initial_indent="Note: ", subsequent_indent="  "))
    say("\nPrior", "bold")
    say(textwrap.indent(str(result.model.prior_), "  "))
    if result.line != result.target:
        say(f"\nCoefficients, on {result.line}", "bold")
    _listing(result.coefficients, every_row)
    if (subsets := result.subsets) is not None:
        say("The most probable subsets", "bold")
        table(subset_table(subsets))
    _assessment(result, every_row)
    if result.discounted:
        _paragraph(result.discounted.in_words)
    if result.held_out:
        _paragraph(result.held_out.in_words(result.prob))
    if result.check is not None:
        headline, _, rest = str(result.check).partition("\n")
        say(headline, _COLOURS[result.check.verdict])
        say(rest)
    else:
        say(f"Solved by {result.model.accuracy_}.")


def print_json(content: Any) -> None:
    _print(as_json(content) + "\n")


def as_json(content: Any) -> str:
    """JSON has no infinity or NaN, so they are null."""

    def clean(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: clean(item) for key, item in value.items()}
        if isinstance(value, list):
            return [clean(item) for item in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(clean(content), indent=2, allow_nan=False)


def show_json(result: Result) -> None:
    for text in result.notes:
        note(f"Note: {text}")
    if result.check is None and result.model.accuracy_.approximate:
        note(f"Note: solved by {result.model.accuracy_}.")
    print_json(figures(result))


def figures(result: Result) -> dict[str, Any]:
    content: dict[str, Any] = {"rows": result.rows, "summary": result.summary.to_dict("index"), "check": None}
    if (subsets := result.subsets) is not None:
        content["subsets"] = subsets.to_dict("records")
    if assessment := result.assessment:
        content["effects"] = assessment.effect_table.to_dict("index")
        if len(assessment.interactions):
            content["interactions"] = assessment.interactions.to_dict("index")
        offer = assessment.offer._asdict() if assessment.offer else None
        content["prior"] = assessment.influence.figures() | {"shrinkage": offer}
        content["fit"] = assessment.quality.figures()
        if assessment.pooled:
            content["pooled"] = assessment.pooled.figures()
        content["misfit"] = [
            {"kind": sign.kind, "text": sign.text, "command": command} for sign, command in assessment.advice
        ]
    if result.contrasts:
        content["means"] = [record for item in result.contrasts for record in item.records(item.means)]
        content["contrasts"] = [record for item in result.contrasts for record in item.records(item.pairs)]
    if (check := result.check) is not None:
        diagnostics = check.diagnostics
        content["check"] = {
            "verdict": check.verdict,
            "reasons": check.reasons,
            "detectable_shift": check.detectable_shift,
            "skipped": check.skipped,
            "unchecked": check.unchecked,
            "r_hat": float(diagnostics.table["r_hat"].max()),
            "ess_bulk": float(diagnostics.table["ess_bulk"].min()),
            "divergences": diagnostics.divergences,
        }
    if result.discounted:
        content["discounted"] = result.discounted.weights.rename(str).to_dict()
    return content | ({"test": result.held_out.figures()} if result.held_out else {})
