"""From the comparisons that failed to what is off, by how much, and the likely cause."""

import pandas as pd

from ...analytic.interface import NOISE_SD, PRIOR_SCALE, Regression, may_have_two_modes
from .report import (
    DENSITY,
    DIAGNOSTICS,
    IDENTITIES,
    MAP,
    POSTERIOR,
    PREDICTIVE,
    RECORDED_DENSITY,
    REPORTED,
    SUPPORT,
    TABLE,
)

ANOTHER_MODEL = "these are the draws of another model, with other priors or data, or they were changed after sampling"
_NOT_CONVERGED = "a chain is stuck, or has not converged. Look at the trace, and raise tune and draws"
_CORRELATIONS = (
    "the marginals are right but the correlations are not. Parameters may have been drawn or shuffled separately"
)


def findings(failed: pd.DataFrame, tolerance: float | None) -> list[str]:
    """The worst comparison of each part, most basic part first."""
    failed = failed.assign(excess=failed["score"] / failed["limit"], size=failed["error"].abs())
    failed = failed.sort_values(["joint", "excess", "size"], ascending=[True, False, False])
    lines = []
    for part in (DIAGNOSTICS, TABLE, DENSITY, MAP, POSTERIOR, IDENTITIES, PREDICTIVE, REPORTED):
        rows = failed[failed["part"] == part]
        if part in (IDENTITIES, REPORTED) and POSTERIOR in set(failed["part"]):  # They would say the same again.
            continue
        if len(rows):
            lines.append(_finding(_most_telling(rows), tolerance))
    return lines


def _most_telling(rows: pd.DataFrame) -> pd.Series:
    """A shift also shows in the spread and the tails, so it comes first, unless the spread is further off."""
    named = rows[rows["joint"] == rows["joint"].iloc[0]]
    sized = named[named["statistic"].isin(["mean", "location", "spread"]) & named["error"].notna()]
    shifts = sized[sized["statistic"] != "spread"]
    if len(shifts) and shifts["size"].max() >= sized["size"].max() / 2:
        return shifts.iloc[0]
    return (sized if len(sized) else named).iloc[0]


def _finding(row: pd.Series, tolerance: float | None) -> str:
    name, error, statistic = repr(row["quantity"]), row["error"], row["statistic"]
    if row["part"] == DIAGNOSTICS:
        return f"The chains disagree about {name}: R-hat is {error:.2f}."
    if row["part"] == TABLE:
        return f"What the estimator was given is not what the rows and the arguments say: {row['quantity']}."
    if row["part"] == DENSITY and row["quantity"] == "summary":
        return "The data's summary does not reproduce the residuals of the rows."
    if row["quantity"] == SUPPORT:
        return f"{error:,.0f} draws lie where the model's density is 0."
    if row["quantity"] == RECORDED_DENSITY:
        return f"The log density that the sampler recorded strays from this model's by {error:.2g} between draws."
    if statistic == "deterministic":
        return f"The draws of {name} are not what the model makes of the other variables' draws."
    if row["part"] == DENSITY:
        return f"The log density of {row['quantity']} strays from the plain PyMC model's by {error:.2g} between draws."
    if row["part"] == MAP:
        return f"The MAP is {error:.2g} posterior sd from the peak of the plain PyMC model's density."
    if row["part"] == REPORTED:
        times = row["score"] / row["limit"]
        return f"{row['quantity']}: its {statistic!r} does not follow from the draws ({times:.3g} times the limit)."
    beyond = f" beyond the tolerance of {tolerance:g}" if tolerance else ""
    evidence = f"({row['score']:.1f} standard errors{beyond}; the limit is {row['limit']:.1f})"
    unit = "predictive sd" if row["part"] == PREDICTIVE else "posterior sd"
    if pd.isna(error):
        return f"The {statistic} of {name} breaks its score identity {evidence}."
    if statistic in ("mean", "location"):
        at_least = "at least " if abs(error) > 3.5 and statistic == "mean" else ""
        return (
            f"The mean of {name} is {at_least}{abs(error):.2f} {unit} too {'high' if error > 0 else 'low'} {evidence}."
        )
    if statistic == "spread":
        return f"The spread of {name} is {abs(error):.2f} {unit} too {'wide' if error > 0 else 'narrow'} {evidence}."
    return f"The {statistic} of {name} holds {0.05 + error:.1%} of the draws in place of 5% {evidence}."


