"""The check that needs no twin: series whose distribution under the true posterior is known, whatever the data.

    whitened.py       score identities, in coordinates where a prior with a gradient leaves the posterior near normal
    variables.py      score identities in the variables themselves, for group effects, and beside a sparse prior
    conditionals.py   each sparse weight's cdf given all else, with its local variance integrated out
    outcomes.py       for an outcome, those of any density (general.py); and jumps, where no such cdf can be had

All of them hold within each mode as well, so they cannot see one that the chains missed. modes.py says when to doubt.
"""

import pandas as pd

from ....analytic.interface import Regression
from ...inference_data import Chains
from . import conditionals, outcomes, variables, whitened


def compare(regression: Regression, chains: Chains, least_noise: float) -> list[pd.DataFrame]:
    if regression.model.outcome or (regression.model.sparse and not conditionals.apply_to(regression.model)):
        return outcomes.compare(regression, chains)
    if regression.model.sparse:
        return conditionals.compare(regression, chains)
    if regression.model.multilevel:
        return variables.compare(regression, chains)
    return whitened.compare(regression, chains, least_noise)
