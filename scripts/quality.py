"""How much of the target a model explains, and how far off its predictions are."""

from typing import Any, NamedTuple

import numpy as np

from ..analytic.interface import NOISE_SD, Array, Functions, State, blocks, interval_levels, sum_of_squares
from ..models.tabular.encoding import Encoding
from .measures import Measures
from .misfit.signs import Residuals
from .text import counted, percent, share, three_digits

_DRAWS = 2000
_FEWEST_DRAWS = 200
_MOST_EFFECTS = 2e7
"""Group effects that are drawn in all. So many levels also make R² vary little between draws."""
_NO_NOISE = (
    "No noise sd or Bayesian R² is given. The columns can fit the rows exactly, and this prior then divides the "
    "target between signal and noise by its own shape. --prior gaussian gives both, with intervals that cover."
)


class Errors(NamedTuple):
    """Of predicting each row from the others."""

    rows: int
    r2: float | None
    rmse: float
    median: float
    median_original_units: float | None


class Quality(NamedTuple):
    r2: Array | None
    """The lower limit, the median and the upper limit of Bayesian R². ``None`` where it would mislead."""
    errors: Errors | None
    tells_the_noise: bool
    suited: Measures | None = None

    def figures(self) -> dict[str, Any]:
        r2 = None if self.r2 is None else dict(zip(("lower", "median", "upper"), map(float, self.r2), strict=True))
        return {"r2": r2, "loo": self.errors._asdict() if self.errors else None} | (
            self.suited.figures if self.suited else {}
        )

    def in_words(self, encoding: Encoding, target: str, prob: float) -> list[str]:
        if self.suited:
            return [self.suited.text]
        subject = target + ", less its offset" * bool(encoding.offsets)
        shares = [] if self.tells_the_noise else [_NO_NOISE]
        if self.r2 is not None:
            lower, median, upper = map(share, self.r2)
            shares.append(
                f"The model{', with its group effects,' * bool(encoding.groups)} accounts for {median} of the variance "
                f"of {subject} (Bayesian R²; {percent(prob)} interval {lower} to {upper})."
            )
        errors = self.errors
        if errors and errors.r2 is not None:
            r2 = share(errors.r2) if errors.r2 > 0 else "below 0, which is no better than the mean"
            others = "the others" + ", its neighbours in time among them" * bool(encoding.details.time)
            shares.append(f"Predicting each row from {others}, its R² is {r2}.")
        lines = [" ".join(shares)] if shares else []
        if errors is None:
            return lines
        typical = f"{three_digits(errors.median)} in {target}"
        if encoding.target and errors.median_original_units is not None:
            typical = f"{three_digits(errors.median_original_units)} in {encoding.target.columns[0]}, or {typical}"
        lines.append(
            f"The typical error is {typical}: half of {counted(errors.rows, 'row')} are predicted more closely than "
            f"that. The root mean squared error is {three_digits(errors.rmse)}."
        )
        return lines


def of(fitted: State, encoding: Encoding, errors: Errors | None, suited: Measures | None, prob: float) -> Quality:
    """No R² without predictors. In a meta-regression the group effects are residuals, so no Bayesian one there."""
    is_told = tells_the_noise(fitted)
    if not encoding.features:
        return Quality(None, errors._replace(r2=None) if errors else None, is_told, suited)
    is_residual = encoding.weight_is_se and encoding.groups
    has_r2 = is_told and not is_residual and not encoding.details.holds_offset  # It takes the line for the mean of y.
    return Quality(bayesian_r2(fitted, prob) if has_r2 else None, errors, is_told, suited)


def tells_the_noise(fitted: State) -> bool:
    """Where the columns can fit the rows exactly, only the default ridge's interval for the noise sd is known to cover.

    The Laplace prior puts it too low if few columns matter, and the sparse priors too high if many do.
    """
    model, spectrum = fitted.stated, fitted.regression.spectrum
    noise = model.hyperpriors.get(NOISE_SD)
    is_stated = noise is None or (fitted.arguments.noise is not None and noise.proper)
    if is_stated or spectrum.rank < max(spectrum.dof, 1):
        return True
    block = model.block
    is_default_scale = block.prior.scale is None and block.relative and block.standardised
    return block.prior.is_gaussian and is_default_scale and model.likelihood.is_gaussian


def bayesian_r2(fitted: State, prob: float) -> Array:
    """Gelman et al.'s (2019) var(line) / (var(line) + var(residuals)) at each draw, over all the fitted rows."""
    regression, data = fitted.regression, fitted.data
    rows, y, members = regression.compact
    ones = data.cells.ones if data.cells else np.sqrt(data.weight) * np.eye(1, len(y))[0]

    def variance(values: Array) -> Array:
        return sum_of_squares(values - np.outer(values @ ones / data.weight, ones))

    draws = fitted.draws(int(np.clip(_MOST_EFFECTS / max(regression.model.effect_count, 1), _FEWEST_DRAWS, _DRAWS)))
    r2 = np.empty(len(draws.theta))
    for part in blocks(len(r2), len(y)):
        line = regression.line(draws.take(part), Functions(rows, members))
        with np.errstate(invalid="ignore"):  # A constant target has no variance to account for.
            r2[part] = variance(line) / (variance(line) + variance(y - line))
    low, high = interval_levels(prob)
    return np.asarray(np.quantile(r2, [low, 0.5, high]))


def errors_of(residuals: Residuals, offset: Array, encoding: Encoding) -> Errors | None:
    """Rows that the others cannot predict are left out."""
    known = np.isfinite(residuals.loo.error)
    if not known.any():
        return None
    errors, y, counts = residuals.loo.error[known], residuals.y[known], residuals.loo.counts[known]
    weights = counts * residuals.precision[known]
    explained = y - offset[known]
    variance = np.average((explained - np.average(explained, weights=weights)) ** 2, weights=weights)

    def median_size(values: Array) -> float:
        return float(np.quantile(np.abs(values), 0.5, weights=counts, method="inverted_cdf"))

    inverse = encoding.target.inverse if encoding.target else None
    with np.errstate(all="ignore"):
        return Errors(
            rows=len(errors),
            r2=float(1 - np.average(errors**2, weights=weights) / variance),
            rmse=float(np.sqrt(np.average(errors**2, weights=counts))),
            median=median_size(errors),
            median_original_units=median_size(inverse(y) - inverse(y - errors)) if inverse else None,
        )
