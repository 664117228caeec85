"""``demo``."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
from sklearn.datasets import load_diabetes

from ...models import MCMCRegressor, TableRegressor, files
from ...models.plots.style import styled
from .. import pages, terminal
from ..demo.answers import Answers, three_ways
from ..demo.figure import comparison_figure
from ..demo.table import comparison_table
from ..result import Result
from ..verdicts import exit_status
from .flags import require_folder

_TITLES = {
    "gaussian": "Gaussian prior (Bayesian ridge) on the diabetes data",
    "laplace": "Laplace prior (Bayesian lasso) on the diabetes data",
}
_TARGET = "progression"
_PATIENTS = 3
_PROB = 0.95


@styled()
def demo(out: Path) -> int:
    require_folder(out)
    table = load_diabetes(as_frame=True).frame.rename(columns={"target": _TARGET})

    answers = {}
    for prior, title in _TITLES.items():
        terminal.say(f"{title}\n{'=' * len(title)}", "bold")
        answers[title] = _fit_and_show(prior, table)

    out.mkdir(parents=True, exist_ok=True)
    files.write(out / "demo.png", pages.image(comparison_figure(answers), "png"))
    terminal.note(f"Wrote {out / 'demo.png'}.")
    return exit_status(check for answer in answers.values() for check in (answer.pymc_check, answer.fast_check))


def _fit_and_show(prior: str, table: pd.DataFrame) -> Answers:
    """What ``fit`` would print, and then the other two ways beside it."""
    model = TableRegressor(MCMCRegressor(prior, random_state=0)).fit(table, _TARGET)
    check = model.check(table)
    terminal.show(replace(Result.of(model, _PROB, []), check=check))

    terminal.say("\nThose draws came from the fast sampler. Now the plain PyMC model, under pm.sample.", "bold")
    X = table.drop(columns=_TARGET)
    new = X.head(_PATIENTS).rename(index=lambda row: f"predicted y, patient {row + 1}")
    answers = three_ways(model.estimator_, check, X, table[_TARGET], new)
    terminal.say(f"PyMC's draws: {str(answers.pymc_check).removeprefix('Check: ')}")

    terminal.say("\nThe three ways, as mean ± sd", "bold")
    terminal.table(comparison_table(answers))
    return answers
