"""The encoding of a model file of format 1, as format 2 has it."""

from typing import Any


def upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    """The same columns with the same meaning. Format 1 had no offsets, groups or dates, nor a prior on products."""
    state = {
        call: {name: _as_list(value) for name, value in constants.items()}
        for call, constants in stored["state"].items()
    }
    return {
        "blocks": stored["blocks"],
        "levels": stored["levels"],
        "target": stored["target"],
        "weight": stored["weight"],
        "state": state,
        "offsets": [],
        "groups": [],
        "weight_is_se": False,
        "dates": {},
        "clock": None,
        "booleans": [],
        "products": [],
        "y_is_column": False,
        "notes": [],
    }


def _as_list(value: Any) -> Any:
    """poly's constants were stored under their degrees, as text."""
    if isinstance(value, dict):
        return [value[degree] for degree in sorted(value, key=int)]
    return value
