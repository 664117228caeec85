"""Columns that treat a category's levels alike, as combinations of the features that compare them with a baseline.

A prior on the differences from a baseline would pull every level toward that one, so it lies on these columns instead.
Each of a category's K levels gets (indicator − 1/K) / √2, so that the difference of two levels' weights has the
variance of a single weight. Two levels share the column ±½, whose weight is their difference.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np

from ...analytic.interface import Array, Coding
from . import categories
from .encoding import Encoding
from .expression import Expression
from .formula import Block, Factor

_ROUNDING = 1e-12
"""The combinations are simple fractions, so a smaller part is a 0."""

Cells = dict[Expression, Array]
"""For each category, the position of its level in each of some made-up rows."""


def codings(encoding: Encoding) -> tuple[Coding, ...]:
    """Blocks can be combined only with those that multiply the same numbers, so each such family is solved alone."""
    families: dict[frozenset[Expression], list[Block]] = defaultdict(list)
    for block in encoding.blocks:
        if encoding.names(block):
            families[frozenset(_numbers(encoding, block))].append(block)
    return tuple(coding for blocks in families.values() for coding in _of_a_family(encoding, blocks))


def _numbers(encoding: Encoding, block: Block) -> list[Expression]:
    return [factor.expression for factor in block if not encoding.is_category(factor.expression)]


def _categories(encoding: Encoding, block: Block) -> list[Factor]:
    return [factor for factor in block if encoding.is_category(factor.expression)]


def _count(encoding: Encoding, factor: Factor) -> int:
    return len(encoding.levels[factor.expression.label])


def _of_a_family(encoding: Encoding, blocks: list[Block]) -> Iterator[Coding]:
    """On rows that tell all the features apart, solve features · parts = even columns."""
    recoded = [block for block in blocks if any(factor.reduced for factor in _categories(encoding, block))]
    if not recoded:
        return
    cells, rows = _telling_cells(encoding, blocks)
    features = np.hstack([_at(encoding, block, cells, rows, even=False) for block in blocks])
    intercept = np.ones((rows, rows - features.shape[1]))  # It has no columns where the features span the constant.
    inverse = np.linalg.inv(np.hstack([features, intercept]))[: features.shape[1]]

    numbers = _numbers(encoding, blocks[0])
    for block in recoded:
        parts = inverse @ _at(encoding, block, cells, rows, even=True)
        for chosen in product(*(encoding.factor_names(Factor(number)) for number in numbers)):
            yield _coding(encoding, blocks, block, dict(zip(numbers, chosen, strict=True)), parts)


def _telling_cells(encoding: Encoding, blocks: list[Block]) -> tuple[Cells, int]:
    """Every combination of each block's levels, with the other categories at their first; and how many those are."""
    found: dict[frozenset[tuple[Expression, int]], None] = {}
    for block in blocks:
        factors = _categories(encoding, block)
        for cell in product(*([(f.expression, k) for k in range(_count(encoding, f))] for f in factors)):
            found[frozenset(item for item in cell if item[1])] = None
    cells: Cells = defaultdict(lambda: np.zeros(len(found), dtype=int))
    for row, others in enumerate(found):
        for expression, level in others:
            cells[expression][row] = level
    return cells, len(found)


def _at(encoding: Encoding, block: Block, cells: Cells, rows: int, even: bool) -> Array:
    """A block's features, or its even columns, where all its numbers are 1."""
    values = np.ones((rows, 1))
    for factor in _categories(encoding, block):
        count = _count(encoding, factor)
        by_level = categories.coded(np.arange(count), count, factor.expression.contrast, factor.reduced)
        if even and factor.reduced:
            by_level = _even_columns(count, _level_order(count, factor))
        values = (values[:, :, None] * by_level[cells[factor.expression]][:, None, :]).reshape(rows, -1)
    return values


def _level_order(count: int, factor: Factor) -> list[int]:
    """The levels that have a feature, and then the one that has none."""
    return list(range(count)) if factor.expression.contrast.sums_to_zero else [*range(1, count), 0]


def _even_columns(count: int, order: list[int]) -> Array:
    centred = np.eye(count)[:, order] - 1 / count
    return np.asarray(centred[:, :1] if count == 2 else centred / np.sqrt(2))


def _coding(
    encoding: Encoding, blocks: list[Block], block: Block, numbers: dict[Expression, str], parts: Array
) -> Coding:
    """For one column of each number. The even columns that stand in for features come first, in their order."""

    def coded(factor: Factor) -> list[str]:
        return [numbers[factor.expression]] if factor.expression in numbers else encoding.factor_names(factor)

    def even(factor: Factor) -> list[str]:
        levels = encoding.levels.get(factor.expression.label, [])
        if not factor.reduced or len(levels) <= 2:
            return coded(factor)
        return [f"{factor.expression.label}[{levels[k]}]" for k in _level_order(len(levels), factor)]

    features = [":".join(names) for each in blocks for names in product(*map(coded, each))]
    names = [":".join(names) for names in product(*map(even, block))]
    is_baseline = [any(flags) for flags in product(*([k >= len(coded(f)) for k in range(len(even(f)))] for f in block))]
    columns = {
        names[j]: {features[k]: float(parts[k, j]) for k in np.flatnonzero(np.abs(parts[:, j]) > _ROUNDING)}
        for j in np.argsort(is_baseline, kind="stable")
    }
    return Coding(tuple(":".join(names) for names in product(*map(coded, block))), columns)
