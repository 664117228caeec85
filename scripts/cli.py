"""The commands and their flags. Each imports its work only when run, so that ``--help`` is quick."""

import atexit
import gc
import glob
import os
import pickle
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from . import interrupts

BAD_INPUT, INTERRUPTED = 2, 130
_OBJECTS_PER_COLLECTION = 50_000
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _together(*decorators: Decorator) -> Decorator:
    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


class _Path(click.Path):
    """Windows' shells leave a ``~`` for the program to expand."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(os.path.expanduser(value), param, ctx)


def _registered(ctx: click.Context, param: click.Parameter, given: Any) -> Any:
    """A callback and no ``Choice``, since the registry is slow to import, and ``--help`` must do without it."""
    from ..analytic.interface import LIKELIHOODS, PRIORS

    for name in given if param.multiple else filter(None, [given]):
        click.Choice(list((PRIORS if param.opts == ["--prior"] else LIKELIHOODS).kinds)).convert(name, param, ctx)
    return given


def _matching_files(ctx: click.Context, param: click.Parameter, patterns: tuple[Path, ...]) -> list[Path]:
    """Windows' shells leave a ``*`` for the program to expand."""
    paths = []
    for pattern in patterns:
        matches = [] if pattern.exists() else sorted(glob.glob(str(pattern)))
        paths += [Path(match) for match in matches] or [pattern]
    return paths


