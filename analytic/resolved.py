"""The prior once every default, name and unit has been settled against the data."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from .arrays import Array
from .errors import listed
from .priors import EVIDENCE, Flat, Gaussian, PerColumn, WeightPrior, as_prior
from .scale_priors import FlooredJeffreys, Jeffreys, LogNormal, ScalePrior, positive_number
from .summary import Summary

INTERCEPT, NOISE_SD, PRIOR_SCALE = "intercept", "noise_sd", "prior_scale"

Scale = float | ScalePrior | str
"""Fixed, integrated over, or still to be set by ``"evidence"``."""


@dataclass(frozen=True, eq=False)
class ResolvedPrior:
    """w[penalised] = mean + unit · u, where u_j has the family's density with the scale t.

    t is ``scale``, times the noise sd if ``relative``. The other weights and the intercept are flat.
    Its ``str`` states all this in words.
    """

    stated: WeightPrior | Flat
    features: tuple[str, ...]
    intercept: bool
    penalised: Array
    mean: Array
    unit: Array
    """One factor per penalised column, or the Cholesky factor of a full covariance."""
    scale: Scale
    noise: Scale
    relative: bool
    standardised: bool
    estimated: tuple[str, ...] = ()
    """The scales that were set from the data and then held fixed."""

    @property
    def family(self) -> type[WeightPrior]:
        return Gaussian if isinstance(self.stated, Flat) or self.flat else type(self.stated)

    @property
    def flat(self) -> bool:
        return not self.penalised.any()

    @property
    def scales(self) -> dict[str, Scale]:
        return {NOISE_SD: self.noise, PRIOR_SCALE: self.scale}

    @property
    def hyperpriors(self) -> dict[str, ScalePrior]:
        """The scales that are integrated over, or sampled."""
        return {name: value for name, value in self.scales.items() if isinstance(value, ScalePrior)}

    @property
    def fixed(self) -> dict[str, float]:
        return {name: value for name, value in self.scales.items() if isinstance(value, float)}

    @property
    def names(self) -> list[str]:
        """The coefficients, intercept first. A feature named like a parameter becomes ``weights[name]``."""
        taken = {INTERCEPT, NOISE_SD, PRIOR_SCALE}
        while clashes := {f"weights[{name}]" for name in taken.intersection(self.features)} - taken:
            taken |= clashes
        return [INTERCEPT] * self.intercept + [f"weights[{f}]" if f in taken else f for f in self.features]

    def absolute_scale(self, noise_sd: Any, prior_scale: Any) -> Any:
        """t, from the two scales that users see."""
        return prior_scale * noise_sd if self.relative else prior_scale

    def from_units(self, u: Array) -> Array:
        """w[penalised] − mean, for u in rows."""
        return np.asarray(u * self.unit if self.unit.ndim == 1 else u @ self.unit.T)

    def to_units(self, deviations: Array) -> Array:
        """The inverse of ``from_units``."""
        if self.unit.ndim == 1:
            return np.asarray(deviations / self.unit)
        return np.asarray(solve_triangular(self.unit, deviations.T, lower=True).T)

    def per_unit(self, rows: Array) -> Array:
        """Restate linear functions of w[penalised] as functions of u."""
        return np.asarray(rows * self.unit if self.unit.ndim == 1 else rows @ self.unit)

    def per_weight(self, rows: Array) -> Array:
        """The inverse of ``per_unit``."""
        if self.unit.ndim == 1:
            return np.asarray(rows / self.unit)
        return np.asarray(solve_triangular(self.unit, rows.T, lower=True, trans="T").T)

    def __str__(self) -> str:
        lines = {"weights": "flat" if self.flat else self._weights_in_words()}
        if not self.flat and not self.penalised.all():
            lines["unpenalized"] = f"flat: {listed(np.array(self.features)[~self.penalised])}"
        for name, value in reversed(self.scales.items()):
            if name in self.estimated:
                lines[name] = f"{value:.6g}, set from the data and then held fixed"
            elif isinstance(value, ScalePrior):
                lines[name] = repr(value)
            elif name == NOISE_SD:
                lines[name] = f"{value:.6g}, known"
        lines[INTERCEPT] = "flat" if self.intercept else "none"
        return "\n".join(f"{name:<12} {text}" for name, text in lines.items())

    def _weights_in_words(self) -> str:
        assert isinstance(self.stated, WeightPrior)
        mean = f"{self.mean[0]:.6g}" if np.ptp(self.mean) == 0 else "one per column"
        if PRIOR_SCALE in (*self.hyperpriors, *self.estimated):
            scale = PRIOR_SCALE
        elif isinstance(self.stated.scale, float):
            scale = f"{self.stated.scale:.6g}"
        else:
            scale = "one per column" if self.unit.ndim == 1 else "root of the given covariance"
        scale += " × noise_sd" * self.relative
        if self.standardised:
            scale += " / the column's " + ("sd" if self.intercept else "root mean square")
        return f"{self.family.__name__}(mean = {mean}, scale = {scale})"


@dataclass(frozen=True)
class Specification:
    """The five arguments that both estimators share, as the user gave them."""

    prior: Any
    noise: Any
    fit_intercept: Any
    standardize: Any
    unpenalized: Any

    def resolve(self, data: Summary, features: Sequence[str]) -> ResolvedPrior:
        stated, features = as_prior(self.prior), tuple(features)
        if self.fit_intercept not in (True, False):
            raise ValueError(f"fit_intercept must be True or False, not {self.fit_intercept!r}.")
        if self.standardize not in ("auto", True, False):
            raise ValueError(f"standardize must be 'auto', True or False, not {self.standardize!r}.")
        intercept = bool(self.fit_intercept)
        penalised = ~_chosen_columns(self.unpenalized, features) & isinstance(stated, WeightPrior)
        if isinstance(stated, Flat) or not penalised.any():
            noise, none = self._noise(Jeffreys()), np.zeros(0)
            return ResolvedPrior(stated, features, intercept, penalised, none, none, 1.0, noise, True, False)

        cov = getattr(stated, "cov", None)
        learned = cov is None and (stated.scale is None or isinstance(stated.scale, ScalePrior | str))
        standardised = learned if self.standardize == "auto" else bool(self.standardize)
        relative = learned if stated.relative_to_noise is None else bool(stated.relative_to_noise)
        spreads = data.spread(centred=intercept)
        spread, y_spread = spreads[:-1][penalised], float(spreads[-1]) or 1.0
        unit = np.ones(len(spread))
        if standardised:  # A constant column has no spread, so its own size stands in.
            size = np.abs(data.mean[:-1][penalised])
            unit /= np.where(spread > 0, spread, np.where(size > 0, size, 1.0))

        scale = stated.scale
        if cov is not None:
            if len(cov) != len(features):
                raise ValueError(f"cov has {len(cov)} rows but X has {len(features)} columns. Give one for each.")
            scale, unit = 1.0, unit[:, None] * np.linalg.cholesky(np.array(cov)[np.ix_(penalised, penalised)])
        elif scale is None:  # At the median, the columns together explain as much as the noise does.
            reach = float(np.linalg.norm(spread * unit)) or 1.0
            scale = LogNormal((1.0 if relative else y_spread) / reach, 2.0)
        elif isinstance(scale, tuple | dict):
            scale, unit = 1.0, unit * _by_column(scale, "scale", features, penalised, np.nan)
        mean = _by_column(stated.mean, "mean", features, penalised, 0.0)
        noise = self._noise(FlooredJeffreys(1e-12 * y_spread))
        return ResolvedPrior(stated, features, intercept, penalised, mean, unit, scale, noise, relative, standardised)

    def _noise(self, default: ScalePrior) -> Scale:
        if self.noise is None:
            return default
        if isinstance(self.noise, str) and self.noise != EVIDENCE:
            raise ValueError(f"noise cannot be {self.noise!r}. Pass a known sd, a scale prior, 'evidence' or None.")
        return self.noise if isinstance(self.noise, ScalePrior | str) else positive_number(self.noise, "noise")


def _chosen_columns(chosen: Any, features: tuple[str, ...]) -> Array:
    mask = np.zeros(len(features), dtype=bool)
    for item in [chosen] if isinstance(chosen, str | Integral) else () if chosen is None else chosen:
        if isinstance(item, str) and item in features:
            mask[features.index(item)] = True
        elif isinstance(item, Integral) and not isinstance(item, bool) and -len(mask) <= int(item) < len(mask):
            mask[int(item)] = True
        else:
            raise ValueError(
                f"unpenalized names {item!r}, which is not a column. "
                f"Use positions below {len(features)}, or names among {listed(features)}."
            )
    return mask


def _by_column(value: PerColumn, name: str, features: tuple[str, ...], used: Array, default: float) -> Array:
    if isinstance(value, dict):
        if unknown := sorted(set(value) - set(features)):
            raise ValueError(f"The prior's {name} names {listed(unknown)}. Use names among {listed(features)}.")
        value = tuple(value.get(feature, default) for feature in features)
    if isinstance(value, tuple) and len(value) != len(features):
        raise ValueError(
            f"The prior's {name} has {len(value)} values but X has {len(features)} columns. "
            "Pass one number, or one per column."
        )
    values = np.broadcast_to(value, len(features))
    if (missing := np.isnan(values) & used).any():
        raise ValueError(f"The prior's {name} leaves out {listed(np.array(features)[missing])}. Give each a value.")
    return np.asarray(values[used])
