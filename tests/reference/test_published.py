"""Outside ground truth, read where it lies."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from benchmarks import ground_truth
from support import fitted_json, run, summary_of

sides = pytest.mark.parametrize("sampled", [False, True])
QR_DIGITS = dict(zip(ground_truth.NIST, [12, 12, 14, 15, 8, 10, 9, 13, 9, 7, 5], strict=True))


@pytest.mark.parametrize("name", ground_truth.NIST)
@pytest.mark.filterwarnings("ignore:The columns fit y exactly")
def test_nist(reference, name):
    digits = ground_truth.nist_digits(reference, name)
    assert digits["ours"] >= QR_DIGITS[name] - 1
    assert digits["errors"] >= 6


@sides
@pytest.mark.parametrize("name", ground_truth.POSTERIORDB)
def test_posteriordb(reference, name, sampled):
    assert ground_truth.posteriordb_errors(reference, name, sampled).max() < 4


def test_park_and_casellas_lambda_by_evidence():
    assert abs(ground_truth.lambda_by_evidence() - 0.237) < 0.005


def quantile_errors(levels, draws):
    """Of a normal's quantiles, in sds."""
    return np.sqrt(levels * (1 - levels) / draws) / stats.norm.pdf(stats.norm.ppf(levels))


LEVELS = np.array([0.025, 0.5, 0.975])


@sides
def test_park_and_casellas_posterior_of_lambda(sampled):
    """Their 10,000 Gibbs draws of λ, whose sd is 0.09, are taken to be worth 2,000 independent ones."""
    assert (
        np.abs(ground_truth.lambda_quantiles(sampled) - [0.139, 0.279, 0.486])
        < 0.0005 + 3 * 0.09 * quantile_errors(LEVELS, 2000)
    ).all()


@sides
def test_park_and_casellas_figure_2(reference, sampled):
    """0.5 for the digitising, and Monte Carlo error for their 10,000 draws and for ours."""
    gaps, sds = ground_truth.figure_2_gaps(reference, sampled)
    assert (np.abs(gaps) < 0.5 + 4 * np.outer(sds, quantile_errors(LEVELS, 1 / (1 / 10_000 + 1 / 15_000)))).all()


TABLES = {
    "winequality-red.csv": ("quality", 1599, 11),
    "Hitters.csv": ("Salary", 263, 19),
    "prostate.data": ("lpsa", 97, 9),
    "eyedata.csv": ("y", 120, 200),
}


@pytest.mark.parametrize(
    ("name", "prior"), list(zip(TABLES, ["gaussian", "laplace", "laplace", "gaussian"], strict=True))
)
def test_each_table_goes_to_a_verified_report(reference, tmp_path, name, prior):
    target, rows, width = TABLES[name]
    result = run(
        "fit",
        reference / "tables" / name,
        "--target",
        target,
        "--prior",
        prior,
        "--seed",
        0,
        "--out",
        tmp_path,
        "--json",
    )
    content = json.loads(result.stdout)
    assert (content["rows"], len(content["summary"])) == (rows, width + 3)
    assert (content["check"]["verdict"], content["check"]["divergences"]) == ("pass", 0)
    assert "Yes, the check passed" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_half_the_wine_and_then_the_rest_equals_all_of_it(reference, tmp_path):
    whole = reference / "tables" / "winequality-red.csv"
    table = pd.read_csv(whole, sep=";")
    table[:800].to_csv(tmp_path / "first.csv", index=False)
    table[800:].to_csv(tmp_path / "rest.csv", index=False)
    fitted_json(tmp_path / "first.csv", "--target", "quality", "--out", tmp_path)
    (tmp_path / "first.csv").unlink()
    updated = json.loads(
        run("update", tmp_path / "model.nc", tmp_path / "rest.csv", "--out", tmp_path, "--json").stdout
    )
    assert updated["rows"] == 1599
    assert_allclose(summary_of(updated), summary_of(fitted_json(whole, "--target", "quality")), rtol=1e-8, atol=1e-15)
