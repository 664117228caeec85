"""The MAP: the peak of the weights' posterior at given scales, which minimises

    RSS(w) / 2σ² − log p(w).

That is least squares under a flat prior, ridge under a Gaussian one, and the lasso under a Laplace one.
"""

from collections.abc import Callable, Mapping

import numpy as np

from ...arrays import Array
from ...model import NOISE_SD
from ...priors.base import WeightPrior
from ...priors.horseshoe import Horseshoe
from ...priors.spike_and_slab import SpikeAndSlab
from ...regression import Regression
from ...spectrum import Spectrum
from .lasso import lasso
from .pruned import pruned_ridge
from .reweighted import reweighted_ridge
from .ridge import ridge
from .stepwise import best_subset

EXACT: dict[str, Callable[[Spectrum, float, float], Array]] = {"gaussian": ridge, "laplace": lasso}
"""By the prior's name: u from the spectrum, σ and t."""


def penalised_mode(spectrum: Spectrum, prior: WeightPrior, noise_sd: float, scale: float) -> Array:
    """u at the peak."""
    if prior.name in EXACT:
        return EXACT[prior.name](spectrum, noise_sd, scale)
    if isinstance(prior, Horseshoe):
        return pruned_ridge(spectrum, prior, noise_sd, scale)
    if isinstance(prior, SpikeAndSlab):
        return best_subset(spectrum, prior, noise_sd, scale)
    return reweighted_ridge(spectrum, prior, noise_sd, scale)


def mode(regression: Regression, scales: Mapping[str, float]) -> Array:
    """θ at the peak."""
    block = regression.model.block
    if regression.model.flat:  # Least squares, whatever the noise, which is 0 in an exact fit.
        return regression.expand(np.zeros(0))
    return regression.expand(
        penalised_mode(regression.spectrum, block.prior, scales[NOISE_SD], block.absolute_scale(scales))
    )
