"""The demo's figure: for each prior, the two verdicts and a panel for every weight, scale and prediction."""

from matplotlib.figure import Figure, SubFigure

from ...models.checks.report import FAIL, INCONCLUSIVE, PASS, CheckReport
from ...models.plots.style import styled
from ..overlay import ANALYTIC, FAST, PYMC, overlay
from .answers import Answers

_ROWS, _COLUMNS = 3, 5
"""Room for the diabetes data's ten weights, two scales and three predictions."""
_WIDTH, _HEIGHT_PER_PRIOR = 10.0, 5.3
_PREDICTION_TINT = "#F1EEE6"
_VERDICT_COLOURS = {PASS: "#00704F", INCONCLUSIVE: "#8A5F00", FAIL: "#A84400"}
"""The palette's green, orange and vermilion, darkened to be read as text."""
_LEGEND = {
    PYMC: "PyMC model under pm.sample",
    FAST: "bayestwin's fast sampler",
    ANALYTIC: "analytic answer",
    "MAP": "MAP",
}


@styled()
def comparison_figure(answers: dict[str, Answers]) -> Figure:
    """``answers`` are keyed by their titles."""
    figure = Figure(figsize=(_WIDTH, _HEIGHT_PER_PRIOR * len(answers)))
    grid = figure.add_gridspec(2 * len(answers), 1, height_ratios=[1, 5.5] * len(answers))
    for k, (title, answer) in enumerate(answers.items()):
        _heading(figure.add_subfigure(grid[2 * k]), title, answer)
        _panels(figure.add_subfigure(grid[2 * k + 1]), answer)

    handles, labels = figure.axes[0].get_legend_handles_labels()
    names = [_LEGEND[label] for label in labels]
    figure.legend(handles, names, loc="outside upper center", ncols=len(names), fontsize=11.5, markerscale=2)
    return figure


def _heading(strip: SubFigure, title: str, answers: Answers) -> None:
    strip.text(0.01, 0.62, title, fontsize=13, weight="bold")
    _verdict(strip, 0.34, PYMC, answers.pymc_check)
    _verdict(strip, 0.10, FAST, answers.fast_check)


def _verdict(strip: SubFigure, height: float, way: str, check: CheckReport) -> None:
    colour = _VERDICT_COLOURS[check.verdict]
    strip.text(0.01, height, f"{way}: {check.verdict}", color=colour, fontsize=10, weight="bold")
    strip.text(0.24, height, str(check.diagnostics))


def _panels(block: SubFigure, answers: Answers) -> None:
    quantities = answers.parameters | answers.predictions
    del quantities["intercept"]
    for ax, (name, quantity) in zip(block.subplots(_ROWS, _COLUMNS).flat, quantities.items(), strict=True):
        overlay(ax, quantity.exact, quantity.pymc, quantity.fast, quantity.mode)
        ax.set_xlabel(name, fontsize=10, labelpad=1)
        if name in answers.predictions:
            ax.set_facecolor(_PREDICTION_TINT)
