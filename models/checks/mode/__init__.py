"""The MAP part: ``map_coef_`` must be the peak of the plain PyMC model's density at ``map_scales_``.

Near a peak, the density's slope times the posterior's sd is the distance to that peak in sds. The slope comes from

    gradients.py     the plain model's own gradient
    differences.py   differences of its density, under a sparse prior, whose gradient is in latent variables
"""

from ....analytic.interface import BayesianRegressor
from ...state import Sampled
from ..plain_model import PlainModel
from ..report import Exact
from . import differences, gradients
from .peak import claimed_by


def compare(estimator: BayesianRegressor[Sampled], plain: PlainModel) -> Exact:
    fitted, peak = estimator.state_, claimed_by(estimator)
    if fitted.stated.sparse:
        return differences.compare(fitted.regression, plain, peak)
    return gradients.compare(fitted, plain, peak)
