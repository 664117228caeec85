"""The model, in words, as a formula, and as the lines that rebuild it in PyMC."""

from collections.abc import Iterator

from ...analytic.interface import NOISE_SD, PRIOR_SCALE, Model, Normal
from ...models.tabular.estimator import TableRegressor
from ..misfit.commands import typed_target, typed_terms
from ..result import Result
from ..tables.survey import Survey
from ..text import counted, in_words

_MOST_TERMS = 8
_READERS = {
    ".parquet": "read_parquet",
    ".pq": "read_parquet",
    ".xlsx": "read_excel",
    ".xlsm": "read_excel",
    ".xls": "read_excel",
    ".dta": "read_stata",
    ".tsv": "read_table",
}


def one_line(result: Result) -> str:
    """The formula, the noise and the prior."""
    model, encoding = result.model.prior_, result.model.encoding_
    right = typed_terms(result.model)
    if right in ("", "."):
        right = " + ".join(encoding.columns[:_MOST_TERMS]) + " + …" * (len(encoding.columns) > _MOST_TERMS)
        right += f", to degree {result.model.degree}" * (result.model.degree > 1)
    noise = f"{model.likelihood.title} noise" + f" of the known size {encoding.weight}" * encoding.weight_is_se
    if encoding.details.noise_by:
        noise += f" by {encoding.details.noise_by.name}"
    parts = [f"a {model.likelihood.title} outcome" if encoding.details.has_link else noise]
    if model.features:
        name = model.block.prior.name if model.block.columns.any() else "flat"
        parts.append(f"the {'weak' if model.choice and model.choice.weak else name} prior")
    left = typed_target(result.model) if encoding.details.censoring else result.target
    return f"{left} ~ {right or 1}, with {in_words(parts)}"


def words(result: Result) -> str:
    return " ".join(_sentences(result))


def _sentences(result: Result) -> Iterator[str]:
    model, encoding = result.model.prior_, result.model.encoding_
    parts = ["a constant"] * model.intercept
    parts += [f"a weighted sum of {counted(len(model.features) - len(result.curved), 'term')}"] * bool(model.features)
    parts += [f"the smooth curve {smooth.label}" for smooth in encoding.smooths]
    parts += [f"effects for each level of {group.name}" for group in encoding.groups]
    parts += [offset.label for offset in encoding.offsets]
    if encoding.details.has_link:
        yield f"The line, which is {result.line}, is the sum of {in_words(parts, most=20)}."
        yield f"Given that, each row is independent and {model.likelihood.in_words.partition(', and the line')[0]}."
    else:
        yield f"{result.line} is modelled as the sum of {in_words([*parts, 'noise'], most=20)}."
        yield _of_the_noise(result.model)

    if model.choice is not None and model.choice.weak:
        yield (
            "The weights have a weak Gaussian prior, which hardly pulls them. Along each uncorrelated direction of the "
            f"columns, its sd is many times {'1' if result.ratio else f'that of {result.mean}'}."
        )
        if model.added_trials:
            yield "A few made-up successes and failures, shared among the rows, keep the estimates from overshooting."
    elif model.block.columns.any():
        prior = model.block.prior
        yield f"The weights have {prior.in_words or f'the prior {prior.name}'}."
        yield f"How hard it pulls is {_origin(model, PRIOR_SCALE)}."
    elif model.features:
        yield "The weights have a flat prior, which pulls them nowhere, as in least squares."
    if (intercept := model.intercept_prior) is not None:
        yield (
            f"The constant, which is the prediction where every term is 0, has a Gaussian prior with mean "
            f"{intercept.mean:.6g} and sd {intercept.sd:.6g}."
        )


def _of_the_noise(table: TableRegressor) -> str:
    model, encoding, details = table.prior_, table.encoding_, table.encoding_.details
    shape = Normal().in_a_report if model.outcome else model.additive.in_a_report
    order = "is independent from row to row"
    if details.time:
        order = f"is AR(1) along {details.time}" + (f" within each {details.unit.name}" if details.unit else "")
    size = f"Its size is {_origin(model, (*model.details.sd_names, NOISE_SD)[0])}"
    if details.noise_by:
        size += f", for each level of {details.noise_by.name}"
    if encoding.weight_is_se:
        size = f"Each row's size is the known {encoding.weight}"
    elif table.estimator_.weight_kind == "precision":
        size += ", and is smaller in rows of more weight"
    return f"The noise {shape}, and {order}. {size}."


def _origin(model: Model, scale: str) -> str:
    if scale in model.estimated:
        return "set from the data, and then held fixed"
    return "learned from the data" if scale in model.sampled else "given"


def formula(result: Result) -> str:
    model = result.model.prior_
    terms = ["intercept"] * model.intercept + ["Σ weight × term"] * bool(model.features)
    terms += ["group effects"] * bool(model.groupings) + [offset.label for offset in result.model.encoding_.offsets]
    if not result.model.encoding_.details.has_link:
        terms.append(_noise(result.model))
    return f"{result.line} = {' + '.join(terms)}"


def _noise(model: TableRegressor) -> str:
    variance = "noise_sd² / weight" if model.estimator_.weight_kind == "precision" else "noise_sd²"
    if model.encoding_.weight_is_se:
        variance = f"{model.encoding_.weight}²"
    likelihood = Normal() if model.prior_.outcome else model.prior_.likelihood
    parameters = [*likelihood.shape_names, "0", variance if likelihood.is_gaussian else f"squared scale = {variance}"]
    return f"{type(likelihood).__name__}({', '.join(parameters)})"


def in_pymc(model: TableRegressor, found: Survey, updated: bool) -> str:
    reads = [
        f"pd.{_READERS.get(source.path.suffix.lower(), 'read_csv')}({source.path.name!r})"
        for source in found.table.sources
    ]
    table = reads[0] if len(reads) == 1 else f"pd.concat([{', '.join(reads)}])"
    remark = "add the earlier rows to these" if updated else "the fitted rows"
    # nutpie cannot move the discrete variables of a spike-and-slab prior.
    sampler = "" if model.prior_.selects else 'nuts_sampler="nutpie"'
    return "\n".join(
        [
            "import pandas as pd",
            "import pymc as pm",
            "from bayestwin.models import load, pymc_model",
            "",
            f"table = {table}  # {remark}",
            'with pymc_model(load("model.nc"), table) as model:',
            f"    draws = pm.sample({sampler})",
        ]
    )
