"""The encoding of a model file of format 2, as ``Encoding.from_json`` takes it."""

from typing import Any


def upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    """The same columns with the same meaning."""
    return stored | {"weight_copies": None}
