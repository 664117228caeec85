"""Outcomes against R's glm, glm.nb, survreg, gls, lme and glmer."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import solve_triangular

from benchmarks.outcome_problems import WITH_A_POINT_FIT, against_r, published


@pytest.mark.parametrize("name", sorted(set(WITH_A_POINT_FIT) - {"lme_varident"}))
def test_a_flat_prior_gives_rs_fit(reference, name):
    distance, scales, theirs = against_r(reference, name)
    assert distance < 1e-4
    if "rho" in theirs:
        assert_allclose([scales["noise_sd"], scales["noise_cor"]], [theirs["sigma"], theirs["rho"]], rtol=1e-4)


def test_noise_by_level_with_groups_is_at_least_as_near_the_reml_peak_as_lme(reference):
    """lme stops short of the peak by a little over 1e-4 of a standard error, so dense algebra decides."""
    _, scales, theirs = against_r(reference, "lme_varident")
    table, _ = published("lme_varident")
    X = np.column_stack([np.ones(len(table)), table["Time"], pd.get_dummies(table["Diet"], drop_first=True)])
    same_chick, y = np.equal.outer(*[table["Chick"].to_numpy()] * 2), table["weight"].to_numpy()

    def reml(sds):
        root = np.linalg.cholesky(np.diag(sds[table["Diet"] - 1] ** 2) + sds[-1] ** 2 * same_chick)
        diagonal = np.abs(np.linalg.qr(solve_triangular(root, np.c_[X, y], lower=True), mode="r").diagonal())
        return -np.log(root.diagonal()).sum() - np.log(diagonal[:-1]).sum() - diagonal[-1] ** 2 / 2

    ours = np.array([scales[name] for name in (*(f"noise_sd[{k}]" for k in "1234"), "sd(intercept|Chick)")])
    lme = np.array([*theirs["sigma_by_level"].values(), theirs["group_sd"]["Chick"]])
    assert_allclose(ours, lme, rtol=1e-4)
    assert reml(ours) > reml(lme)
    for step in 3e-6 * np.vstack([np.eye(5), -np.eye(5)]):
        assert reml(ours) > reml(ours * (1 + step))


def test_cbpp_is_near_glmers_fit(reference):
    theirs = json.loads((reference / "outcomes.json").read_text(encoding="utf-8"))["glmer_binomial"]["estimates"]
    table, problem = published("glmer_binomial")
    ours = problem.model(prior="flat").set_params(group_scale=theirs["group_sd"]["herd"]).fit(table).summary()
    errors = pd.Series(theirs["standard_errors"]).to_numpy()
    assert_allclose(ours["median"] / errors, pd.Series(theirs["coefficients"]) / errors, atol=0.15)
    assert_allclose(ours["sd"], errors, rtol=0.04)


def test_fairs_tobit_in_any_clone():
    """survreg's weights, at its sd."""
    table, problem = published("tobit")
    model = problem.model(prior="flat", noise=8.247).fit(table)
    assert_allclose(model.map_coef_, [-0.179, 0.554, -1.686, 0.326, -2.285], atol=6e-4)
