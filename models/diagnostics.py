"""ArviZ's convergence diagnostics, and what they mean in plain words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy
from scipy.special import ndtri

from ..analytic.interface import Array, Regression, blocks
from .compat import TREE_DEPTH_FLAGS
from .inference_data import Chains, by_chain

MOST_RHAT = 1.01
LEAST_ESS = 400.0
"""These two are what Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021) recommend."""
_USUAL_CHAINS = 4
"""They assume so many. At the same total ESS, R-hat's excess over 1 grows in proportion to the chains."""
_AMPLE_ESS = 800.0
"""The bulk ESS at which a check of thousands of quantities has the power that a pass needs."""
LEAST_BFMI = 0.3
"""The limit below which ArviZ and Stan warn."""
MOST_SATURATED = 0.05
"""The share of NUTS trajectories that may be cut short by the tree depth."""
_USE_GIBBS = "Use the Gibbs sampler, which cannot diverge, or give the scales tighter priors"
_SIMPLIFY = "Raise tune, give the scales tighter priors, or drop a term that the rows cannot tell from another"
_TAILS = (0.05, 0.95)
"""The quantiles of the tail ESS. ArviZ's default would follow its global setting for intervals."""
_BLOM = 3 / 8
"""The offset that takes a rank to about the expected normal order statistic, as in ArviZ."""
_COPIES = 4
"""Arrays of their size that diagnosing some draws holds at once: the draws, their order, and two sets of scores."""


