"""ArviZ's plots of the chains, cut down to what stays legible and returned as figures."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D

from .. import inference_data
from ..state import Sampled
from ..tabular.estimator import TableRegressor, unwrapped
from .parameters import chosen, series
from .style import BLACK, BLUE, Figure, plain, styled

_MOST_PANELS = 9
_REPLICATES = 40
_MOST_ROWS = 5000


def _arviz(name: str, groups: dict[str, xr.Dataset], count: int, labels: dict[str, str], **options: Any) -> Figure:
    import arviz_plots
    from matplotlib import pyplot

    columns = min(count, 3)
    size = (3.4 * columns, 2.0 * math.ceil(count / columns) + 0.5) if count > 1 else (6.5, 3.4)
    options |= {"col_wrap": columns} if count > 1 else {}
    options["figure_kwargs"] = {"figsize": size, "FigureClass": Figure}
    collection = getattr(arviz_plots, name)(xr.DataTree.from_dict(groups), backend="matplotlib", **options)
    figure: Figure = collection.viz["figure"].item()
    pyplot.close(figure)
    for ax in figure.axes:
        ax.set(**labels)
    return figure


def _sampled(model: Any) -> Sampled:
    fitted = unwrapped(model).state_
    if not isinstance(fitted, Sampled):
        raise ValueError("This plot shows Markov chains, which an analytic fit does not have. Use MCMCRegressor.")
    return fitted


def _by_chain(name: str, model: Any, names: Sequence[str] | None, labels: dict[str, str]) -> Figure:
    fitted = _sampled(model)
    chains, shown = fitted.chains, chosen(model, names, _MOST_PANELS)
    values = series(fitted, chains.draws)
    posterior = inference_data.dataset({f"p{k}": values[parameter] for k, parameter in enumerate(shown)}, chains.number)
    stats = inference_data.dataset({"diverging": chains.stats["diverging"].ravel()}, chains.number)
    figure = _arviz(name, {"posterior": posterior, "sample_stats": stats}, len(shown), labels)
    for ax, parameter in zip(figure.axes, shown, strict=False):
        ax.set_title(plain(parameter))
    handles = [Line2D([], [], color=to_hex(f"C{k}"), label=f"chain {k}") for k in range(min(chains.number, 8))]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles))
    return figure


@styled()
def plot_trace(model: Any, names: Sequence[str] | None = None) -> Figure:
    """Each chain's path, for the named parameters or else up to nine."""
    return _by_chain("plot_trace", model, names, {"xlabel": "draw", "ylabel": "value"})


@styled()
def plot_rank(model: Any, names: Sequence[str] | None = None) -> Figure:
    """Each chain's ranks among all draws. Chains that agree stay near zero."""
    return _by_chain("plot_rank", model, names, {"xlabel": "fractional rank", "ylabel": "ECDF − uniform"})


@styled()
def plot_energy(model: Any) -> Figure:
    """NUTS's energy and its changes. The two densities should be about as wide."""
    fitted = _sampled(model)
    if "energy" not in fitted.chains.stats:
        raise ValueError("Only NUTS has an energy, and these draws come from Gibbs. Fit with sampler='nuts'.")
    figure = _arviz("plot_energy", {"sample_stats": fitted.record["sample_stats"].to_dataset()}, 1, {})
    figure.axes[-1].set(xlabel="energy, less its mean", ylabel="density")
    return figure


@styled()
def plot_ppc(model: Any, X: Any, y: Any = None, sample_weight: Any = None) -> Figure:
    """The distribution of y against those of data sets simulated from the posterior, on up to 5,000 of the rows.

    Where weights are precisions, ``sample_weight`` gives each row its noise.
    """
    estimator, rng, target = unwrapped(model), np.random.default_rng(0), "y"
    if isinstance(model, TableRegressor):
        X, y, sample_weight = model.training_rows(X, y, sample_weight)
        target = model.encoding_.target.label if model.encoding_.target else target
        if model.encoding_.offsets:
            target += ", less the offset"
    rows = estimator.observed_rows(X, y, sample_weight)
    kept = rng.permutation(len(rows.y))[:_MOST_ROWS]
    root = np.sqrt(rows.each_precision[kept])  # line + noise / root = (root × line + noise) / root
    replicates = estimator.posterior_.predictive(rows.X[kept]).scaled(root).rvs(_REPLICATES, rng) / root
    if not estimator.prior_.likelihood.is_gaussian:  # One draw far out in a heavy tail would flatten the picture.
        reach = np.ptp(rows.y)
        replicates = replicates.clip(rows.y.min() - reach, rows.y.max() + reach)
    groups = {
        "posterior_predictive": inference_data.dataset({"y": replicates}, 1, row=kept),
        "observed_data": xr.Dataset({"y": ("row", rows.y[kept])}, {"row": kept}),
    }
    labels = {"xlabel": plain(target), "ylabel": "share of rows at or below", "title": ""}
    figure = _arviz("plot_ppc_dist", groups, 1, labels, kind="ecdf", num_samples=_REPLICATES)
    figure.axes[0].set_yticks([0, 0.5, 1])
    figure.axes[0].spines["left"].set_visible(True)
    handles = [Line2D([], [], color=BLACK, label="observed"), Line2D([], [], color=BLUE, alpha=0.5, label="simulated")]
    figure.legend(handles=handles, loc="outside lower center", ncols=2)
    return figure


@styled()
def plot_calibration(ranks: pd.DataFrame) -> Figure:
    group = inference_data.dataset({f"p{k}": column for k, column in enumerate(ranks.to_numpy().T)}, 1)
    labels = {"xlabel": "rank of the truth", "ylabel": "ECDF − uniform"}
    figure = _arviz("plot_ecdf_pit", {"prior_sbc": group}, ranks.shape[1], labels)
    for ax, name in zip(figure.axes, ranks.columns, strict=False):
        ax.set_title(plain(name))
        reach = max(1.3 * np.abs(np.sort(ranks[name]) - np.linspace(0, 1, len(ranks))).max(), ax.get_ylim()[1])
        ax.set_ylim(-reach, reach)
        for text in list(ax.texts):  # ArviZ's own p-values come from another test than the verdict's.
            text.remove()
    figure.suptitle("Simulation-based calibration")
    return figure
