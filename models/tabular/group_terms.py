"""A table's group terms as the estimator takes them, with what their default prior must know of the formula."""

from collections.abc import Callable

from ...analytic.interface import Grouping
from .expression import Expression
from .formula import Block, Factor
from .groups import Group
from .products import find_products


def as_grouping(
    group: Group,
    names: Callable[[Block], list[str]],
    factor_names: Callable[[Factor], list[str]],
    is_category: Callable[[Expression], bool],
) -> Grouping:
    sets: list[tuple[str, ...]] = []
    lower: dict[str, list[str]] = {}
    contrasts: list[list[str]] = []
    for blocks, correlated in group.effects:
        terms = tuple(name for block in blocks for name in names(block))
        if not correlated:
            sets += [(name,) for name in terms]
            continue
        sets.append(terms)
        slopes = [block for block in blocks if block]
        for features, parts in find_products(slopes, factor_names, is_category):
            lower |= dict.fromkeys(features, parts)
        for block in slopes:
            categories = [factor for factor in block if is_category(factor.expression)]
            if any(factor.reduced for factor in categories):
                contrasts.append(names(block))
            elif len(block) == len(categories) == 1:  # As in (0 + c + x | g), where c's levels make up the intercept.
                levels = names(block)
                lower |= {term: [*lower.get(term, []), *levels] for term in terms if term not in levels}
    return Grouping(group.name, tuple(filter(None, sets)), group.levels, lower, contrasts)