def in_any_model(failed: pd.DataFrame, same_density: bool | None, remedy: str) -> str:
    """``same_density`` is whether the sampler's recorded log density is the model's, if there is one."""
    parts = set(failed["part"])
    if DENSITY in parts or same_density is False:
        return ANOTHER_MODEL
    if DIAGNOSTICS in parts:
        return _NOT_CONVERGED
    if same_density:
        return f"the sampler is wrong. It had this model's density, and did not draw from it. {remedy}"
    if failed["joint"].all() and (failed["statistic"] == "spread").any():
        return _CORRELATIONS
    return "a wrong sampler, an approximation, or the draws of another model. A recorded log density would tell which"


def in_a_regression(failed: pd.DataFrame, regression: Regression) -> str:
    parts = set(failed["part"])
    if DIAGNOSTICS in parts:
        return _NOT_CONVERGED
    if TABLE in parts:
        return "the table, the formula or the row weights were misread, so another model was fitted"
    if "summary" in set(failed.loc[failed["part"] == DENSITY, "quantity"]):
        return "these are not the rows and weights that were fitted, or a row is missing from the summary or miscounted"
    if DENSITY in parts or parts == {MAP}:
        return "the model that was solved is not the stated one: a prior, the likelihood or a Jacobian differs"
    if REPORTED in parts and not parts & {POSTERIOR, IDENTITIES}:
        return "the draws are right, but the code that makes summaries and predictions from them is not"
    if not parts & {POSTERIOR, IDENTITIES}:
        noise = failed[failed["quantity"].str.startswith("noise at") & (failed["statistic"] == "spread")]
        if len(noise) and noise["error"].max() < -0.9:
            return "the predictive draws lack their noise, so they describe the line and not a new observation"
        return "the predictive draws use the wrong noise sd (a variance for an sd?), or other rows than X"

    rows = failed[failed["part"] == (POSTERIOR if POSTERIOR in parts else IDENTITIES)]
    marginal = rows[~rows["joint"]]
    if not len(marginal):
        return _CORRELATIONS
    if may_have_two_modes(regression) and NOISE_SD in set(marginal["quantity"]):
        return "a missed mode, as an absolute Laplace scale with learned noise can have two; or else another prior"
    shifts = marginal[marginal["statistic"].isin(["mean", "location"])]
    moved = set(shifts["quantity"])
    pooled = rows.loc[rows["quantity"].isin(["all weights", "all coefficients"]), "error"]
    if len(pooled) and len(moved - {NOISE_SD, PRIOR_SCALE}) <= regression.size / 4 < len(set(marginal["quantity"])):
        if pooled.iloc[0] < 0:
            return "all weights are too certain: the likelihood counted twice, or too small a noise sd or prior scale"
        return "all weights are too uncertain: rows left out, or a variance passed as an sd"
    # A wrong scale also moves the weights that it shrinks, but by less.
    most_moved = set(shifts.loc[shifts["error"].abs() >= shifts["error"].abs().max() / 2, "quantity"])
    if most_moved and most_moved <= {NOISE_SD, PRIOR_SCALE}:
        return "a scale's density is wrong: another prior on it, a missing Jacobian, or a variance passed as an sd"
    if len(moved) == 1:
        return "one parameter is displaced: its prior mean or units differ, or its draws were changed or mislabelled"
    return (
        "the draws come from another model. Compare the priors (family, mean, sd or variance, and whether they "
        "lie on standardised or rotated weights), and the data"
    )
