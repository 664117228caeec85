"""Everything that the terminal, the JSON and the report say about one fit."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from ..analytic.interface import NOISE_SD
from ..models import progress
from ..models.tabular import means
from ..models.tabular.effects import Effects, in_percent
from ..models.tabular.estimator import TableRegressor
from ..models.tabular.formula import term_label
from ..models.tabular.variables import Kind, Variable, variables_of
from .assessment import Assessment
from .contrasts import Contrasts, interaction_cells
from .discounted import Discounted
from .misfit.commands import typed_target
from .quality import tells_the_noise
from .text import RESTS, coefficient_table, counted, in_words, percent, percent_table, with_ratios

if TYPE_CHECKING:
    from ..models.checks.report import CheckReport

STATUS = {"pass": 0, "fail": 3, "inconclusive": 4}
LASSO = "lasso keeps"
_SUBSETS = 5
_PER_UNIT = ["mean", "sd", "lower", "median", "upper"]
_MOST_IN_ORDER = 30
"""A table with more predictors than this is sorted, and shows only the first few unless asked."""
_FIRST_FEW = 20
_MOST_LEVELS = 12
"""A term with more rows than this, for the levels of a category, is folded away in any table."""


class Listing(NamedTuple):
    cells: pd.DataFrame
    first: int
    """How many rows are shown unless all are asked for."""
    order: str
    """In sentences. It is empty for the formula's own order."""


class Section(NamedTuple):
    """A table that the terminal and the report show alike."""

    title: str
    listing: Listing
    text: str


class HeldOut(NamedTuple):
    rows: int
    log_density: float
    coverage: float
    rmse: float
    notes: list[str]

    def figures(self) -> dict[str, float]:
        return {"rows": self.rows, "log_density": self.log_density, "coverage": self.coverage, "rmse": self.rmse}

    def in_words(self, prob: float) -> str:
        return (
            f"On {counted(self.rows, 'held-out row')}, the mean log predictive "
            f"density is {self.log_density:.3f}, the root "
            f"mean squared error is {self.rmse:.3g}, and the {percent(prob)} intervals cover {self.coverage:.1%}."
        )