@dataclass(frozen=True, eq=False)
class Diagnostics:
    table: pd.DataFrame
    """A row per parameter, with ``r_hat``, ``ess_bulk`` and ``ess_tail``."""
    divergences: int | None
    saturated: float | None
    bfmi: float | None
    """The lowest of any chain. These three are ``None`` where the sampler does not record them."""
    chains: int
    effective_length: float
    """The ESS of a typical chain on its own, for the parameter with the largest R-hat."""
    remedy: str
    """For a posterior that NUTS cannot explore."""

    @classmethod
    def of(cls, regression: Regression, chains: Chains) -> "Diagnostics":
        model = regression.model
        reported = model.reported(chains.draws.scales)
        values = np.column_stack(
            [regression.coefficients(chains.draws.theta), *(reported[name] for name in model.sampled)]
        )
        names = [*model.names, *model.sampled]
        remedy = _SIMPLIFY if model.outcome else _USE_GIBBS  # For an outcome, NUTS is already the last resort.
        return cls.of_series(names, values, chains.number, chains.stats, remedy, selects=model.selects)

    @classmethod
    def of_series(
        cls,
        names: list[str],
        values: Array,
        chains: int,
        stats: Mapping[str, Array],
        remedy: str,
        *,
        selects: bool = False,
    ) -> "Diagnostics":
        """``values`` has a column for each name, and the draws chain after chain."""
        series = by_chain(values, chains)
        batches = (np.ascontiguousarray(series[part]) for part in blocks(len(series), _COPIES * series[0].size))
        table = pd.concat(pd.DataFrame(_convergence(batch)) for batch in batches)
        table.index = pd.Index(names)
        if selects:  # All chains agree about a column that none of them ever included.
            table.loc[~values.any(axis=0)] = (1.0, len(values), len(values))

        depth_flag = next((flag for flag in TREE_DEPTH_FLAGS if flag in stats), None)
        return cls(
            table,
            divergences=int(stats["diverging"].sum()) if "diverging" in stats else None,
            saturated=float(stats[depth_flag].mean()) if depth_flag else None,
            bfmi=float(np.min(_arviz().bfmi(stats["energy"]))) if "energy" in stats else None,
            chains=chains,
            effective_length=_effective_length(series[table["r_hat"].to_numpy().argmax()]),
            remedy=remedy,
        )

    @property
    def _most_rhat(self) -> float:
        return 1 + (MOST_RHAT - 1) * max(self.chains / _USUAL_CHAINS, 1)

    @property
    def shortfall(self) -> float:
        """How many times as long the chains should be. It is infinite if they have a fault that length cannot cure.

        ESS grows in proportion to their length, and R-hat's excess over 1 shrinks likewise.
        """
        if self.divergences or (self.saturated or 0) > MOST_SATURATED or (self.bfmi or 1) < LEAST_BFMI:
            return np.inf
        bulk, tail = self.table[["ess_bulk", "ess_tail"]].min().clip(lower=1)
        return float(max(_AMPLE_ESS / bulk, LEAST_ESS / tail, (self.table["r_hat"].max() - 1) / (self._most_rhat - 1)))

    @property
    def warnings(self) -> list[str]:
        rhat = self.table["r_hat"]
        ess = np.minimum(self.table["ess_bulk"], self.table["ess_tail"])
        messages = []
        if self.divergences:
            messages.append(
                f"{self.divergences:,} draws ended in a divergence, so the sampler may have missed part of the "
                f"posterior. {self.remedy}."
            )
        if rhat.max() > (most_rhat := self._most_rhat):
            messages.append(
                f"The chains do not agree about {rhat.idxmax()!r} (R-hat {rhat.max():.3f}, above {most_rhat:.4g}), "
                "so they may not have converged. Raise tune and draws, or try another sampler."
            )
        if ess.min() < LEAST_ESS:
            messages.append(
                f"The draws of {ess.idxmin()!r} are worth only {ess.min():.0f} independent ones (ESS below "
                f"{LEAST_ESS:.0f}), so its interval is imprecise. Raise draws."
            )
        if self.saturated is not None and self.saturated > MOST_SATURATED:
            messages.append(
                f"{self.saturated:.0%} of trajectories were cut short at the greatest tree depth, so the "
                f"sampler explores slowly. Standardise the columns. {self.remedy}."
            )
        if self.bfmi is not None and self.bfmi < LEAST_BFMI:
            messages.append(
                f"The sampler moves slowly between energy levels (BFMI {self.bfmi:.2f}, below {LEAST_BFMI}), "
                f"so it may miss the tails. {self.remedy}."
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

    __repr__ = __str__


def _arviz() -> Any:
    """Imported late, since it takes as long as all else that predicting from a saved model needs."""
    from arviz_stats.base import array_stats

    return array_stats


def _convergence(series: Array) -> dict[str, Array]:
    """ArviZ's rank R-hat and its bulk and tail ESS, for draws of shape (quantities, chain, draw).

    Rank R-hat is the larger of two split R-hats: of the draws' normal scores, and of those of their distances from the
    median. Bulk ESS is the ESS of the first. ArviZ would rank for itself, but three times over and one quantity at a
    time, which makes all this take 1.5 to 1.7 times as long. On wide data, that can cost more than the sampling did.
    """
    scores = _normal_scores(series)
    folded_scores = _normal_scores(np.abs(series - np.median(series, axis=(1, 2), keepdims=True)))
    with np.errstate(all="ignore"):  # A chain that never moved gives NaN, which counts as the worst value.
        r_hat = np.maximum(_split_r_hat(scores), _split_r_hat(folded_scores))
        ess_bulk = _arviz().ess(scores, method="mean")
        ess_tail = _arviz().ess(series, method="tail", prob=_TAILS)
    return {
        "r_hat": np.where(np.isnan(r_hat), np.inf, r_hat),
        "ess_bulk": np.nan_to_num(ess_bulk),
        "ess_tail": np.nan_to_num(ess_tail),
    }


def _effective_length(series: Array) -> float:
    """For draws of shape (chain, draw). A single chain counts as two halves, as it does for R-hat."""
    length = series.size / max(len(series), 2)
    with np.errstate(all="ignore"):
        alone = _arviz().ess(_normal_scores(series[:, None]), method="mean")
    return float(min(np.median(np.nan_to_num(alone, nan=length)), length))


def _normal_scores(series: Array) -> Array:
    """Φ⁻¹((rank − 3/8) / (count + 1/4)), with each value ranked among all of its quantity's."""
    values = series.reshape(len(series), -1)
    count = values.shape[1]

    def score(rank: Array) -> Array:
        return np.asarray(ndtri((rank - _BLOM) / (count + 1 - 2 * _BLOM)))

    # Without ties, all quantities have the same scores, each in its own order.
    order = np.argsort(values, axis=1)
    scores = np.empty(values.shape)
    np.put_along_axis(scores, order, score(np.arange(1, count + 1)), axis=1)

    # Ties share their mean rank. One is let pass, since folding ties the two draws on either side of the median.
    ascending = np.take_along_axis(values, order, axis=1)
    tied = np.count_nonzero(np.diff(ascending) == 0, axis=1) > 1
    if tied.any():
        scores[tied] = score(scipy.stats.rankdata(values[tied], axis=1))
    return scores.reshape(series.shape)


def _split_r_hat(series: Array) -> Array:
    quantities, chains, draws = series.shape
    if chains == 1:  # ArviZ needs two, so it is cut in half, less its first draw if the count is odd.
        series = series[..., draws % 2 :].reshape(quantities, 2, -1)
    return np.asarray(_arviz().rhat(series, method="split"))
