"""``compare``."""

import math
from typing import Any

import pandas as pd

from ...analytic import AnalyticRegressor
from ...analytic.interface import LeaveOneOut
from ...models.loo import leave_one_out
from ...models.tabular.estimator import TableRegressor
from .. import terminal
from ..text import counted, rounded
from . import fit
from .flags import estimator

_MOST_ROWS = 20_000


def compare(flags: dict[str, Any]) -> None:
    found, notes = fit.read(flags)
    sample = (
        found.sample.sample(_MOST_ROWS, random_state=0).sort_index() if len(found.sample) > _MOST_ROWS else found.sample
    )
    if len(sample) < found.rows:
        notes.append(
            f"The models are fitted to all {found.rows:,} rows, and scored on a random {len(sample):,} of them."
        )
    degrees = dict.fromkeys(flags["degree"] or ((1,) if flags["formula"] else (1, 2, 3)))
    scores, seen, errors = {}, set(), []
    for prior in dict.fromkeys(flags["prior"] or ("gaussian", "laplace", "flat")):
        template = estimator(flags, prior, "mcmc" if prior == "laplace" else "analytic")
        for degree in degrees:
            try:
                model = fit.train(TableRegressor(template, flags["formula"], degree=degree), found, flags)
                if (key := (prior, len(model.encoding_.features))) not in seen:  # Two-valued columns have no powers.
                    seen.add(key)
                    scores[prior, degree] = _leave_one_out(model, sample)
                    notes += [f"{prior}, degree {degree}: {text}" for text in _warnings(model, scores[prior, degree])]
            except ValueError as error:
                errors.append(error)
                notes.append(f"Left out {prior}, degree {degree}. {error}")
    if not scores:
        raise errors[0]

    ranked = sorted(scores.items(), key=lambda item: -item[1].elpd)
    best = ranked[0][1]
    rows = [
        {"prior": prior, "degree": degree, "elpd_loo": score.elpd, "se": score.standard_error()}
        | {
            "difference": score.elpd - best.elpd,
            "difference_se": score.standard_error(best.log_density),
            "method": score.method,
        }
        for (prior, degree), score in ranked
    ]
    if flags["as_json"]:
        for text in notes:
            terminal.note(f"Note: {text}")
        terminal.print_json({"rows": len(sample), "models": rows})
    else:
        _show(rows, notes, len(sample))


def _leave_one_out(model: TableRegressor, sample: pd.DataFrame) -> LeaveOneOut:
    if model.prior_.noise == 0.0:
        raise ValueError("The columns fit y exactly, so there is no predictive density.")
    rows = model.estimator_.observed_rows(*model.training_rows(sample, None, None))
    return leave_one_out(model.estimator_.state_, rows)


def _warnings(model: TableRegressor, score: LeaveOneOut) -> list[str]:
    messages = [] if isinstance(model.estimator_, AnalyticRegressor) else model.diagnostics_.warnings
    if score.unreliable:
        messages.append(
            "the estimate is unreliable, and probably too high, for "
            f"{counted(score.unreliable, 'row')} (Pareto k above 0.7)."
        )
    if score.elpd == -math.inf:
        messages.append("some row alone determines a coefficient, so it cannot be predicted from the others.")
    return messages


def _show(rows: list[dict[str, Any]], notes: list[str], count: int) -> None:
    terminal.say(f"Leave-one-out log predictive density (elpd) on {counted(count, 'row')}; higher is better", "bold")
    cells = {
        f"{row['prior']}, degree {row['degree']}": [
            *(rounded(row[name], row["se"]) for name in ("elpd_loo", "se")),
            *(rounded(row[name], row["difference_se"]) for name in ("difference", "difference_se")),
            row["method"],
        ]
        for row in rows
    }
    columns = ["elpd", "standard error", "difference", "its standard error", "method"]
    terminal.table(pd.DataFrame.from_dict(cells, orient="index", columns=columns))
    names = list(cells)
    close = [
        name for name, row in zip(names[1:], rows[1:], strict=True) if -row["difference"] <= 2 * row["difference_se"]
    ]
    terminal.say(f"Best: {names[0]}." + f" Within two standard errors of it: {'; '.join(close)}." * bool(close))
    for text in notes:
        terminal.say(f"Note: {text}")
