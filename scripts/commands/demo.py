"""``demo``."""

from pathlib import Path

from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes

from ...models import MCMCRegressor, TableRegressor, files
from ...models.plots import plot_marginals
from ...models.plots.style import halves, styled
from .. import pages, terminal
from ..result import Result
from .flags import require_folder


@styled()
def demo(out: Path) -> int:
    require_folder(out)
    table = load_diabetes(as_frame=True).frame.rename(columns={"target": "progression"})
    figure, statuses = Figure(figsize=(11, 12.5)), []
    for prior, half in zip(("gaussian", "laplace"), halves(figure, 1), strict=True):
        model = TableRegressor(MCMCRegressor(prior, random_state=0)).fit(table, "progression")
        result = Result.of(model, table, 0.95, [])
        terminal.show(result)
        terminal.say("")
        plot_marginals(model, list(result.summary.index[1:]), figure=half)
        half.suptitle(
            f"Diabetes data, {prior.title()} prior. Check: {result.check.verdict if result.check else ''}",
            weight="bold",
        )
        statuses.append(result.status)
    out.mkdir(parents=True, exist_ok=True)
    files.write(out / "demo.png", pages.image(figure, "png"))
    terminal.note(f"Wrote {out / 'demo.png'}.")
    return min(filter(None, statuses), default=0)
