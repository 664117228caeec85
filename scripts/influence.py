"""What the prior has done to each effect, beside the same model under the weak prior, which lets the rows speak."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..analytic import AnalyticRegressor
from ..analytic.interface import AUTO, DEFAULTS, Array, State, blocks, sum_of_squares
from ..models.tabular.effects import Effects
from ..models.tabular.estimator import TableRegressor
from .text import counted, in_words, rounded

_ONE_SD = 0.6827
"""Half the width of this interval stands for the sd, which a posterior from few rows may lack."""
_MOVED = 0.5
"""In sds of the estimate from the rows."""
_NARROWED = 0.5**0.5
"""With less than this share of that sd left, most of an effect's precision is the prior's."""
_UNSEEN_SHARE = 1e-6
"""A linear function with more than this share of its length outside the span of the rows cannot be estimated."""
_MOST_NAMED = 5
_MOST_LISTED = 20


class Pull(NamedTuple):
    """On some linear functions of the weights."""

    table: pd.DataFrame
    """For each: ``is_estimable``, its ``estimate`` and ``sd``, and the ``unshrunk`` estimate and ``unshrunk_sd``."""
    is_chosen: bool
    """Whether the user named the prior, and so stands by what it says."""
    is_weak: bool

    @property
    def unestimable(self) -> list[str]:
        return list(self.table.index[~self.table["is_estimable"]])

    @property
    def shifts(self) -> pd.Series:
        return (self.table["estimate"] - self.table["unshrunk"]) / self.table["unshrunk_sd"]

    @property
    def moved(self) -> pd.DataFrame:
        """From the farthest."""
        table = self.table.assign(sds=self.shifts)[self.table["is_estimable"] & (self.shifts.abs() > _MOVED)]
        return table[["estimate", "unshrunk", "unshrunk_sd", "sds"]].sort_values("sds", key=abs, ascending=False)

    @property
    def unclaimed(self) -> list[str]:
        """Those that rest on a prior that the user did not choose."""
        if self.is_chosen:
            return []
        if self.is_weak:
            return self.unestimable
        is_as_wide = self.table["sd"] >= _NARROWED * self.table["unshrunk_sd"]
        return list(self.table.index[~(self.table["is_estimable"] & (self.shifts.abs() <= _MOVED) & is_as_wide)])


class Influence(NamedTuple):
    choice: Any
    """``prior_.choice``."""
    variables: dict[str, str]
    """By each effect's name, that of its variable."""
    effects: Pull
    coefficients: Pull

    def figures(self) -> dict[str, Any]:
        return {
            "auto": None if self.choice is None else {"weak": self.choice.weak, "reason": str(self.choice)},
            "rests_on_prior": list(dict.fromkeys([*self.effects.unestimable, *self.effects.unclaimed])),
            "moved": self.effects.moved.to_dict("index"),
        }

    def in_words(self) -> list[str]:
        """Nothing, where the prior has changed nothing."""
        effects = self.effects
        lines = []
        if effects.unclaimed and not effects.is_weak:
            has_least_squares = not effects.unestimable and effects.table["unshrunk"].notna().all()
            lines.append(
                f"So few rows leave {_some(effects.unclaimed, effects)} resting on the prior, and nothing is claimed "
                "of them one by one. The model is for prediction. To estimate an effect, fit fewer columns or more "
                "rows, or name a prior that you believe: --prior horseshoe, say, if only a few columns matter."
                + " --prior flat gives what the rows alone say."
                * bool(has_least_squares)
            )
        elif effects.unestimable:
            outcome = "what is said of them rests on it" if effects.is_chosen else "nothing is claimed of them"
            lines.append(
                f"The rows cannot estimate {_some(effects.unestimable, effects)}: there are more columns than rows, or "
                f"some are constant or combinations of others. Only the prior gives them a value, so {outcome}."
            )
        if len(moved := effects.moved):
            lines.append(
                f"The prior has moved {counted(len(moved), 'effect')} by over half an sd from what the rows alone "
                f"say: {'; '.join(self._moves())}."
            )
        return lines

    def _moves(self) -> Iterator[str]:
        """A variable at a time, so that one with many levels does not crowd out the others."""
        by_variable = list(self.effects.moved.groupby(self.variables, sort=False))
        for variable, moved in by_variable[:_MOST_NAMED]:
            name, estimate, unshrunk, sd, sds = next(moved.itertuples())
            others = f", and {counted(len(moved) - 1, 'other level')} of {variable}" if len(moved) > 1 else ""
            yield f"{name} from {rounded(unshrunk, sd)} to {rounded(estimate, sd)} ({abs(sds):.1f} sd){others}"
        if rest := [str(variable) for variable, _ in by_variable[_MOST_NAMED:]]:
            yield f"and, less far, {in_words(rest, _MOST_LISTED)}"


