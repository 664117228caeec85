import warnings
from importlib import import_module
from pathlib import Path

import click

from .tables import publish

PAGES = {
    "speed": "performance.md",
    "bglr": "performance.md",
    "scale": "performance.md",
    "check": "checking.md",
    "any_model": "pymc.md",
    "accuracy": "accuracy.md",
    "defaults": "accuracy.md",
    "misfit": "report.md",
    "groups": "groups.md",
    "group_speed": "groups.md",
    "sparse": "sparse.md",
    "robust": "robust.md",
}


@click.command()
@click.argument("suites", nargs=-1, required=True, type=click.Choice(list(PAGES)))
@click.option("--only", multiple=True, help="The name of one table to measure.")
@click.option("--docs", type=click.Path(path_type=Path), default="docs", help="The folder of the pages to update.")
@click.option(
    "--reference", type=click.Path(path_type=Path), envvar="BAYESTWIN_REFERENCE", default="../shared/reference"
)
def main(suites: tuple[str, ...], only: tuple[str, ...], docs: Path, reference: Path) -> None:
    """Measure each suite's tables, print them, and write them into their page."""
    warnings.simplefilter("ignore", UserWarning)
    for suite in suites:
        module = import_module(f".{suite}", __package__)
        for name, measure in module.TABLES.items():
            if name in (only or [name]):
                needs_data = name in getattr(module, "NEED_REFERENCE", ())
                if needs_data and not reference.is_dir():
                    click.echo(f"Skipped {name}: there is no folder {reference}. See docs/accuracy.md.")
                elif measured := measure(reference) if needs_data else measure():
                    publish(docs / PAGES[suite], name, measured)


if __name__ == "__main__":
    main()