def _baselines(ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    baselines: dict[str, str] = {}
    for pair in pairs:
        column, _, level = pair.partition("=")
        if not column or not level:
            raise click.BadParameter(f"{pair!r} is not a column and its level, such as town=Birch.")
        if baselines.setdefault(column, level) != level:
            raise click.BadParameter(f"{column!r} is given two levels. Remove one.")
    return baselines


PATH = _Path(path_type=Path)
_prior_option = partial(click.option, "--prior", metavar="NAME", callback=_registered)
DATA = click.argument("data", nargs=-1, required=True, type=PATH, callback=_matching_files)
TEST = click.option("--test", type=PATH, metavar="FILE", help="Held-out rows to score.")
SEED = click.option("--seed", type=click.IntRange(0), metavar="N", help="Makes the draws repeatable.")
JSON = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else, on standard output.")
PROB = click.option("--prob", type=float, default=0.95, show_default=True, help="The probability inside each interval.")
READING = _together(
    click.option("--sep", help="The separator, if it is not found by itself. 'tab' and 'space' work too."),
    click.option("--decimal", help="The decimal mark, if the numbers do not show it."),
    click.option("--thousands", help="The mark between thousands, if the numbers do not show it."),
    click.option("--date-format", multiple=True, metavar="FORMAT", help="How dates are written, such as '%d/%m/%Y'."),
    click.option("--encoding", help="Of a text file, such as cp1252 or utf-16.  [default: utf-8]"),
    click.option("--sheet", help="The name of a workbook's sheet, or its number from 1."),
    click.option("--skip-rows", type=click.IntRange(0), metavar="N", help="Lines above the header."),
    click.option("--skip-footer", type=click.IntRange(0), metavar="N", help="Rows at the end to ignore."),
    click.option("--missing", multiple=True, metavar="TEXT", help="Another way in which missing values are written."),
    click.option("--as-written", multiple=True, metavar="COLUMN", help="A column whose odd-looking values are right."),
)
COLUMNS = _together(
    click.option("--target", metavar="COLUMN", help="The column to predict."),
    click.option("--use", multiple=True, metavar="COLUMN", help="A predictor. Without it, all other columns are."),
    click.option("--drop", multiple=True, metavar="COLUMN", help="A column to leave out."),
    click.option("--weight", metavar="COLUMN", help="Each row's weight."),
    click.option(
        "--weight-kind",
        type=click.Choice(["counts", "precision", "sampling"]),
        help="A weight is how many times its row occurs, divides its variance, or is a survey's.",
    ),
    click.option("--se", metavar="COLUMN", help="Each row's known standard error, as in a meta-analysis."),
    click.option("--categorical", multiple=True, metavar="COLUMN", help="Read its cells as categories, as written."),
    click.option(
        "--baseline", multiple=True, metavar="COLUMN=LEVEL", callback=_baselines, help="The level to compare others to."
    ),
)
_likelihood_option = partial(click.option, "--likelihood", metavar="NAME", callback=_registered)
MODEL = _together(
    click.option("--df", metavar="N", help="The degrees of freedom of Student-t noise, or 'learn'.  [default: 4]"),
    click.option("--prior-mean", default="0", metavar="M", help="A number, or 'name=value,…'.  [default: 0]"),
    click.option(
        "--prior-scale", metavar="S", help="A number, 'name=value,…', 'evidence', or such as 'HalfNormal(1)'."
    ),
    click.option("--noise", metavar="S", help="A known noise sd, 'evidence', or such as 'HalfCauchy(2.5)'."),
    click.option("--noise-by", metavar="COLUMN", help="Give each of its levels a noise sd of its own."),
    click.option(
        "--group-scale", metavar="S", help="The sd of group effects and smooths: as --noise, or 'name=S,…' for each."
    ),
    click.option("--unpenalized", multiple=True, metavar="COLUMN", help="A predictor that gets a flat prior."),
    click.option("--intercept/--no-intercept", default=True, help="Whether there is an intercept."),
    click.option("--intercept-prior", metavar="P", help="Such as 'Gaussian(100, 20)', in the target's units."),
    click.option("--standardize/--no-standardize", default=None, help="Whether the scale is per sd of each column."),
    click.option("--relative/--absolute", default=None, help="Whether the scale is in units of the noise sd."),
)
SAMPLING = _together(
    click.option("--method", type=click.Choice(["mcmc", "analytic"]), default="mcmc", show_default=True),
    click.option(
        "--sampler", type=click.Choice(["auto", "gibbs", "nuts", "textbook"]), default="auto", show_default=True
    ),
    click.option("--draws", type=int, help="Per chain.  [default: 1000, or 300 to 8000 as the model needs]"),
    click.option("--tune", type=int, help="Warm-up steps per chain."),
    click.option("--chains", type=int, default=4, show_default=True),
)
ALL = click.option("--all", "every_row", is_flag=True, help="Print every coefficient, however many there are.")
CONTRASTS = _together(
    click.option(
        "--contrast", multiple=True, metavar="COLUMN", help="Give the mean at each level, and each difference."
    ),
    click.option("--by", metavar="COLUMN", help="Give those within each level of this column."),
)
RESULTS = _together(CONTRASTS, PROB, TEST, JSON, ALL)
_INSTEAD = {
    "--family": "pass --likelihood, which calls the gaussian family normal",
    "--link": "pass --likelihood, each of which has its own link, or transform the target, as in 'log(y) ~ x'",
    "--data": "name the files with no flag",
    "--iter": "pass --draws, which does not count the warm-up",
    "--warmup": "pass --tune",
    "--weights": "pass --weight and --weight-kind",
    "--offset": "add offset(COLUMN) to --formula",
    "--re-formula": "pass predict --no-groups",
}
"""For the arguments of glm and brms."""
_REMEDIES = {
    MemoryError: "There is not enough memory. Pass --method analytic or fewer --draws, or fit fewer levels or columns.",
    **dict.fromkeys(
        (EOFError, pickle.UnpicklingError),
        "A file is cut short or damaged, most likely in PyTensor's cache. Run 'pytensor-cache purge', and try again.",
    ),
}
"""For errors whose own words name none."""


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Click keeps the last value of a repeated flag without a word."""
        try:
            _, _, given = self.make_parser(ctx).parse_args(list(args))
        except click.NoSuchOption as error:
            if advice := _INSTEAD.get(error.option_name):
                raise click.UsageError(f"In place of {error.option_name}, {advice}.", ctx) from None
            raise
        for parameter, count in Counter(given).items():
            if count > 1 and not parameter.multiple and not ctx.resilient_parsing:
                click.echo(f"Note: {parameter.opts[0]} is given {count} times, and only the last counts.", err=True)
        return super().parse_args(ctx, args)


class _Commands(click.Group):
    command_class = _Command

    def main(self, *args: Any, **options: Any) -> Any:
        """On Windows, Click would take a formula's ``~`` for the home folder, and its ``*`` for files."""
        return super().main(*args, windows_expand_args=False, **options)

    def invoke(self, ctx: click.Context) -> None:
        """Bad input ends in one message, without a traceback."""
        try:
            with interrupts.insisting(), warnings.catch_warnings():
                # Our own warnings reach the user as notes, and the libraries' are about their internals.
                warnings.simplefilter("ignore", UserWarning)
                status = super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo("Interrupted. Any earlier files are unchanged.", err=True)
            status = INTERRUPTED
        except BrokenPipeError:  # Predictions or help went to a reader, such as head, that has all that it wants.
            from . import terminal

            terminal.discard(sys.stdout)
            status = 0
        except (ValueError, OSError, *_REMEDIES) as error:
            from . import terminal

            message = next((text for kind, text in _REMEDIES.items() if isinstance(error, kind)), error)
            terminal.note(f"Error: {message}")
            status = BAD_INPUT
        ctx.exit(status or 0)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="bayestwin", prog_name="bayestwin")