@dataclass(frozen=True, eq=False)
class Result:
    model: TableRegressor
    prob: float
    summary: pd.DataFrame
    check: "CheckReport | None"
    notes: list[str]
    held_out: HeldOut | None
    discounted: Discounted | None = None
    assessment: Assessment | None = None
    contrasts: list[Contrasts] = field(default_factory=list)

    @classmethod
    def of(cls, model: TableRegressor, prob: float, notes: list[str], held_out: HeldOut | None = None) -> "Result":
        """With no check yet, since that covers whatever is added to this."""
        with progress.if_slow("Solving"):
            summary = model.summary(prob)
        if not tells_the_noise(model.estimator_.state_):
            summary = summary.drop(NOISE_SD)
        return cls(model, prob, summary, None, notes + model.notes_, held_out)

    @property
    def target(self) -> str:
        target = self.model.encoding_.target
        if target is None:
            return "y"
        return target.label if target.is_column else typed_target(self.model)

    @property
    def mean(self) -> str:
        """What effects are changes of."""
        encoding = self.model.encoding_
        if encoding.details.censoring and encoding.target:
            return encoding.target.label
        return self._of_a_success("probability") or self.target

    @property
    def line(self) -> str:
        """What the weights are changes of."""
        if self.model.encoding_.details.has_link:
            return self._of_a_success("log odds") or f"the log of the mean of {self.target}"
        return self.mean + " before it is censored" * bool(self.model.encoding_.details.censoring)

    def _of_a_success(self, measure: str) -> str | None:
        encoding = self.model.encoding_
        if self.model.prior_.likelihood.title != "binomial":
            return None
        if pair := encoding.reader.pairs.get(self.target):
            return f"the {measure} that {self.target} is {pair[1]}"
        if encoding.target and encoding.has_trials:
            return f"the {measure} of {encoding.target.arguments['successes'].label}"
        return f"the {measure} of {self.target}"

    @property
    def ratio(self) -> str | None:
        outcome = self.model.prior_.outcome
        return outcome.ratio if outcome else None

    @property
    def typical_level(self) -> str:
        """A sentence on what group effects count as, if there are any."""
        if not (groups := self.model.encoding_.groups):
            return ""
        text = f"These hold for a typical {in_words([group.name for group in groups])}, whose group effects are 0."
        if self.kind == "logistic":
            return f"{text} Averaged over all levels, as by GEE, odds ratios are nearer to 1, and probabilities differ."
        return text + " They are no average over all levels." * (self.kind != "linear")

    @property
    def kind(self) -> str:
        """Of regression."""
        title = self.model.prior_.likelihood.title
        if self.model.prior_.details.is_censored:
            return "censored"
        return "logistic" if title == "binomial" else title if self.ratio else "linear"

    @property
    def rows(self) -> float:
        """The sum of the weights."""
        count: float = self.model.n_samples_seen_
        return int(count) if count.is_integer() else count

    @property
    def title(self) -> str:
        encoding = self.model.encoding_
        rows = counted(self.rows, "row")
        if encoding.weight and self.model.estimator_.weight_kind == "counts":
            rows += " (the sum of the weights)"
        elif encoding.weight and self.model.estimator_.weight_kind == "sampling":
            rows = counted(round(self.rows), "effective row")
        levels = [f"{counted(len(group.levels), 'level')} of {group.name}" for group in encoding.groups]
        predictors = counted(len(variables_of(encoding)), "predictor")
        return f"{', '.join([rows, *levels])} and {predictors}"

    @property
    def curved(self) -> list[str]:
        """The features of the smooths' curved parts, whose weights mean nothing one by one."""
        return [name for names in self.model.encoding_.smooths.values() for name in names]

    @property
    def coefficients(self) -> Listing:
        """The summary as text, without ``curved``."""
        prior = self.model.prior_
        summary = self.summary.drop(self.curved)
        unclaimed = set(self.assessment.influence.coefficients.unclaimed if self.assessment else ())
        positive = set(prior.scales) - set(prior.signed)
        cells = with_ratios(
            coefficient_table(summary, self.prob, positive, prior.estimated, unclaimed), summary, self.ratio
        )
        weights = pd.Index(prior.names[int(prior.intercept) :])
        if prior.block.prior.name == "laplace" and prior.block.columns.any():
            is_selected = pd.Series(self.model.map_coef_ != 0, weights)
            cells[LASSO] = is_selected.map({True: "yes", False: "no"}).reindex(cells.index, fill_value="")
        return _listing(cells, summary.loc[weights.drop(self.curved)], self.folded)

    @cached_property
    def folded(self) -> dict[str, list[str]]:
        """The coefficients that would hide the others, by their term."""
        encoding = self.model.encoding_
        by_term = {
            term_label(block): encoding.names(block)
            for block in encoding.blocks
            if any(encoding.is_category(factor.expression) for factor in block) and block[0].expression.function != "s"
        }
        return _folded(by_term, len(encoding.features) - len(self.curved))

    def is_folded(self, variable: Variable) -> bool:
        return any(expression.label in self.folded for expression in variable.expressions)

    @property
    def effects(self) -> Listing | None:
        """As text, unless they are just the coefficients."""
        if self.assessment is None or (table := self.assessment.effect_table).empty:
            return None
        base = self._log_base
        are_plain = all(variable.is_plain for variable in self.assessment.effects.variables.values())
        if (
            base is None
            and are_plain
            and self.assessment.effects.is_linear
            and not self.assessment.effects.not_estimable
        ):
            return None
        unclaimed = set(self.assessment.influence.effects.unclaimed)
        steps = _steps(self.assessment.effects)
        table = table.copy()
        table.loc[steps.index, _PER_UNIT] = table.loc[steps.index, _PER_UNIT].mul(steps, axis=0)
        ratios = table.filter(like="ratio").columns
        table.loc[steps.index, ratios] = table.loc[steps.index, ratios].pow(steps, axis=0)
        cells = with_ratios(coefficient_table(table, self.prob, (), (), unclaimed), table, self.ratio)
        if base is not None:
            cells = cells.drop(columns=["sd", "median"])  # This leaves room on the page.
            cells["in percent"] = percent_table(in_percent(table, base)).mask(cells.index.isin(unclaimed), RESTS)
        if len(steps):
            cells.insert(0, "for a rise of", steps.map("{:,.6g}".format).reindex(cells.index, fill_value=""))
        variables = self.assessment.effects.variables.values()
        return _listing(cells, table, _folded({item.name: item.effect_names for item in variables}, len(table)))

    @property
    def _log_base(self) -> float | None:
        target = self.model.encoding_.target
        return target.log_base if target and not self.ratio else None

    @property
    def contrast_sections(self) -> Iterator[Section]:
        typical = f" {self.typical_level}".rstrip()
        for item in self.contrasts:
            held = in_words([item.column, *filter(None, [item.by])])
            text = f"Each is the average prediction if every row had that {held}, and kept its other values.{typical}"
            yield Section(f"Means of {self.mean} by {held}", _in_order(item.mean_cells(self.prob)), text)
            text = "Each is the difference of two means. The intervals are not adjusted for the number of pairs."
            cells = _in_order(item.pair_cells(self.prob, self._log_base, self.ratio))
            yield Section(f"Contrasts of {item.column}", cells, " ".join([text, *means.notes(item.pairs)]))

    @property
    def interaction_sections(self) -> Iterator[Section]:
        if self.assessment is None or (table := self.assessment.interactions).empty:
            return
        text = (
            f"The size is the sd, over the rows, of what an interaction adds to {self.line}, so it is never 0. "
            "Whether there is one at all shows in the largest probability at which a credible region excludes zero."
        )
        if others := len(self.assessment.effects.interactions) - len(table):
            text += f" In Python, joint_effects also gives the other {others:,}."
        yield Section("Interactions, each as a whole", _in_order(interaction_cells(table, self.prob)), text)

    @property
    def subsets(self) -> pd.DataFrame | None:
        """The most probable ones, under a prior that chooses among the columns."""
        return self.model.subsets(_SUBSETS) if "prob_included" in self.summary else None

    @property
    def status(self) -> int:
        return 0 if self.check is None else STATUS[self.check.verdict]


