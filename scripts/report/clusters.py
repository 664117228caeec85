"""Sets of numeric columns that move together, so that the data can tell their joint effect and not their own."""

from collections.abc import Sequence

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from ...models.tabular.effects import Effects

_LEAST_CORRELATION = 0.7
"""Between any two members. Each then shares about half of its variance with each other one."""


def among(effects: Effects, names: Sequence[str]) -> list[dict[str, float]]:
    """Each set, with 1 for the members that rise with its first, and −1 for those that fall."""
    averages = effects.averages
    columns = {name: averages.values(effects.variables[name]) for name in names}
    names = [name for name, values in columns.items() if np.ptp(values) > 0]
    if len(names) < 2:
        return []
    covariance = np.cov([columns[name] for name in names], aweights=averages.shares, ddof=0)
    sds = np.sqrt(covariance.diagonal())
    correlation = covariance / np.outer(sds, sds)
    distances = squareform(np.maximum(1 - np.abs(correlation), 0), checks=False)
    numbers = hierarchy.fcluster(hierarchy.linkage(distances, "complete"), 1 - _LEAST_CORRELATION, "distance")
    sets = [np.flatnonzero(numbers == number) for number in np.unique(numbers)]
    return [{names[j]: float(np.sign(correlation[own[0], j])) for j in own} for own in sets if len(own) > 1]
