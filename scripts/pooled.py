"""A meta-analysis' answer: the mean of the true values, and the range of a new study's."""

from typing import Any, NamedTuple

import pandas as pd

from ..analytic.interface import Array, interval_levels
from ..models.tabular.estimator import TableRegressor
from .text import percent, with_interval


class Pooled(NamedTuple):
    """Each is a lower limit, a median and an upper limit, with any predictors at their means over the rows."""

    mean: Array
    prediction: Array | None
    """Of the true value at a new level of every grouping. ``None`` without one, since all then share the mean."""

    def figures(self) -> dict[str, Any]:
        return {
            name: None if values is None else dict(zip(("lower", "median", "upper"), map(float, values), strict=True))
            for name, values in self._asdict().items()
        }

    def in_words(self, model: TableRegressor, target: str, prob: float) -> str:
        where = ", at the mean of the predictors," * bool(model.encoding_.features)
        text = f"The pooled estimate of {target}{where} is {with_interval(self.mean, percent(prob))}."
        if self.prediction is None:
            return f"{text} It assumes no scatter beyond the standard errors. A term such as (1 | study) allows some."
        groupings = " and ".join(group.name for group in model.encoding_.groups)
        prediction = with_interval(self.prediction, f"{percent(prob)} prediction")
        return f"{text} The true value in a new {groupings} is predicted to be {prediction}."


def of(model: TableRegressor, sample: pd.DataFrame, prob: float) -> Pooled | None:
    """``None`` unless the rows have known standard errors, and the model a coefficient to pool."""
    encoding, fitted = model.encoding_, model.estimator_.state_
    if not encoding.weight_is_se or not fitted.stated.names:
        return None
    low, high = interval_levels(prob)
    levels, offset = [[low], [0.5], [high]], encoding.offset(sample).mean()
    row = encoding.matrix(sample).mean().to_frame().T
    mean = fitted.posterior.linear(fitted.regression.rows(row[encoding.features].to_numpy())).ppf(levels)
    if not encoding.groups:
        return Pooled(mean.ravel() + offset, None)
    new = row.assign(**{f"level({group.name})": len(group.levels) for group in encoding.groups})
    return Pooled(mean.ravel() + offset, model.estimator_.predictive(new, noise=False).ppf(levels).ravel() + offset)
