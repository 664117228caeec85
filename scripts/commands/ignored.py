"""Notes on flags that were given to the running command, and have no effect."""

from collections.abc import Iterator, Sequence

import click
from click.core import ParameterSource

from ...analytic import AnalyticRegressor
from ...models.tabular.estimator import TableRegressor
from ..tables.table import Schema, Table

_SAMPLING = ("sampler", "draws", "tune", "chains", "seed")
_OF_SOME_FORMATS = ("sep", "encoding", "sheet", "skip_rows")


def note(names: Sequence[str], reason: str) -> Iterator[str]:
    """For those of the named parameters that the user gave."""
    context = click.get_current_context()
    given = [
        "/".join(parameter.opts + parameter.secondary_opts)
        for parameter in context.command.params
        if parameter.name in names and context.get_parameter_source(parameter.name) == ParameterSource.COMMANDLINE
    ]
    if given:
        yield f"Ignored {', '.join(given)}: {reason}."


def by_model(model: TableRegressor) -> Iterator[str]:
    if isinstance(model.estimator_, AnalyticRegressor):
        yield from note(_SAMPLING, "an analytic fit does no sampling")
    if click.get_current_context().params.get("prior") == "flat":
        yield from note(["standardize", "relative", "unpenalized"], "a flat prior has no scale")


def by_files(tables: Sequence[Table], schema: Schema) -> Iterator[str]:
    used = {option for table in tables for source in table.sources for option in source.options}
    yield from note([name for name in _OF_SOME_FORMATS if name not in used], "this kind of file has no such setting")
    if not schema.dates:
        yield from note(["date_format"], "no column was read as dates")
