"""A search for a few columns that explain y, which owes nothing to any prior or chain.

A chain starts from its result, and the check doubts draws that fall far short of it. Its score is the extended BIC of
Chen and Chen (2008):  −dof/2 · log RSS − size · (log dof / 2 + log of the number of columns).
"""

from typing import NamedTuple

import numpy as np

from ..arrays import EPSILON, TINY, Array, sum_of_squares
from ..spectrum import Spectrum

_REWEIGHTINGS = 30
_SMOOTHING = np.geomspace(1e-1, 1e-4, _REWEIGHTINGS)
"""Beside the largest weight. Lowering it slowly keeps the search from settling early (Chartrand and Yin, 2008)."""


class Found(NamedTuple):
    u: Array
    size: int
    score: float


def anywhere(spectrum: Spectrum) -> Found:
    """Rank the columns by the sparsest of the least-squares fits, which reweighted least norms approach."""
    lengths = _lengths(spectrum)
    sizes = np.ones(len(lengths))
    if spectrum.signal.any():
        columns = spectrum.basis / lengths[:, None]
        for smoothing in _SMOOTHING:
            root = (sizes + smoothing * sizes.max()) ** 0.9
            sizes = np.abs(root * _least_norm(root[:, None] * columns, spectrum.signal / spectrum.singular))
    return among(spectrum, sizes / lengths)


def _least_norm(columns: Array, target: Array) -> Array:
    orthogonal, root = np.linalg.qr(columns)
    return np.asarray(orthogonal @ np.linalg.solve(root.T, target))


def among(spectrum: Spectrum, sizes: Array) -> Found:
    """The best least-squares fit to the columns with the largest effects, if their u are of these sizes."""
    most = int(min(spectrum.rank, spectrum.dof / 2))
    order = np.argsort(-sizes * _lengths(spectrum), kind="stable")[:most]
    design = spectrum.singular[:, None] * spectrum.basis[order].T
    explained = np.linalg.qr(design, mode="complete").Q.T @ spectrum.signal
    squares = spectrum.residual + np.append(np.cumsum(explained[::-1] ** 2)[::-1], 0.0)[: most + 1]
    squares += EPSILON * squares[0] + TINY
    price = np.log(max(spectrum.dof, 1.0)) / 2 + np.log(len(sizes))
    scores = -spectrum.dof / 2 * np.log(squares) - price * np.arange(most + 1)
    size = int(scores.argmax())
    u = np.zeros(len(sizes))
    u[order[:size]] = np.linalg.lstsq(design[:, :size], spectrum.signal)[0]
    return Found(u, size, float(scores[size]))


def _lengths(spectrum: Spectrum) -> Array:
    lengths = np.sqrt(sum_of_squares(spectrum.basis * spectrum.singular))
    return np.where(lengths > EPSILON * lengths.max(), lengths, 1.0)
