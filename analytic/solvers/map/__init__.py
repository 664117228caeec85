"""The MAP: the peak of the weights' posterior at given scales, which minimises

    RSS(w) / 2σ² − log p(w).

That is least squares under a flat prior, ridge under a Gaussian one, and the lasso under a Laplace one.
"""

from collections.abc import Callable, Mapping

from ...arrays import Array
from ...model import NOISE_SD
from ...regression import Regression
from ...spectrum import Spectrum
from .lasso import lasso
from .reweighted import reweighted_ridge
from .ridge import ridge

EXACT: dict[str, Callable[[Spectrum, float, float], Array]] = {"gaussian": ridge, "laplace": lasso}
"""By the prior's name: u from the spectrum, σ and t."""


def mode(regression: Regression, scales: Mapping[str, float]) -> Array:
    """θ at the peak."""
    model = regression.model
    block = model.block
    if len(model.blocks) == 1 and block.prior.name in EXACT:
        u = EXACT[block.prior.name](regression.spectrum, scales[NOISE_SD], block.absolute_scale(scales))
    else:
        u = reweighted_ridge(regression, scales)
    return regression.expand(u)