def _some(names: list[str], among: Pull) -> str:
    if len(names) == len(among.table) > _MOST_NAMED:
        return f"the {len(names):,} effects"
    return f"the effects of {in_words(names)}" if len(names) > 1 else f"the effect of {names[0]}"


def of(model: TableRegressor, effects: Effects) -> Influence:
    fitted = model.estimator_.state_
    regression, choice = fitted.regression, fitted.stated.choice
    is_weak = choice is not None and choice.weak
    reference = None if is_weak else _unshrunk(model)

    def pull(own: pd.DataFrame, rows: Array, unshrunk: pd.DataFrame | None) -> Pull:
        table = _located(own).assign(is_estimable=_are_estimable(fitted, rows))
        others = _located(own * np.nan if unshrunk is None else unshrunk).set_axis(["unshrunk", "unshrunk_sd"], axis=1)
        return Pull(table.join(others).dropna(subset="estimate"), choice is None, is_weak)

    names = fitted.stated.names
    features = effects.features.reshape(len(effects.sds), fitted.data.width)
    # A smooth may have more features than its column has values. Its penalty, on purpose, settles the rest.
    features = features * (fitted.stated.block.columns | ~fitted.stated.penalised)
    return Influence(
        choice,
        variables={effect: name for name, item in effects.variables.items() for effect in item.effect_names},
        effects=pull(
            effects.table(_ONE_SD, {}),
            regression.rows(features, intercept=0.0),
            reference and Effects(reference, effects.averages).table(_ONE_SD, {}),
        ),
        coefficients=pull(
            fitted.table(_ONE_SD).loc[names],
            regression.contrasts(np.eye(len(names))),
            reference and reference.table(_ONE_SD),
        ),
    )


def _located(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({"estimate": table["median"], "sd": (table["upper"] - table["lower"]) / 2})


def _are_estimable(fitted: State, rows: Array) -> Array:
    regression = fitted.regression
    are_estimable = np.ones(len(rows), dtype=bool)
    for part in () if regression.spectrum.full_rank else blocks(len(rows), regression.size):
        penalised = regression.project(rows[part]).penalised
        unseen = regression.spectrum.unseen(penalised)
        are_estimable[part] = sum_of_squares(unseen) <= _UNSEEN_SHARE**2 * sum_of_squares(penalised)
    return are_estimable


def _unshrunk(model: TableRegressor) -> State | None:
    """``None`` where there is no prior to take away, or the rows leave nothing over to measure the noise by."""
    fitted = model.estimator_.state_
    if not fitted.stated.block.columns.any() or not fitted.regression.spectrum.residual:
        return None
    defaults = replace(fitted.arguments.defaults or DEFAULTS, rows_per_column=0.0)
    reference = under(model, prior=AUTO, standardize="auto", defaults=defaults)
    return reference if reference and reference.stated.choice and reference.stated.choice.weak else None


def under(model: TableRegressor, **changes: Any) -> State | None:
    """The same data under other arguments, solved without a sampler where that can be done. ``None`` if refused."""
    estimator = model.estimator_
    fitted = estimator.state_
    arguments = replace(fitted.arguments, **changes)
    names = list(estimator.feature_names())
    try:
        other: State = AnalyticRegressor().restore(fitted.data, arguments, names).state_
        if not other.has_twin:
            other = clone(estimator).set_params(**arguments.parameters).restore(fitted.data, arguments, names).state_
        _ = other.posterior
    except ValueError:
        return None
    return other
