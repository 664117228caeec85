"""An estimator's arguments as JSON and back. Only the priors listed here can be rebuilt."""

from dataclasses import fields
from typing import Any

import numpy as np

from ..analytic import priors, scale_priors

_KINDS = {
    kind.__name__: kind
    for kind in (
        *(priors.Gaussian, priors.Laplace, priors.Flat, scale_priors.LogNormal, scale_priors.HalfNormal),
        *(scale_priors.HalfCauchy, scale_priors.HalfStudentT, scale_priors.Exponential, scale_priors.InverseGamma),
        *(scale_priors.Jeffreys, scale_priors.FlooredJeffreys),
    )
}


def encode(value: Any) -> Any:
    if type(value) in _KINDS.values():
        return {"kind": type(value).__name__, "fields": {f.name: encode(getattr(value, f.name)) for f in fields(value)}}
    if isinstance(value, dict):
        return {"kind": "dict", "fields": {key: encode(item) for key, item in value.items()}}
    if isinstance(value, tuple):
        return {"kind": "tuple", "items": [encode(item) for item in value]}
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    return [encode(item) for item in value]


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value["kind"] == "tuple":
        return tuple(decode(item) for item in value["items"])
    items = {key: decode(item) for key, item in value["fields"].items()}
    return items if value["kind"] == "dict" else _KINDS[value["kind"]](**items)
