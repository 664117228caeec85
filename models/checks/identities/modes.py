"""Where the identities alone cannot vouch for the draws, since the chains may have missed a mode."""

from ....analytic.interface import Regression, may_have_two_modes, sparse_search
from ...inference_data import Chains

_FAR_BETTER = 10.0
"""In the search's score, which is a rough log probability."""
_CROWDED = 0.25
"""With more columns in use than this share of the data's rank, wide data leave many other sets that fit as well."""


def doubts(regression: Regression, chains: Chains) -> list[str]:
    if may_have_two_modes(regression):
        return [
            "A Laplace scale that is not relative to a learned noise can give the posterior two modes, and no "
            "adequate reference exists for this model. Pass relative_to_noise=True, or a known noise sd."
        ]
    if regression.model.sparse and (cause := _under_a_sparse_prior(regression, chains)):
        return [f"A sparse prior can give the posterior several modes, and one may have been missed: {cause}."]
    return []


def _under_a_sparse_prior(regression: Regression, chains: Chains) -> str | None:
    spectrum = regression.spectrum
    wide = spectrum.rank >= spectrum.dof
    if chains.number < 2:
        return "a single chain has no other to disagree with. Run at least four"
    if regression.model.multilevel or regression.model.outcome:  # The search below is for least squares.
        return "there are as many columns as rows, and no search covers this model. Use fewer columns" if wide else None
    visited = sparse_search.among(spectrum, abs(regression.units(chains.draws.theta)).mean(axis=0))
    found = sparse_search.anywhere(spectrum)
    if found.score > visited.score + _FAR_BETTER:
        return (
            f"a search found {found.size} columns that explain y far better than those that the chains favour. "
            "Raise tune and chains"
        )
    if wide and visited.size > _CROWDED * spectrum.rank:
        return f"it takes {visited.size} columns to explain y, and with so few rows others may do as well. Add rows"
    return None
