"""The centred group terms of the plain model, from the raw rows.

analytic/group_basis.py works them out too, from the data's summary. The repetition is deliberate, as in statement.py.
"""

from typing import NamedTuple

import numpy as np

from ..analytic.interface import Array, Grouping

CENTRED = "centred|"
"""Before the name of a scale of the centred terms."""

_NOTHING_LEFT = 1e-11
"""A residual with less than this share of its column's length is rounding."""
_DEPENDENT = 1e-8
"""The same for a direction among centred columns."""


class Centring(NamedTuple):
    grouping: Grouping
    """With one set of correlated terms."""
    matrix: Array
    """Z times this is the centred columns."""
    sizes: dict[str, float]
    """The root mean square of each of those, by the name of its sd."""


def centre(grouping: Grouping, Z: Array) -> Centring:
    """Each column less its regression on its lower terms; a category's then times their covariance to the power −½.

    Z's rows are multiplied by the root of their share of the weight.
    """
    matrix = np.eye(Z.shape[1])
    sizes = np.array([np.linalg.norm(column) or 1.0 for column in Z.T])
    for run, lower in grouping.parts:
        own, below = ([grouping.terms.index(term) for term in terms] for terms in (run, lower))
        earlier = matrix[:, below] / sizes[below]
        residual = matrix[:, own] - earlier @ np.linalg.pinv(Z @ earlier, _DEPENDENT) @ Z[:, own]
        axes, sds, _ = np.linalg.svd(np.pad(Z @ residual, ((0, len(own)), (0, 0))).T, full_matrices=False)
        varies = sds > _NOTHING_LEFT * np.linalg.norm(Z[:, own])
        if len(own) == 1 and varies[0]:
            matrix[:, own], sizes[own] = residual, sds
        elif len(own) > 1:
            sizes[own] = 1.0
            if varies[0]:
                matrix[:, own] = residual @ axes @ np.diag(1 / np.where(varies, sds, sds[0])) @ axes.T
    return Centring(grouping, matrix, dict(zip(grouping.sd_names, sizes.tolist(), strict=True)))
