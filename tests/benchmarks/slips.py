"""One-line slips outside the inner estimator: in a table's encoding, row weights, merges, results, scores and files.

Each replaces some text of one function, for the length of one use of the product, which ends in a verdict.
"""

import contextlib
import inspect
import json
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from types import CodeType
from typing import NamedTuple

import numpy as np
import pandas as pd
from click.testing import CliRunner

from bayestwin.models import MCMCRegressor, TableRegressor
from bayestwin.scripts.cli import main


class Slip(NamedTuple):
    function: str
    """Such as ``"models.tabular.encoding:Encoding.offset"``."""
    right: str
    wrong: str
    use: Callable[[int], str]
    """From a seed to a verdict."""


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


@contextlib.contextmanager
def planted(slip: Slip) -> Iterator[None]:
    module_name, name = slip.function.split(":")
    found = module = import_module(f"bayestwin.{module_name}")
    for part in name.split("."):
        found = inspect.getattr_static(found, part)
    function = inspect.unwrap(getattr(found, "fget", None) or getattr(found, "func", found))
    source = inspect.getsource(function)
    assert source.count(slip.right) == 1, f"{slip.function} must hold {slip.right!r} once"
    changed = inspect.getsource(module).replace(source, source.replace(slip.right, slip.wrong))
    right = function.__code__
    (function.__code__,) = (code for code in _codes(compile(changed, "slip", "exec")) if code.co_qualname == name)
    try:
        yield
    finally:
        function.__code__ = right


def verdict(slip: Slip, seed: int) -> str:
    with planted(slip), warnings.catch_warnings(action="ignore"):
        return slip.use(seed)


# Uses of the product


@cache
def plots(seed: int, rows: int = 240) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "x": rng.normal(5, 2, rows),
            "z": rng.uniform(1, 9, rows),
            "soil": rng.choice(["clay", "loam", "sand"], rows),
            "crop": rng.choice(["oats", "rye", "wheat"], rows),
            "farm": rng.choice([f"farm {k}" for k in range(1, 13)], rows),
            "area": rng.uniform(1, 4, rows),
            "count": rng.integers(1, 6, rows).astype(float),
            "se": rng.uniform(0.2, 0.6, rows),
        }
    )
    line = 0.2 * table["x"] + 0.5 * np.sin(table["z"]) + 0.1 * table["x"] * (table["soil"] == "loam")
    line += rng.normal(0, 0.5, 12)[pd.factorize(table["farm"])[0]] + 0.4 * (table["crop"] == "rye")
    table["day"] = pd.date_range("2020-01-01", periods=rows)
    return table.assign(y=table["area"] * np.exp(line + 0.3 * rng.standard_t(5, rows)))


def fitting(formula: str, weight: str | None = None, **options: object) -> Callable[[int], str]:
    def use(seed: int) -> str:
        estimator = MCMCRegressor(**options, cores=1, random_state=seed, progress=False)
        return str(TableRegressor(estimator, formula).fit(plots(seed), None, weight).check(plots(seed)).verdict)

    return use


def in_batches(formula: str, weight: str | None = None, **options: object) -> Callable[[int], str]:
    """The second batch has new farms and larger values. The check gets no rows."""

    def use(seed: int) -> str:
        table = plots(seed).sort_values("farm", ascending=False)
        model = TableRegressor(MCMCRegressor(**options, cores=1, random_state=seed, progress=False), formula)
        model.partial_fit(table[:120], None, weight)
        model.partial_fit(table[120:].assign(x=table["x"] + 3), discount=0.5)
        return str(model.check().verdict)

    return use


def commanding(*commands: str) -> Callable[[int], str]:
    """The files a, b and c are thirds of the table, and ``all`` is the whole. The last command gives the verdict."""

    def use(seed: int) -> str:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            table = plots(seed)
            for name, rows in {"all": table, "a": table[:80], "b": table[80:160], "c": table[160:]}.items():
                rows.to_csv(Path(f"{name}.csv"), index=False)
            for command in commands:
                run = CliRunner().invoke(main, f"{command} --seed {seed} --json", catch_exceptions=False)
            return str(json.loads(run.stdout)["check"]["verdict"])

    return use


