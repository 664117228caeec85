"""The likelihood that a model's arguments come to, and the scales that it brings."""

from typing import Any

import numpy as np

from ..arguments import Arguments, Defaults
from ..data.summary import Summary
from ..priors.scales import EVIDENCE, LogNormal, ScalePrior
from . import counts, normal  # noqa: F401 (Importing the families registers them.)
from .base import LIKELIHOODS, Family
from .outcome import Outcome
from .structured import NOISE_COR, NOISE_SD, Censored, NormalArtanh, Structured

_COLLINEAR = 1e-7
"""A direction of the standardised columns with less than this share of the largest one's length counts as absent."""


def likelihood_of(arguments: Arguments) -> Family:
    family, details = LIKELIHOODS.instance(arguments.likelihood), arguments.terms.details
    asked = {"censored()": details.is_censored, "noise_by": details.noise_levels, "ar()": details.serial}
    parts = [name for name, is_asked in asked.items() if is_asked]
    if isinstance(family, Outcome) and arguments.noise is not None:
        raise ValueError(f"A {family.title} outcome has no noise sd. Leave noise out.")
    if not parts:
        return family
    if not family.is_gaussian:
        raise ValueError(
            f"{parts[0]} is for normal noise, and cannot go with the {family.title} likelihood. Leave one of them out. "
            "For rows that belong together, a group term such as (1 | g) goes with every likelihood."
        )
    if details.is_censored and parts[1:]:
        raise ValueError(f"censored() cannot go with {parts[1]}. Leave one of them out.")
    return Censored(details) if details.is_censored else Structured(details)


def outcome_scales(outcome: Outcome, arguments: Arguments, data: Summary, defaults: Defaults) -> dict[str, Any]:
    """Beside the usual ones. What is said of the noise holds for each level's sd, and "evidence" for ρ too."""
    details, noise = arguments.terms.details, arguments.noise
    scales: dict[str, Any] = {NOISE_SD: 1.0} if outcome.link else {}
    if details.noise_levels:
        if not (noise is None or noise == EVIDENCE or (isinstance(noise, ScalePrior) and noise.proper)):
            raise ValueError(
                f"noise={noise!r} cannot go with noise_by, which learns an sd for each level. "
                "Pass a proper prior such as HalfNormal, 'evidence' or None."
            )
        unit = _residual_sd(data, bool(arguments.fit_intercept), defaults)
        scales = {NOISE_SD: unit} | dict.fromkeys(details.sd_names, noise or LogNormal(unit, defaults.level_log_sd))
    if details.serial:
        scales[NOISE_COR] = EVIDENCE if noise == EVIDENCE else NormalArtanh(defaults.serial_sd)
    return scales


def _residual_sd(data: Summary, centred: bool, defaults: Defaults) -> float:
    """Of least squares, for a row of precision 1. With too few rows for that, it is the sd of y."""
    root = data.root(centred)
    X, y = root[:, :-1], root[:, -1]
    if data.count >= defaults.rows_per_column * (data.width + 1):
        lengths = np.linalg.norm(X, axis=0)
        X = X / np.where(lengths > 0, lengths, 1.0)
        y = y - X @ np.linalg.lstsq(X, y, _COLLINEAR)[0]
    return float(np.linalg.norm(y) / np.sqrt(data.count)) or 1.0
