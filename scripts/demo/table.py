"""The three answers side by side, as text."""

import numpy as np
import pandas as pd

from ..overlay import ANALYTIC, FAST, PYMC
from ..text import rounded
from .answers import Answers, Quantity


def comparison_table(answers: Answers) -> pd.DataFrame:
    """A row for each parameter and prediction, with each way's mean ± sd, and the MAP."""
    quantities = answers.parameters | answers.predictions
    return pd.DataFrame.from_dict({name: _cells(quantity) for name, quantity in quantities.items()}, orient="index")


def _cells(quantity: Quantity) -> dict[str, str]:
    exact_mean = np.asarray(quantity.exact.mean()).item()
    exact_sd = np.asarray(quantity.exact.std()).item()

    def cell(mean: float, sd: float) -> str:
        return f"{rounded(mean, exact_sd)} ± {rounded(sd, exact_sd)}"

    return {
        PYMC: cell(quantity.pymc.mean(), quantity.pymc.std()),
        FAST: cell(quantity.fast.mean(), quantity.fast.std()),
        ANALYTIC: cell(exact_mean, exact_sd),
        "MAP": _mode_cell(quantity.mode, exact_sd),
    }


def _mode_cell(mode: float | None, sd: float) -> str:
    """The lasso's zeros are told apart from values that only round to 0."""
    if mode is None:
        return ""
    if mode == 0:
        return "exactly 0"
    return rounded(mode, sd)