CROSSED = fitting("log(y) ~ x * soil + soil:crop + crop + poly(z, 2) + offset(log(area))")
RIDGE = fitting("log(y) ~ x * z + I(x**2) + soil + C(crop, Sum)", prior="gaussian", unpenalized=["soil"])
SPLINES = fitting("log10(y) ~ bs(z, df=5) + scale(x) + I(x > 5)")
DATED = fitting("log(y) ~ x + day")
SMOOTH = fitting("log(y) ~ s(z, k=8) + x")
GROUPED = fitting("log(y) ~ x + (1 | farm)")
SLOPES = fitting("log(y) ~ x + (1 + center(x) || farm)")
PRECISE = fitting("log(y) ~ x + soil", "count", weight_kind="precision")
COUNTED = fitting("log(y) ~ x * z + soil", "count")
SURVEY = fitting("log(y) ~ x + soil", "area", weight_kind="sampling")
SPARSE = fitting("log(y) ~ x + z + area + se + count", prior="spike-and-slab")
ROBUST = fitting("log(y) ~ x + soil", likelihood="student")
MERGED = in_batches("log(y) ~ x + soil")
MERGED_GROUPS = in_batches("log(y) ~ x + (1 | farm)")
MERGED_SURVEY = in_batches("log(y) ~ x + soil", "area", weight_kind="sampling")
COMMAND = commanding("fit a.csv b.csv --formula log(y)~x+soil+offset(log(area)) --test c.csv --prob 0.9")
META = commanding("fit all.csv --formula log(y)~x --se se")
SAVED = commanding("fit all.csv --formula log(y)~poly(x,2)+soil+offset(log(area)) --prior laplace --out out")
SAVED_GROUPS = commanding("fit all.csv --formula log(y)~x+(1+x|farm) --out out")
UPDATED = commanding("fit a.csv --formula log(y)~x --out out", "update out b.csv c.csv --discount 0.5 --out out")

_TABLE = "models.tabular.estimator:TableRegressor"
_ENCODING = "models.tabular.encoding:Encoding"
_REGRESSOR = "analytic.regressor:BayesianRegressor"
_SUMMARY = "analytic.data.summary:Summary"

