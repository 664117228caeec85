"""The columns that the plain model's prior lies on, from the raw rows.

analytic/columns.py works this out too, from the data's summary. The repetition is deliberate, down to the constants.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..analytic.interface import Array, Coding

_NOTHING_LEFT = 1e3 * np.finfo(float).eps
"""A combination with less than this share of its parts' sds is rounding."""
COLLINEAR = 1e-7
"""The sd below which a direction of standardised columns counts as absent."""


class Column(NamedTuple):
    name: str
    feature: str
    """One of the same term."""
    parts: Array
    """Its multiple of each feature."""


def with_levels(features: list[str], penalised: Array, codings: Sequence[Coding]) -> list[Column]:
    """A column in the place of each feature, and after those, one for each baseline."""
    columns = {name: Column(name, name, parts) for name, parts in zip(features, np.eye(len(features)), strict=True)}
    baselines = []
    for coding in codings:
        if all(penalised[features.index(name)] for name in coding.features):
            stand_ins = iter(coding.features)
            for name, shares in coding.columns.items():
                parts = np.array([shares.get(feature, 0.0) for feature in features])
                if (feature := next(stand_ins, None)) is not None:
                    columns[feature] = Column(name, feature, parts)
                else:
                    baselines.append(Column(name, coding.features[0], parts))
    return [*columns.values(), *baselines]


def sds(deviations: Array, combination: Array) -> Array:
    """Of combinations of the columns of ``deviations``."""
    found = np.linalg.norm(deviations @ combination, axis=0)
    return np.where(found > _NOTHING_LEFT * np.linalg.norm(deviations, axis=0) @ np.abs(combination), found, 0.0)


def without_lower_terms(
    deviations: Array, columns: list[Column], lower: Mapping[str, Sequence[str]]
) -> tuple[Array, Array]:
    """The combination that makes each product or power its residual from its lower terms, and the columns' sds."""
    combination = np.column_stack([column.parts for column in columns])
    values = deviations @ combination
    sd = sds(deviations, combination)
    result, result_sd = combination.copy(), sd.copy()
    for j, column in enumerate(columns):
        terms = lower.get(column.feature, ())
        parts = [k for k, other in enumerate(columns) if other.feature in terms and sd[k] > 0] if terms else []
        if parts and sd[j] > 0:
            slopes = np.linalg.lstsq(values[:, parts] / sd[parts], values[:, j], _NOTHING_LEFT)[0] / sd[parts]
            left = np.linalg.norm(values[:, j] - values[:, parts] @ slopes)
            if left > _NOTHING_LEFT * sd[j]:
                result[:, j] -= combination[:, parts] @ slopes
                result_sd[j] = left
    return result, result_sd


def whitening(standardised: Array) -> Array:
    """The symmetric matrix that makes these columns uncorrelated, with an sd of 1, as far as they are independent."""
    _, sd, directions = np.linalg.svd(np.linalg.qr(standardised, mode="r"))
    stretch = np.ones(len(directions))
    stretch[np.flatnonzero(sd > COLLINEAR)] = 1 / sd[sd > COLLINEAR]
    return np.asarray(directions.T * stretch @ directions)


def covariance_root(matrix: Array) -> Array:
    """The lower triangular root of matrix·matrixᵀ, with a positive diagonal."""
    root = np.linalg.qr(matrix.T, mode="r").T
    return np.asarray(root * np.sign(root.diagonal()))
