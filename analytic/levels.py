"""The data of a multilevel model, arranged so that its group effects are cheap to integrate out.

Given θ, the levels of one grouping do not touch each other, so the grouping with the most effects is dealt with a
level at a time. Its level j has the columns Z_j = Q_j·R_j. With A = [Z of the other groupings, X, y],

    B_j = Q_jᵀ·A   and   W = AᵀA − Σ B_jᵀB_j

are all that is needed. Levels with the same R_j form a class, whose sums can be taken once and for all.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from .arguments import Grouping, Terms
from .arrays import Array, blocks
from .data.cells import Membership, indicators, project_by_level

MOST_OTHER_EFFECTS = 4000
"""Beside the largest grouping's. They share one Cholesky factorisation, which at this size takes about a second."""
MOST_SCALES = 80
"""Sds and correlations. Two groupings with all the slopes of a 2 × 2 × 2 design have 72."""
_MOST_SUMS = 100_000_000
"""Numbers in the classes' sums: about a gigabyte."""
_SAME = 12
"""R factors that agree to this many digits are in one class."""
_DENSE = 0.1
"""A matrix with this share of nonzero entries is faster as a dense one."""


@dataclass(frozen=True, eq=False)
class Levels:
    groupings: tuple[Grouping, ...]
    largest: int | None
    """Its place among the groupings. A model with only smooths has none."""
    factors: Array
    """R_j: shape (levels, terms, terms)."""
    products: sparse.csr_array
    """B_j: a row for each level and term."""
    within: Array
    """W."""
    class_of: Array
    class_factors: Array
    class_sizes: Array
    class_sums: Array | sparse.csc_array
    """For each class and each pair of terms a and b, a row that holds the flattened Σ B_j[a]ᵀ·B_j[b]."""
    remembered: dict[bytes, Array] = field(default_factory=dict)
    """Results of earlier eliminations, where those are dear."""
    table: Callable[[Array], tuple[Array, Array]] | None = None
    """For rows of the groups' scales: which of them it holds, and their results (engine/by_level/tabulation.py)."""

    @classmethod
    def of(cls, groupings: tuple[Grouping, ...], members: tuple[Membership, ...], data: Array) -> "Levels":
        """``data`` holds the columns of X and y, at the rows that ``members`` describes."""
        if not groupings:
            none = np.zeros((0, 0, 0))
            sums = np.zeros((0, data.shape[1] ** 2))
            products = sparse.csr_array((0, data.shape[1]))
            return cls((), None, none, products, data.T @ data, np.zeros(0, dtype=int), none, np.zeros(0), sums)
        largest = int(np.argmax([grouping.size for grouping in groupings]))
        count, width = len(groupings[largest].levels), len(groupings[largest].terms)
        level, values = members[largest]
        directions, products, residuals = project_by_level(level, count, np.hstack([values, data]), width)
        factors = products[:, :, :width]
        residuals = residuals[:, width:]

        others = spread_out(groupings, members, largest)
        of_others = indicators(Membership(level, directions), count).T @ others
        across = others.T @ residuals
        among = (others.T @ others - of_others.T @ of_others).toarray()
        within = np.block([[among, across], [across.T, residuals.T @ residuals]])
        of_all = sparse.hstack([of_others, products[:, :, width:].reshape(count * width, -1)], format="csr")

        # An entry counts against its column's length, since centring leaves rounding where there would be a 0.
        _, exponent = np.frexp(np.linalg.norm(factors, axis=1))
        keys = np.hstack([np.round(np.ldexp(factors, -exponent[:, None]), _SAME).reshape(count, -1), exponent])
        _, first, class_of, sizes = np.unique(keys, axis=0, return_index=True, return_inverse=True, return_counts=True)
        sums = _class_sums(of_all, class_of, width)
        return cls(groupings, largest, factors, of_all, within, class_of, factors[first], sizes, sums)

    @property
    def others(self) -> list[Grouping]:
        return [grouping for k, grouping in enumerate(self.groupings) if k != self.largest]

    @property
    def work(self) -> int:
        """Roughly the multiplications in one elimination."""
        return int(len(self.within) ** 3 + self.class_sums.size + 100 * self.class_factors.size)

    @property
    def other_effects(self) -> int:
        return sum(grouping.size for grouping in self.others)


def spread_out(groupings: tuple[Grouping, ...], members: tuple[Membership, ...], largest: int) -> sparse.csr_array:
    """The other groupings' Z, with a column for each effect."""
    parts = [indicators(member, len(grouping.levels)) for grouping, member in zip(groupings, members, strict=True)]
    parts[largest] = sparse.csr_array((len(members[largest].level), 0))
    return sparse.hstack(parts, format="csr")


def _class_sums(products: sparse.csr_array, class_of: Array, width: int) -> Array | sparse.csc_array:
    size = products.shape[1]
    classes = int(class_of.max()) + 1
    parts = []
    for part in blocks(classes, size):
        chosen = np.flatnonzero((part.start <= class_of) & (class_of < part.stop))
        own_class = class_of[chosen] - part.start
        count = part.stop - part.start
        by_term = [products[chosen * width + a].tocoo() for a in range(width)]
        pairs = []
        for left in by_term:
            # With each level's row moved along to its class's own columns, one product makes every class's sum.
            place = (left.row, left.col + size * own_class[left.row])
            apart = sparse.csr_array((left.data, place), (len(chosen), count * size))
            pairs += [(apart.T @ right).reshape((count, size * size)) for right in by_term]
        joined = sparse.hstack(pairs, format="coo") if width > 1 else pairs[0]
        parts.append(joined.reshape((count * width**2, size * size)).tocsr())
        if sum(sums.nnz for sums in parts) > _MOST_SUMS:
            raise ValueError(
                f"The largest grouping has levels of {classes:,} different designs, and with {size - 1:,} other "
                f"coefficients that is over the limit of {_MOST_SUMS:,} numbers. Use fewer columns or group slopes."
            )
    sums = sparse.vstack(parts, format="csr")
    return np.asarray(sums.toarray()) if sums.nnz > _DENSE * np.prod(sums.shape) else sums.tocsc()


def require_within_limits(terms: Terms) -> None:
    if (scales := len(terms.smooths) + sum(len(grouping.scale_names) for grouping in terms.groupings)) > MOST_SCALES:
        raise ValueError(
            f"The group terms and smooths have {scales:,} sds and correlations, and the limit is {MOST_SCALES}. "
            "Write || in place of | to leave the correlations out, or use fewer slopes or smooths."
        )
    sizes = sorted(grouping.size for grouping in terms.groupings)
    if sum(sizes[:-1]) > MOST_OTHER_EFFECTS:
        raise ValueError(
            f"Beside the largest grouping, the others have {sum(sizes[:-1]):,} effects (levels × terms), and the limit "
            f"is {MOST_OTHER_EFFECTS:,}. Drop a grouping or some of its slopes, or pool its rare levels."
        )
