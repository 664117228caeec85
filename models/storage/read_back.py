"""Reading a model back from the bytes that are about to be written, to see that it is the same model."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...analytic.interface import DEFAULTS
from ..state import Sampled
from ..tabular.estimator import TableRegressor
from . import container, format_3
from .pair import Saved

_SAME = 1e-6
"""In sds. A model without its data adds up its line about another origin, so the two differ by rounding."""
_OF_STORED_DRAWS = 0.15
"""In sds of the line. It is ten standard errors of 4,000 draws."""


def differences(model: TableRegressor, saved: Saved, rows: pd.DataFrame) -> Iterator[str]:
    """Whatever comes back changed. A model file that can stand alone must also predict these rows as it did."""
    _, description, tree = container.parsed(saved.model, Path("the model"), [format_3.VERSION])
    data = container.data_from(saved.data, str(saved.checksum)) if saved.data else tree
    if data is None:
        yield "its data file"
        return
    loaded = format_3.read(description, tree, data)
    theirs = _contents(loaded)
    yield from (name for name, own in _contents(model).items() if _plain(own) != _plain(theirs[name]))
    if loaded.state_.data.audited((model.state_.data, 1.0)).audit > max(model.state_.data.audit, 1.0):
        yield "its data"
    is_sampled = isinstance(model.state_, Sampled)
    if is_sampled and not all(loaded.idata_[name].equals(model.state_.record[name]) for name in container.CHAINS):
        yield "its draws"
    if not saved.data:
        return

    alone = format_3.read(description, tree, "")
    if not alone.summary().equals(model.summary()):
        yield "its summary, without the data file"
    if model.encoding_.details.time:  # A forecast starts from the last residuals, which only the data file has.
        return
    rows = model.encoding_.in_new_levels(rows)
    before, after = model.predictive(rows), alone.predictive(rows)
    limits = before.ppf([[0.1], [0.9]])
    allowed = _SAME * (limits[1] - limits[0]) + _SAME**2 * np.abs(limits).max()
    if not is_sampled and model.prior_.outcome:  # Its means come from its stored draws.
        allowed += _OF_STORED_DRAWS * model.predictive(rows, noise=False).std()
    with np.errstate(invalid="ignore"):  # A mean may not exist.
        errors = [after.mean() - before.mean(), *(after.ppf([[0.1], [0.9]]) - limits if is_sampled else ())]
    if (np.abs(errors) > allowed).any():
        yield "its predictions, without the data file"


def _contents(model: TableRegressor) -> dict[str, Any]:
    """All that a model is made of, but for its draws and the cross products of its data."""
    fitted = model.state_
    return {
        "its formula or its encoding": (model.formula, model.degree, model.encoding_, model.estimator_.feature_names()),
        "its arguments": replace(fitted.arguments, defaults=fitted.arguments.defaults or DEFAULTS),
        "its estimated scales": fitted.estimates,
        "its rows": replace(fitted.data, origin=None, factor=None, cells=None),
    }


def _plain(value: Any) -> Any:
    """So that a tuple equals the list that JSON makes of it, and nan equals nan."""
    if is_dataclass(value):
        return type(value), [_plain(getattr(value, field.name)) for field in fields(value)]
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return value.shape, value.astype(float).tobytes()
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return None if isinstance(value, float) and np.isnan(value) else value
