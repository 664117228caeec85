"""``lessons``."""

from pathlib import Path

from ...analytic.interface import listed
from ...models import files
from ...models.plots.style import styled
from .. import pages, terminal
from ..lessons import NAMES, run
from ..lessons.notebook import notebook
from ..verdicts import exit_status
from .flags import require_folder


@styled()
def lessons(names: tuple[str, ...], out: Path) -> int:
    chosen = _chosen(names)
    require_folder(out)
    out.mkdir(parents=True, exist_ok=True)

    finished = []
    pictures = {}
    for name in chosen:
        lesson = run(name)
        finished.append(lesson)

        picture = pages.image(lesson.figure, "png")
        files.write(out / f"{name}.png", picture)
        files.write(out / f"{name}.ipynb", notebook(lesson).encode())
        pictures[name] = pages.data_uri(picture, "png")

        terminal.say(lesson.title)
        for label, check in lesson.checks.items():
            terminal.say(f"  {label}: check {check.verdict}")

    files.write(out / "index.html", pages.render("lessons.html", lessons=finished, pictures=pictures).encode())
    terminal.note(f"Wrote {out / 'index.html'} and a figure and a notebook for each lesson.")
    return exit_status(check for lesson in finished for check in lesson.checks.values())


def _chosen(names: tuple[str, ...]) -> list[str]:
    """The lessons with these names or numbers, in their own order. No names means all."""
    by_number = {str(number): name for number, name in enumerate(NAMES, start=1)}
    wanted = [by_number.get(name, name.replace("_", "-")) for name in names or NAMES]
    if unknown := [name for name in wanted if name not in NAMES]:
        raise ValueError(f"There is no lesson {listed(unknown)}. Choose among {listed(NAMES, len(NAMES))}.")
    return [name for name in NAMES if name in wanted]
