import warnings
from importlib import import_module
from pathlib import Path

import click

from .tables import publish

SUITES = (
    "accuracy",
    "any_model",
    "bglr",
    "check",
    "costs",
    "defaults",
    "group_speed",
    "groups",
    "misfit",
    "outcomes",
    "robust",
    "scale",
    "sparse",
    "speed",
)
PREFIXES = {"groups": "group-", "group_speed": "group-", "robust": "robust-", "sparse": "sparse-"}
"""These suites name their tables alike, and each block of the page needs a name of its own."""
PAGE = "measurements.md"


@click.command()
@click.argument("suites", nargs=-1, required=True, type=click.Choice(SUITES))
@click.option("--only", multiple=True, help="The name of one block to measure, as the page has it.")
@click.option("--docs", type=click.Path(path_type=Path), default="docs", help="The folder of the page to update.")
@click.option(
    "--reference", type=click.Path(path_type=Path), envvar="BAYESTWIN_REFERENCE", default="../shared/reference"
)
def main(suites: tuple[str, ...], only: tuple[str, ...], docs: Path, reference: Path) -> None:
    """Measure each suite's tables, print them, and write them into the page of measurements."""
    warnings.simplefilter("ignore", UserWarning)
    for suite in suites:
        module = import_module(f".{suite}", __package__)
        for table, measure in module.TABLES.items():
            name = PREFIXES.get(suite, "") + table
            if name in (only or [name]):
                needs_data = table in getattr(module, "NEED_REFERENCE", ())
                if needs_data and not reference.is_dir():
                    click.echo(f"Skipped {name}: there is no folder {reference}. See docs/{PAGE}.")
                elif measured := measure(reference) if needs_data else measure():
                    publish(docs / PAGE, name, measured)


if __name__ == "__main__":
    main()
