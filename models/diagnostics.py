"""ArviZ's convergence diagnostics, and what they mean in plain words."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy.special import ndtri
from scipy.stats import rankdata

from ..analytic.interface import Array, Regression
from .compat import TREE_DEPTH_FLAGS
from .inference_data import Chains

MOST_RHAT, LEAST_ESS, LEAST_BFMI = 1.01, 400.0, 0.3
MOST_SATURATED = 0.05
"""The share of NUTS trajectories that may be cut short by the tree depth."""


@dataclass(frozen=True, eq=False)
class Diagnostics:
    table: pd.DataFrame
    """A row per parameter, with ``r_hat``, ``ess_bulk`` and ``ess_tail``."""
    divergences: int | None
    saturated: float | None
    bfmi: float | None
    """The lowest of any chain. These three are ``None`` where the sampler does not record them."""

    @classmethod
    def of(cls, regression: Regression, chains: Chains) -> "Diagnostics":
        draws, learned, stats = chains.draws, regression.model.hyperpriors, chains.stats
        series = chains.split(
            np.column_stack([regression.coefficients(draws.theta), *(draws.scales[name] for name in learned)])
        )
        # ArviZ's rank R-hat and bulk ESS, with the ranking done once and for all parameters together.
        bulk, folded = _ranked(series), _ranked(np.abs(series - np.median(series, axis=(1, 2), keepdims=True)))
        with np.errstate(all="ignore"):
            r_hat = np.maximum(*(array_stats.rhat(_several_chains(z), method="split") for z in (bulk, folded)))
            table = {
                "r_hat": np.where(np.isnan(r_hat), np.inf, r_hat),
                "ess_bulk": np.nan_to_num(array_stats.ess(bulk, method="mean")),
                "ess_tail": np.nan_to_num(array_stats.ess(series, method="tail", prob=(0.05, 0.95))),
            }
        return cls(
            pd.DataFrame(table, index=[*regression.model.names, *learned]),
            int(stats["diverging"].sum()) if "diverging" in stats else None,
            next((float(stats[flag].mean()) for flag in TREE_DEPTH_FLAGS if flag in stats), None),
            float(np.min(array_stats.bfmi(stats["energy"]))) if "energy" in stats else None,
        )

    @property
    def warnings(self) -> list[str]:
        rhat, ess = self.table["r_hat"], np.minimum(self.table["ess_bulk"], self.table["ess_tail"])
        messages = []
        if self.divergences:
            messages.append(
                f"{self.divergences:,} draws ended in a divergence, so the sampler may have missed part of the "
                "posterior. Use the Gibbs sampler, which cannot diverge, or give the scales tighter priors."
            )
        if rhat.max() > MOST_RHAT:
            messages.append(
                f"The chains do not agree about {rhat.idxmax()!r} (R-hat {rhat.max():.3f}, above {MOST_RHAT}), "
                "so they may not have converged. Raise tune and draws, or try another sampler."
            )
        if ess.min() < LEAST_ESS:
            messages.append(
                f"The draws of {ess.idxmin()!r} are worth only {ess.min():.0f} independent ones (ESS below "
                f"{LEAST_ESS:.0f}), so its interval is imprecise. Raise draws."
            )
        if (self.saturated or 0.0) > MOST_SATURATED:
            messages.append(
                f"{self.saturated:.0%} of trajectories were cut short at the greatest tree depth, so the "
                "sampler explores slowly. Use the Gibbs sampler, or standardise the columns."
            )
        if self.bfmi is not None and self.bfmi < LEAST_BFMI:
            messages.append(
                f"The sampler moves slowly between energy levels (BFMI {self.bfmi:.2f}, below {LEAST_BFMI}), "
                "so it may miss the tails. Use the Gibbs sampler."
            )
        return messages

    def __str__(self) -> str:
        parts = [
            f"largest R-hat {self.table['r_hat'].max():.3f}",
            f"smallest bulk ESS {self.table['ess_bulk'].min():,.0f}",
            f"smallest tail ESS {self.table['ess_tail'].min():,.0f}",
        ]
        if self.divergences is not None:
            parts.append(f"{self.divergences:,} divergences")
        if self.bfmi is not None:
            parts.append(f"BFMI {self.bfmi:.2f}")
        return ", ".join(parts)


def _ranked(series: Array) -> Array:
    """The normal score of each value's rank among its quantity's. Ties, which are rare, share their mean rank."""
    values = series.reshape(len(series), -1)
    order, count = np.argsort(values, axis=1), values.shape[1]
    scores = np.empty(values.shape)
    np.put_along_axis(scores, order, ndtri((np.arange(count) + 5 / 8) / (count + 1 / 4)), axis=1)
    if (tied := (np.diff(np.take_along_axis(values, order, axis=1)) == 0).sum(axis=1) > 1).any():
        scores[tied] = ndtri((rankdata(values[tied], axis=1) - 3 / 8) / (count + 1 / 4))
    return scores.reshape(series.shape)


def _several_chains(series: Array) -> Array:
    """R-hat needs two chains, so a single one is cut in half."""
    quantities, chains, draws = series.shape
    return series if chains > 1 else series[..., draws % 2 :].reshape(quantities, 2, -1)