def _steps(effects: Effects) -> pd.Series:
    """For each number, a rise that occurs: the power of ten below its sd, or the least gap between its values."""
    steps = {}
    for name, variable in effects.variables.items():
        if variable.kind is Kind.NUMBER and name in effects.sds:
            gaps = np.diff(np.unique(effects.averages.values(variable)))
            steps[name] = max(10 ** np.floor(np.log10(effects.sds[name])), gaps.min()) if len(gaps) else 1.0
    return pd.Series(steps, dtype=float)


def _folded(terms: dict[str, list[str]], count: int) -> dict[str, list[str]]:
    """Of these terms' rows, among ``count`` in all: from the widest, until the rest are few. Some are always left."""
    folded = {}
    for term, names in sorted(terms.items(), key=lambda item: -len(item[1])):
        if 1 < len(names) < count and (len(names) > _MOST_LEVELS or count > _MOST_IN_ORDER):
            folded[term] = names
            count -= len(names)
    return folded


def _in_order(cells: pd.DataFrame) -> Listing:
    if len(cells) <= _MOST_IN_ORDER:
        return Listing(cells, len(cells), "")
    return Listing(cells, _FIRST_FEW, "The rows are in the model's own order.")


def _listing(cells: pd.DataFrame, predictors: pd.DataFrame, folded: dict[str, list[str]]) -> Listing:
    """``predictors`` holds the numbers of the rows that may be sorted. The other rows come first, the folded last."""
    last = [name for names in folded.values() for name in names]
    predictors, shown = predictors.drop(last), cells.index.drop(last)
    first, words = len(shown), []
    if len(predictors) > _MOST_IN_ORDER:
        ranked, order = _ranked(cells, predictors)
        shown, first = shown.drop(ranked).append(ranked), first - len(ranked) + _FIRST_FEW
        words.append(f"The predictors start with {order}.")
    if folded:
        words.append(f"The levels of {in_words(list(folded))} are folded, and come last.")
    return Listing(cells.loc[[*shown, *last]], first, " ".join(words))


def _ranked(cells: pd.DataFrame, predictors: pd.DataFrame) -> tuple[pd.Index, str]:
    keys = pd.DataFrame({"size": predictors["effect_per_sd"].abs()})
    order = "the largest effects per sd"
    if "prob_included" in predictors:
        keys.insert(0, "included", predictors["prob_included"])
        order = "the most probable"
    elif LASSO in cells:
        keys.insert(0, "kept", cells[LASSO] == "yes")
        order = f"the {keys['kept'].sum():,} that the lasso keeps, and then {order}"
    return keys.sort_values(list(keys.columns), ascending=False).index, order
