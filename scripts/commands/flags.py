"""From flags to estimators, saved models and output folders."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ... import analytic, models
from ...analytic.interface import AUTO, PRIORS
from ...models.tabular.encoding import Encoding
from ...models.tabular.estimator import TableRegressor
from ...models.tabular.expression import Expression
from ...models.tabular.formula import Factor
from .. import terminal
from .store import model_file, showing_warnings

_SCALE_PRIORS = {
    name.lower(): getattr(analytic, name)
    for name in (
        "LogNormal",
        "HalfNormal",
        "HalfCauchy",
        "HalfStudentT",
        "Exponential",
        "Gamma",
        "Uniform",
        "InverseGamma",
        "Jeffreys",
        "Flat",
    )
}
_NAMED_SCALE = r"([^=]+)=([^,=(]+(?:\([^()=]*\)\s*)?)(?:,|$)"
"""Such as 'g=2,' or 'sd(x|g)=LogNormal(1, 0.5)'."""


def _value(text: str | None, flag: str) -> Any:
    """A number, 'evidence', a scale prior such as 'HalfNormal(2)', or 'name=value,…'."""
    if text is None or text == "evidence":
        return text
    try:
        if (call := re.fullmatch(r"(\w+)(?:\((.*)\))?", text.strip())) and call[1].lower() in _SCALE_PRIORS:
            return _SCALE_PRIORS[call[1].lower()](*(float(part) for part in (call[2] or "").split(",") if part))
        if "=" in text and (pairs := re.findall(r"\s*(.+?)\s*=([^,=]+)(?:,|$)", text)):
            return {name: float(number) for name, number in pairs}
        return float(text)
    except (TypeError, ValueError):
        raise ValueError(
            f"{flag} cannot be {text!r}. Pass a number, 'name=value,…', 'evidence', or a prior with positive "
            "numbers such as 'HalfNormal(2)' or 'LogNormal(1, 0.5)', or with bounds such as 'Uniform(0, 10)'."
        ) from None


def group_scale(text: str | None) -> Any:
    """One scale for all, or 'name=scale,…'."""
    if text is None or "=" not in text:
        return _value(text, "--group-scale")
    if not re.fullmatch(f"(?:{_NAMED_SCALE})+", text):
        raise ValueError(f"--group-scale cannot be {text!r}. Name each scale, as in 'g=HalfNormal(2),s(x)=evidence'.")
    return {name.strip(): _value(scale.strip(), "--group-scale") for name, scale in re.findall(_NAMED_SCALE, text)}


def _intercept_prior(text: str | None) -> analytic.Gaussian | None:
    if text is None or text.strip().lower() == "flat":
        return None
    if call := re.fullmatch(r"gaussian\((.+),(.+)\)", text.strip(), re.IGNORECASE):
        with suppress(ValueError):
            return analytic.Gaussian(float(call[1]), float(call[2]))
    raise ValueError(
        f"--intercept-prior cannot be {text!r}. Pass 'flat', or a mean and a positive sd in the target's units, "
        "as in 'Gaussian(100, 20)'."
    )


def with_weights_settled(flags: dict[str, Any]) -> dict[str, Any]:
    """--se stands for precision weights of 1 / its square, with a noise sd of 1."""
    if flags["se"] is None:
        if flags["weight_kind"] and flags["weight"] is None:
            raise ValueError("--weight-kind says what the weights mean, but there are none. Pass --weight COLUMN.")
        if flags["weight"] and not flags["weight_kind"]:
            raise ValueError(
                "--weight needs --weight-kind, since the intervals depend on it: counts if a weight is how many times "
                "its row occurs, sampling for survey or propensity weights, or precision for inverse variances."
            )
        return flags
    if flags["weight"] or flags["noise"] or flags["weight_kind"] not in (None, "precision"):
        raise ValueError(
            "--se gives each row's whole noise, so it cannot go with --weight, --noise or another --weight-kind. "
            "For scatter beyond it, add a group term such as (1 | study)."
        )
    return flags | {"weight": flags["se"], "weight_kind": "precision", "noise": "1"}


def _prior(flags: dict[str, Any], name: str) -> Any:
    mean = _value(flags["prior_mean"], "--prior-mean")
    scale = _value(flags["prior_scale"], "--prior-scale")
    if name == AUTO and not mean and scale is None and flags["relative"] is None:
        return AUTO
    family = PRIORS.kinds[name]
    if issubclass(family, analytic.WeightPrior):
        return family(mean=mean, scale=scale, relative_to_noise=flags["relative"])
    is_the_only_prior = flags["prior"] == name  # In ``compare``, the mean and scale are meant for the others.
    if is_the_only_prior and (mean or scale is not None):
        raise ValueError(
            f"A {name} prior has no mean or scale. Remove those flags, or pass --prior gaussian or laplace."
        )
    return name


def likelihoods(names: Sequence[str], df: str | None) -> dict[str, Any]:
    """By name, what the estimators take."""
    chosen: dict[str, Any] = {name: name for name in names}
    if df is None:
        return chosen
    if "student" not in chosen:
        raise ValueError("--df is for Student-t noise. Add --likelihood student, or remove it.")
    try:
        return chosen | {"student": analytic.StudentT(None if df == "learn" else float(df))}
    except ValueError:
        raise ValueError(f"--df cannot be {df!r}. Pass a finite number of at least 1, or 'learn'.") from None


def estimator(flags: dict[str, Any], prior: str, likelihood: Any, method: str) -> Any:
    options = {
        "prior": _prior(flags, prior),
        "noise": _value(flags["noise"], "--noise"),
        "intercept_prior": _intercept_prior(flags["intercept_prior"]),
        "fit_intercept": flags["intercept"],
        "standardize": "auto" if flags["standardize"] is None else flags["standardize"],
        "unpenalized": flags["unpenalized"],
        "likelihood": likelihood,
        "weight_kind": flags["weight_kind"],
    }
    if method == "analytic":
        return analytic.AnalyticRegressor(**options)
    sampling = {name: flags[name] for name in ("sampler", "draws", "tune", "chains") if name in flags}
    return models.MCMCRegressor(**options, **sampling, random_state=flags["seed"])


def saved_model(path: Path, needs_data: bool = False) -> TableRegressor:
    """A model that was saved without an encoding takes the columns that it has names for."""
    from ...models.storage.detached import Outline

    with showing_warnings():
        model = models.load(model_file(path))
    if needs_data:
        model.state_.data.require_whole()
    elif isinstance(model.state_.data, Outline):
        terminal.note(f"Note: {model.notes_[-1]}")
    if isinstance(model, TableRegressor):
        return model
    table, names = TableRegressor(model), model.feature_names()
    model.feature_names_in_ = np.array(names, dtype=object)
    table.estimator_, table.encoding_ = (
        model,
        Encoding([(Factor(Expression.column(n)),) for n in names], {}, None, None),
    )
    table.remember_first_fit(model, rows=0)
    return table


def require_folder(path: Path | None) -> None:
    """Refuse before the work is done, not after."""
    if path and not next(parent for parent in (path, *path.absolute().parents) if parent.exists()).is_dir():
        raise ValueError(f"--out {path} is a file, or lies under one. Pass a folder.")