SLIPS = {
    "The table's encoding": {
        "contrasts mislabelled": Slip("models.tabular.categories:suffixes", "in levels[1:]", "in levels[:-1]", CROSSED),
        "sum contrasts without their −1": Slip("models.tabular.categories:coded", "indicators[:, -1:]", "0", RIDGE),
        "interaction columns out of order": Slip(
            f"{_ENCODING}._block_values", "products.reshape", "products.mT.reshape", CROSSED
        ),
        "`poly` relearned at prediction": Slip("models.tabular.transforms:apply", "dict(constants)", "{}", CROSSED),
        "an offset lost in fitting": Slip(f"{_TABLE}._encoded", " - encoding.offset(frame)", "", CROSSED),
        "an offset lost in intervals": Slip(
            f"{_TABLE}.predict_interval", " + self.encoding_.offset(frame)[:, None]", "", CROSSED
        ),
        "a trend counted from its last day": Slip(
            "models.tabular.dates:Clock.learn", "min(column.min() for", "min(column.max() for", DATED
        ),
        "a product's lower terms not found": Slip("models.tabular.products:_is_lower", "any(", "not any(", RIDGE),
        "a new level taken for a known one": Slip(
            "models.tabular.groups:Group.numbers", "len(self.levels) + np", "np", GROUPED
        ),
        "`a * b` without its main effects": Slip(
            "models.tabular.terms:Expansion._crossed", "chain(left, right,", "chain(left,", RIDGE
        ),
        "`||` read as `|`": Slip("models.tabular.bars:split_off", '== "|"', '!= ""', SLOPES),
        "a comparison's sides swapped": Slip(
            "models.tabular.evaluation:_compared", "(left, right))", "(right, left))", SPLINES
        ),
        "a B-spline flat beyond its range": Slip(
            "models.tabular.transforms:_b_splines", "None] * slopes", "None] * 0", SPLINES
        ),
        "a smooth's penalty without its gaps": Slip(
            "models.tabular.smooths:learn", "np.linalg.cholesky(penalty)", "np.eye(k - 2)", SMOOTH
        ),
        "a category's prior √2 too wide": Slip("models.tabular.codings:_even_columns", " / np.sqrt(2)", "", RIDGE),
        "`unpenalized` frees one level alone": Slip(
            "models.tabular.estimator:_expanded", "names(blocks[name])", "names(blocks[name])[:1]", RIDGE
        ),
    },
    "Row weights": {
        "precisions rooted": Slip(
            "analytic.data.rows:Rows.of_kind", "present, self.counts,", "present, self.counts**0.5,", PRECISE
        ),
        "`--se` as 1/se": Slip("models.tabular.targets:weights_of", "**-2.0", "**-1.0", META),
        "new rows' precisions inverted": Slip(
            f"{_REGRESSOR}._predictive", "with_precision(precision)", "with_precision(1 / precision)", PRECISE
        ),
        "new rows' precisions lost by the table": Slip(
            f"{_TABLE}.predict_interval", ", sample_weight=precision", "", PRECISE
        ),
        "sampling weights left as counts": Slip(
            f"{_SUMMARY}.at_effective_size", "self.count / self.count_squares", "1.0", SURVEY
        ),
        "effects that ignore the counts": Slip(f"{_TABLE}._fitted_counts", "return str(name)", "return ones", COUNTED),
    },
    "Merging, with the rows gone": {
        "the origin shifted the wrong way": Slip(
            f"{_SUMMARY}.merge", "other.origin - self.origin", "self.origin - other.origin", MERGED
        ),
        "the levels' origin not shifted": Slip(f"{_SUMMARY}.merge", "cells.moved(shift)", "cells", MERGED_GROUPS),
        "a discount dropped": Slip(f"{_REGRESSOR}._absorb", ".discounted(discount)", "", MERGED),
        "a discount dropped by the table": Slip(f"{_TABLE}.partial_fit", "*rows, discount=discount", "*rows", MERGED),
        "a discount without its root": Slip(f"{_SUMMARY}.discounted", "factor=np.sqrt(share)", "factor=share", MERGED),
        "a discount applied once for each file": Slip(
            "scripts.commands.training:absorb", "discount = 1.0\n", "pass\n", UPDATED
        ),
        "a discount dropped by `update`": Slip(
            "scripts.commands.fit:update", 'absorb(model, found, flags["discount"])', "absorb(model, found)", UPDATED
        ),
        "levels sorted again": Slip(
            "models.tabular.groups:Group.grown",
            "(*self.levels, *sorted(new, key=natural_order))",
            "tuple(sorted([*self.levels, *new]))",
            MERGED_GROUPS,
        ),
        "sampling weights merged at their effective size": Slip(
            f"{_REGRESSOR}._absorb", ".as_weighted()", "", MERGED_SURVEY
        ),
    },
    "Results": {
        "`effects` against the last level": Slip(
            "models.tabular.effects:Effects._effects_of", "variable.levels[0]", "variable.levels[-1]", CROSSED
        ),
        "`effects` without the product rule": Slip(
            "models.tabular.averages:Averages.slope", "in variable.blocks\n", "in variable.blocks[:1]\n", CROSSED
        ),
        "`together` ignores its sds": Slip("models.tabular.effects:Effects._rise", "= sds * self", "= self", RIDGE),
        "`joint_effects` without its root": Slip(
            "models.tabular.effects:Effects._joint", "np.sqrt(sum_of_squares(z))", "sum_of_squares(z)", CROSSED
        ),
        "`percent` in the wrong base": Slip("models.tabular.effects:in_percent", "np.log(base) * ", "", SPLINES),
        "`group_effects`' labels swapped": Slip(
            "analytic.state:State.effects_table", "[grouping.levels,", "[sorted(grouping.levels),", GROUPED
        ),
        "`effect_per_sd` from the root mean square": Slip(
            "analytic.state:State._table", "centred=True", "centred=False", RIDGE
        ),
        "`summary(0.8)` at 95%": Slip(f"{_TABLE}.summary", ".summary(prob)", ".summary()", RIDGE),
        "`subsets` mislabelled": Slip(
            "analytic.posterior.subsets:Subsets.table", "compress(names,", "compress(names[::-1],", SPARSE
        ),
        "`subsets` from the least probable": Slip(
            "analytic.posterior.subsets:Subsets.table", "-self.prob", "self.prob", SPARSE
        ),
        "`row_weights` not relative to an ordinary row": Slip(
            f"{_REGRESSOR}.row_weights", "np.ones(1)", "np.zeros(1)", ROBUST
        ),
        "`rvs` with one noise for all rows": Slip(
            "analytic.posterior.predictive:Prediction.given", "draws(values.shape,", "draws((len(values), 1),", RIDGE
        ),
        "`rvs` with new effects for each row": Slip(
            "analytic.regression:Regression.of_new_levels",
            "level[new], return",
            "np.arange(new.sum()), return",
            GROUPED,
        ),
        "`posterior_.rvs` about the columns' means": Slip(
            "analytic.posterior.joint:Posterior.rvs", "self.regression.coefficients(draws.theta)", "draws.theta", RIDGE
        ),
        "a long table's limits swapped": Slip(
            "analytic.posterior.predictive:Prediction.ppf", "quantiles.reshape", "quantiles[::-1].reshape", RIDGE
        ),
        "a long table's blocks all the first": Slip(
            "analytic.posterior.joint:Posterior.predictive", "X[part]", "X[: X[part].shape[0]]", RIDGE
        ),
        "original units by the wrong inverse": Slip(
            f"{_TABLE}._to_original_units", "target.inverse(q", "np.exp(q", SPLINES
        ),
    },
    "Scores": {
        "the evidence a nat too high": Slip(
            "analytic.estimator:AnalyticRegressor.log_evidence_", "return ", "return 1 + ", RIDGE
        ),
        "leave-one-out that leaves nothing out": Slip(
            "analytic.engine.loo:_predictive", "residual / slack / root", "residual / root", CROSSED
        ),
        "leave-one-out errors of the fitted line": Slip(
            "analytic.loo:_reweighted", "np.vecdot(mass, at_draws.error.T)", "at_draws.error.mean(0) / 2", SAVED
        ),
        "leave-one-out R² with the offset": Slip("scripts.quality:errors_of", " - offset[known]", "", COMMAND),
        "Bayesian R² of sds": Slip(
            "scripts.quality:bayesian_r2",
            "return sum_of_squares(",
            "return (lambda v: sum_of_squares(v) ** 0.5)(",
            COMMAND,
        ),
        "`score` without its weights": Slip(f"{_TABLE}.score", "target, weights)", "target)", COUNTED),
        "`--test` coverage at 50%": Slip(
            "scripts.commands.training:score", "covers(y, prob)", "covers(y, 0.5)", COMMAND
        ),
        "`--test` without the root": Slip(
            "scripts.commands.training:score", "np.sqrt(squared_error / count)", "squared_error / count", COMMAND
        ),
    },
    "Output": {
        "a loaded model without its offset": Slip(f"{_ENCODING}.from_json", 'stored["offsets"]', "()", SAVED),
        "a saved model with its levels sorted": Slip(
            "models.tabular.encoding:_group_to_json", "list(group.levels)", "sorted(group.levels)", SAVED_GROUPS
        ),
        "a saved summary about the wrong origin": Slip(f"{_SUMMARY}.about_the_mean", " + self.offset", "", SAVED),
        "a model file that cannot stand alone": Slip(
            "models.storage.detached:results", "basis.matrix for", "basis.matrix.T for", SAVED_GROUPS
        ),
        "rounding in the JSON": Slip(
            "scripts.terminal:figures", "result.summary.to_dict", "result.summary.round(2).to_dict", COMMAND
        ),
        "the JSON's effects at 95%": Slip(
            "scripts.assessment:assess", "effects.table(prob,", "effects.table(0.95,", COMMAND
        ),
        "`predict`'s sd as a variance": Slip("scripts.commands.predict:predictions", ".std()", ".var()", COMMAND),
    },
}
