"""``lessons``."""

import inspect
from importlib import import_module
from pathlib import Path

from ...analytic.interface import listed
from ...models import files
from ...models.plots.style import styled
from .. import pages, terminal
from ..lessons import NAMES
from ..result import STATUS
from .flags import require_folder


@styled()
def lessons(names: tuple[str, ...], out: Path) -> int:
    by_number = {str(k + 1): name for k, name in enumerate(NAMES)}
    wanted = [by_number.get(name, name.replace("_", "-")) for name in names] or NAMES
    if unknown := [name for name in wanted if name not in NAMES]:
        raise ValueError(f"There is no lesson {listed(unknown)}. Choose among {listed(NAMES, 20)}.")
    require_folder(out)
    out.mkdir(parents=True, exist_ok=True)
    entries, statuses = [], []
    for number, name in enumerate(NAMES, 1):
        if name in wanted:
            module = import_module(f"..lessons.{name.replace('-', '_')}", __package__)
            lesson = module.run()
            title, _, text = inspect.cleandoc(module.__doc__ or "").partition("\n\n")
            picture = pages.image(lesson.figure, "png")
            files.write(out / f"{name}.png", picture)
            label = f"{number}. " if number <= 9 else "Experiment: "
            entry = {"name": name, "title": label + title.rstrip("."), "text": text.split("\n\n"), "lesson": lesson}
            entries.append(entry | {"picture": pages.data_uri(picture, "png"), "source": inspect.getsource(module.run)})
            statuses += [STATUS[report.verdict] for report in lesson.checks.values()]
            terminal.say(
                f"{entry['title']}" + "".join(f"\n  {key}: check {r.verdict}" for key, r in lesson.checks.items())
            )
    files.write(out / "index.html", pages.render("lessons.html", entries=entries).encode())
    terminal.note(f"Wrote {out / 'index.html'} and a figure for each lesson.")
    return min(filter(None, statuses), default=0)
