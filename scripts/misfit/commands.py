"""The running ``fit`` command, changed by a remedy, as a line to paste into a shell."""

import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from ...analytic.interface import AUTO, EVIDENCE
from ...models.tabular.estimator import TableRegressor
from ...models.tabular.quoting import quoted
from .signs import Remedy

_LEFT_SIDE = re.compile(r"^(?:`[^`]*`|[^`~])*~")
_MOST_WRITTEN = 12
"""Columns. With more, a dot stands for them where it can."""
_SCALES = ("noise", "prior_scale", "group_scale")
_IN_THE_TARGETS_UNITS = (*_SCALES, "se", "prior_mean", "intercept_prior")


def command(model: TableRegressor, remedy: Remedy) -> str | None:
    """``None`` after an update, which lacks the earlier rows, and where the user's own priors would not carry over."""
    context = click.get_current_context()
    if context.command.name != "fit":
        return None
    flags = {
        name: value
        for name, value in context.params.items()
        if context.get_parameter_source(name) == ParameterSource.COMMANDLINE
    }
    if remedy.flags and remedy.flags.items() <= flags.items():
        return None
    if not _priors_carry_over(flags, remedy):
        return None
    if remedy.add or remedy.log_target or remedy.censored:
        if any("`" in name for name in _names(model, remedy)):
            return None
        flags = _with_formula(flags, model, remedy)
    flags |= remedy.flags
    if remedy.censored or "noise_by" in remedy.flags:
        flags.pop("likelihood", None)
    if flags.get("likelihood") != "student":
        flags.pop("df", None)
    if remedy.censored or flags.get("likelihood", "normal") != "normal":
        # Only under normal noise can the evidence set a scale, so the default prior learns it.
        flags = {name: value for name, value in flags.items() if name not in _SCALES or EVIDENCE not in value}
    if not _has_twin(flags, model, remedy):
        flags.pop("method", None)
    flags.pop("sampler", None)
    if "out" in flags:
        flags["out"] = _unused(flags["out"])
    words = [word for item in context.command.params if item.name in flags for word in _words(item, flags[item.name])]
    return shlex.join(["bayestwin", "fit", *words])


def without_paths(line: str) -> str:
    """A command for a report, which may leave this machine. It runs in a folder that holds the files."""
    flags = click.get_current_context().params
    names = {str(path): path.name for path in (*flags["data"], flags["test"]) if path}
    words = [names.get(word, word) for word in shlex.split(line)]
    words[words.index("--out") + 1] = _unused(flags["data"][0].parent / "refit").name
    return shlex.join(words)


def typed_target(model: TableRegressor) -> str:
    """As the user wrote it. Its label has been through Python, which writes 1e4 as 10000.0."""
    assert model.encoding_.target is not None, "fit always names its target"
    left = _LEFT_SIDE.match(model.formula or "")
    return (left[0].removesuffix("~").strip() if left else "") or model.encoding_.target.written


def typed_terms(model: TableRegressor) -> str:
    return _LEFT_SIDE.sub("", model.formula or "").strip()


def _names(model: TableRegressor, remedy: Remedy) -> list[str]:
    target = model.encoding_.target
    return [*model.encoding_.columns, *(target.columns if target else ()), *remedy.needs]


def _priors_carry_over(flags: dict[str, Any], remedy: Remedy) -> bool:
    gains_a_link = remedy.flags.get("likelihood", "student") != "student" and flags.get("likelihood") != "poisson"
    if gains_a_link and flags.get("weight_kind") == "precision":
        return False
    if remedy.log_target or gains_a_link:
        return not any(flags.get(name, EVIDENCE) != EVIDENCE for name in _IN_THE_TARGETS_UNITS)
    if "noise_by" in remedy.flags:
        return "se" not in flags and flags.get("noise", EVIDENCE) == EVIDENCE
    if not remedy.add:
        return True
    return not any("=" in flags.get(name, "") for name in ("prior_mean", "prior_scale"))


def _with_formula(flags: dict[str, Any], model: TableRegressor, remedy: Remedy) -> dict[str, Any]:
    left = typed_target(model)
    if remedy.log_target:
        left = f"log({left})"
    if remedy.censored:
        left = f"censored({left}, {remedy.censored})"
    right = _right_side(flags, model, remedy.instead_of)
    changed = {name: value for name, value in flags.items() if name not in ("target", "use", "degree")}
    changed["formula"] = f"{left} ~ {' + '.join(filter(None, [right, remedy.add])) or 1}"
    changed["drop"] = _without(flags.get("drop", ()), remedy.needs)
    changed["unpenalized"] = _without(flags.get("unpenalized", ()), [remedy.instead_of or ""])
    if not set(remedy.needs) <= set(model.encoding_.columns):
        changed.pop("test", None)  # That file may lack them.
    return changed


def _without(names: tuple[str, ...], unwanted: Sequence[str]) -> list[str]:
    return [name for name in names if name.casefold() not in map(str.casefold, unwanted)]


def _right_side(flags: dict[str, Any], model: TableRegressor, unwanted: str | None) -> str:
    if "formula" in flags:
        text = typed_terms(model)
        if unwanted is None:
            return text
        terms = [term.strip() for term in text.split("+")]
        if quoted(unwanted) in terms and "(" not in text:
            return " + ".join(term for term in terms if term != quoted(unwanted))
        return f"{text} - {quoted(unwanted)}"
    encoding = model.encoding_
    if len(encoding.columns) > _MOST_WRITTEN and "use" not in flags and model.degree == 1:
        return "."
    powers = dict.fromkeys(encoding.columns, 0)
    for expression in encoding.expressions:
        powers[expression.columns[0]] += 1
    powers.pop(unwanted or "", None)
    return " + ".join(quoted(name) + _higher_powers(name, highest) for name, highest in powers.items())


def _higher_powers(name: str, highest: int) -> str:
    return "".join(f" + I({quoted(name)}**{power})" for power in range(2, highest + 1))


def _has_twin(flags: dict[str, Any], model: TableRegressor, remedy: Remedy) -> bool:
    """Otherwise the default method, which samples, must take the place of ``--method analytic``."""
    is_multilevel = model.prior_.multilevel or remedy.add.startswith(("s(", "("))
    is_robust = flags.get("likelihood") == "student"
    if flags.get("prior", AUTO) in (AUTO, "gaussian", "flat"):
        return not (is_multilevel and is_robust)
    return remedy.log_target and not model.prior_.outcome


def _unused(folder: Path) -> Path:
    """So that the command replaces no model."""
    folder = folder if folder.name not in ("", "..") else folder / "fit"
    return next(path for number in count(2) if not (path := folder.with_name(f"{folder.name}-{number}")).exists())


def _words(parameter: click.Parameter, value: Any) -> Iterator[str]:
    if isinstance(parameter, click.Argument):
        yield from map(str, value)
    elif isinstance(value, bool):
        yield parameter.opts[0] if value else parameter.secondary_opts[0]
    else:
        values = [f"{name}={level}" for name, level in value.items()] if isinstance(value, dict) else value
        for each in values if parameter.multiple else [values]:
            yield from (parameter.opts[0], str(each))