def main() -> None:
    """Bayesian regression that verifies its own draws.

    Exit status: 0 done or passed, 2 bad input, 3 the check failed, 4 the check was inconclusive.
    """


def run() -> None:
    """The process. Its imports make a million objects that last, which the garbage collector would search many times.

    Every clean-up still runs at the end. Only the last search for cycles is spared.
    """
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
    main()


@main.command()
@DATA
@COLUMNS
@click.option("--formula", help="In place of --target, such as 'log(y) ~ a * b + s(c) + (1 | g)'.")
@_prior_option(default="auto", help="Also gaussian, laplace, horseshoe, spike-and-slab or flat.  [default: auto]")
@_likelihood_option(
    help="normal, student, binomial, poisson or negative-binomial.  [default: normal, or binomial for two values]"
)
@click.option("--degree", type=int, default=1, show_default=True, help="The highest power of each numeric column.")
@_together(MODEL, SAMPLING, SEED, READING, RESULTS)
@click.option("--out", type=PATH, metavar="DIR", help="Receives report.html, model.nc and any model.data.nc.")
def fit(**flags: Any) -> int:
    """Fit a model to CSV, TSV, Parquet, Excel or Stata files, and check it."""
    from .commands import fit

    return fit.fit(flags)


@main.command()
@click.argument("model", type=PATH)
@_together(DATA, PROB, READING)
@click.option("--no-groups", is_flag=True, help="Predict for the population, with the group effects at 0.")
@click.option("--keep", multiple=True, metavar="COLUMN", help="A column to copy to the output, such as a name.")
@click.option("--out", type=PATH, metavar="FILE", help="Write here in place of standard output.")
def predict(**flags: Any) -> None:
    """Write CSV with each row's mean, sd, lower, median and upper."""
    from .commands import predict

    predict.predict(flags)


@main.command()
@click.argument("model", type=PATH)
@_together(DATA, SEED, READING, RESULTS)
@click.option("--target", metavar="COLUMN", help="Only for a model saved from Python that does not name its target.")
@click.option(
    "--discount",
    type=click.FloatRange(0, 1, min_open=True),
    default=1.0,
    metavar="SHARE",
    help="How much the earlier rows count from now on.  [default: 1]",
)
@click.option(
    "--out", type=PATH, required=True, metavar="DIR", help="Receives report.html, model.nc and any model.data.nc."
)
def update(**flags: Any) -> int:
    """Add new rows to a saved model. The old rows are not needed."""
    from .commands import fit

    return fit.update(flags)


@main.command()
@_together(DATA, COLUMNS)
@click.option("--formula", multiple=True, help="A formula to try, in place of --target.")
@_prior_option(multiple=True, help="A prior to try.  [default: auto, gaussian, laplace and flat]")
@_likelihood_option(multiple=True, help="A likelihood to try.  [default: as for fit]")
@click.option("--degree", type=int, multiple=True, help="A degree to try.  [default: 1, 2 and 3]")
@_together(MODEL, SEED, READING, TEST, JSON)
def compare(**flags: Any) -> None:
    """Rank priors, degrees and formulas by leave-one-out predictive density."""
    from .commands import compare

    compare.compare(flags)


@main.command()
@click.option("--out", type=PATH, default="out/demo", show_default=True, metavar="DIR", help="Receives the figure.")
def demo(out: Path) -> int:
    """Fit and check both priors on the diabetes data, and draw the result."""
    from .commands import demo

    return demo.demo(out)


@main.command()
@click.argument("names", nargs=-1)
@click.option("--out", type=PATH, required=True, metavar="DIR", help="Receives index.html, figures and notebooks.")
def lessons(names: tuple[str, ...], out: Path) -> int:
    """Compute the illustrated lessons: all, or those in NAMES.

    They are discriminative, least-squares, lasso, ridge, prior, conjugacy, sequential, predictive,
    learning, pooling and logistic, and the experiments overfitting and uncertainty.
    """
    from .commands import lessons

    return lessons.lessons(names, out)
