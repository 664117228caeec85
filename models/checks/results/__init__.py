"""The reported part: every public result must follow from the draws, or be named as not checked.

Each is called as a user would call it, and worked out again from the labelled arrays of ``idata_``. The results are
found by looking at the object, so one that is missing from the tables below is named in the report all the same.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import pandas as pd
from sklearn.base import BaseEstimator

from ..report import Exact
from . import claims, effects, evidence, means, parameters, predictions, scores
from .claims import Finding
from .held import Held

Examiner = Callable[[Held], Iterator[Finding]]


def _transform(held: Held) -> Iterator[Finding]:
    found = held.model.transform(held.new.given).reindex(columns=held.draws.columns)
    yield claims.equal("transform()", "values", found, held.new.X, 1e-6 * held.column_sds + 1e-12 * abs(held.new.X))


OF_PARAMETERS: dict[str, list[Examiner]] = {
    "summary": [parameters.summary],
    "coef_ intercept_ n_samples_seen_": [parameters.coefficients],
    "map_scales_": [parameters.map_scales],
    "posterior_": [parameters.posterior],
    "subsets": [parameters.subsets],
    "group_effects": [parameters.group_effects],
    "diagnostics_": [parameters.diagnostics],
}
OF_THE_ESTIMATOR: dict[str, list[Examiner]] = {"log_likelihood log_posterior": [scores.log_likelihoods]}
OF_ROWS: dict[str, list[Examiner]] = {
    "predict predict_interval": [
        predictions.predict,
        predictions.in_original_units,
        predictions.long_tables,
        predictions.without_groups,
    ],
    "predictive": [predictions.predictive, predictions.joint_draws],
    "score": [scores.scores],
    "row_weights": [scores.row_weights],
    "to_arviz": [scores.to_arviz],
    "transform": [_transform],
    "effects": [effects.effects],
    "joint_effects": [effects.joint_effects],
    "means": [means.means],
    "contrasts": [means.contrasts],
}
"""A ``TableRegressor`` can be asked for these only with rows of its table."""
OF_FAR_ROWS: dict[str, list[Examiner]] = {"predict predict_interval": [predictions.predict]}
OF_THE_TWIN: dict[str, list[Examiner]] = {
    "summary": [parameters.summary],
    "posterior_": [parameters.posterior],
    "subsets": [parameters.subsets],
    "predict predict_interval": [predictions.predict, predictions.long_tables],
    "predictive": [predictions.predictive, predictions.joint_draws],
    "log_evidence_": [evidence.compare],
    "loo": [scores.loo],
}
"""Its other results come from these by the sampled estimator's code, which is held to rounding there."""

IN_OTHER_PARTS = {"idata_", "model_", "twin_", "map_coef_", "map_intercept_"}
NO_RESULTS = {
    *dir(BaseEstimator), "fit", "partial_fit", "check", "estimator_", "feature_names_in_", "n_features_in_",
    # For the rest of bayestwin
    "state_", "arguments", "set_terms", "restore", "adding", "feature_names", "new_rows", "observed_rows", "check_as",
    "encoding_", "learn_encoding", "remember_first_fit", "training_rows", "admitted_rows", "target_values",
    "effects_over", "as_recorded", "naming_rows",
}  # fmt: skip


class Outcome(NamedTuple):
    exact: list[Exact]
    statistical: list[pd.DataFrame]
    unchecked: list[str]

    def add(self, held: Held, findings: Iterable[Finding]) -> None:
        for finding in findings:
            if isinstance(finding, str):
                self.unchecked.append(held.name + finding)
            elif isinstance(finding, Exact):
                self.exact.append(finding._replace(quantity=held.name + finding.quantity))
            elif isinstance(finding, pd.DataFrame):
                self.statistical.append(finding.assign(quantity=[f"{held.name}{name}" for name in finding["quantity"]]))
            elif held.is_twin:
                self.add(held, claims.statistically(finding, held.chains, held.model.state_.solution.components))
            else:
                self.add(held, claims.exactly(finding))

    def examine(self, held: Held, catalogue: dict[str, list[Examiner]]) -> set[str]:
        """Examine whichever of these results the object has, and return their names."""
        examined: set[str] = set()
        for names, examiners in catalogue.items():
            if names.endswith("_") or hasattr(held.model, names.split()[0]):
                self.add(held, (finding for examiner in examiners for finding in examiner(held)))
                examined.update(names.split())
        return examined


def public(kind: type) -> set[str]:
    """The names of the results of this kind of object."""
    names = {name for name in dir(kind) if not name.startswith("_") and not name.endswith("_request")}
    return names - NO_RESULTS - IN_OTHER_PARTS
