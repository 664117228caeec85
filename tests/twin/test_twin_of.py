"""twin_of against closed forms, our own twins and Stan, and where it must refuse."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, linalg, sparse, special, stats

from bayestwin.analytic import BayestwinWarning, ImproperPosteriorError, NoTwinError
from bayestwin.analytic.any_density.precision import Arrow, Factor
from bayestwin.models import check_draws, twin_of
from bayestwin.models.any_model import batched
from bayestwin.models.any_model.target import ModelTarget
from bayestwin.models.testing import PROBLEMS
from benchmarks import any_model

SCHOOLS = PROBLEMS["eight_schools"]
X = np.random.default_rng(0).normal(size=(60, 2))
Y = X @ [1, 2] + np.random.default_rng(1).normal(size=60)


def twin(declare, draws=None):
    with pm.Model() as model:
        declare()
    return twin_of(model, draws)


def assert_matches(twin, name, exact):
    row, accuracy = twin.summary().loc[name], twin.accuracy
    assert accuracy.error < 0.02
    assert_allclose(row[["mean", "sd"]], [exact.mean(), exact.std()], rtol=1e-12, atol=accuracy.error * exact.std())
    quantiles = exact.ppf([0.025, 0.5, 0.975])
    assert_allclose(
        row[["lower", "median", "upper"]], quantiles, rtol=1e-12, atol=accuracy.quantile_error * exact.std()
    )


@pytest.mark.parametrize("seed", range(12))
def test_the_arrow_is_dense_algebra(seed):
    rng = np.random.default_rng(seed)
    blocks = [rng.normal(size=(size + 2, size)) for size in rng.integers(1, 2 + 2 * seed, 9)]
    design = linalg.block_diag(*blocks)
    design = rng.permutation(np.hstack([design, rng.normal(size=(len(design), seed % 4))]), axis=1)
    Q = design.T @ design + np.eye(design.shape[1])
    arrow = Arrow.of(sparse.csr_array(Q != 0))
    assert arrow.colours <= max(block.shape[1] for block in blocks) + seed % 4
    factor = Factor(arrow, (arrow.steps @ Q)[None])
    assert_allclose(factor.coloured(factor.whitened(np.eye(len(Q))[None]))[0], np.linalg.inv(Q), atol=1e-12)
    assert_allclose(factor.variances[0], np.linalg.inv(Q).diagonal())
    assert_allclose(2 * factor.log_determinant, np.linalg.slogdet(Q).logabsdet)


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e10, 3e12), (1e-10, 0)])
def test_a_flat_regression_is_students_t_in_any_units(unit, origin):
    def declare():
        line = pm.Flat("a") + pt.dot(X + 2000, pm.Flat("b", shape=2))
        pm.Normal("y", line, pt.exp(pm.Flat("log_sd")), observed=origin + unit * Y)

    design = np.column_stack([np.ones(60), X])
    fit, (squares,), *_ = np.linalg.lstsq(design, Y)
    error = np.sqrt(squares / 57 * np.linalg.inv(design.T @ design)[2, 2])
    assert_matches(twin(declare), "b[1]", stats.t(57, unit * fit[2], unit * error))


def test_the_evidence_and_a_deterministic_of_eight_schools():
    def density(tau):
        covariance = 25 + np.diag(SCHOOLS.errors**2 + tau**2)
        return stats.halfcauchy.pdf(tau, scale=5) * stats.multivariate_normal.pdf(SCHOOLS.y, cov=covariance)

    evidence = integrate.quad(density, 0, np.inf, epsabs=0)[0]
    centred, other = SCHOOLS.twin, PROBLEMS["eight_schools_noncentred"].twin
    for found in (centred, other):
        assert abs(found.log_evidence - np.log(evidence)) < found.accuracy.log_evidence_error < 0.01
    first, second = centred.summary(0.9), other.summary(0.9)
    errors = (second.loc[first.index] - first).abs().div(first["sd"], axis=0)
    assert errors[["mean", "sd"]].max().max() < other.accuracy.error < 0.025
    assert errors[["lower", "upper"]].max().max() < other.accuracy.quantile_error


def test_transforms():
    def declare():
        pm.Binomial("count", 10, pm.Beta("p", 1, 2), observed=1)
        pm.Normal("pair", shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1])

    found = twin(declare)
    assert_matches(found, "p", stats.beta(2, 11))
    assert found.marginal("pair[1]").mean() == pytest.approx(np.pi**-0.5, abs=found.accuracy.error)


def test_a_zero_sum_normal_is_gaussian():
    found = twin(lambda: pm.ZeroSumNormal("z", 3.0, shape=4))
    assert found.method.startswith("3 of 3")
    assert_matches(found, "z[3]", stats.norm(0, 3 * np.sqrt(3 / 4)))


def test_an_angle_and_a_bound_that_is_itself_a_variable():
    def declare():
        pm.Deterministic("cosine", pt.cos(pm.VonMises("angle", 3, 2) - 3))
        pm.Uniform("b", 0, pm.Gamma("a", 2, 1))

    found = twin(declare)
    assert_matches(found, "b", stats.expon())
    assert found.marginal("cosine").mean() == pytest.approx(special.i1(2) / special.i0(2), abs=found.accuracy.error)


def test_deterministics_that_are_seldom_false_constant_or_random_and_an_empty_variable():
    def declare():
        x = pm.Normal("x", 2)
        pm.Normal("empty", shape=0)
        pm.Deterministic("positive", x > 0)
        pm.Deterministic("zero", pt.constant(0.0))
        pm.Deterministic("new", pm.Normal.dist(x))

    found = twin(declare)
    summary = found.summary()
    assert list(summary.index) == ["x", "positive", "zero"]
    error = found.accuracy.error * summary.loc["positive", "sd"]
    assert abs(summary.loc["positive", "mean"] - special.ndtr(2)) < error < 0.001
    assert not summary.loc["zero"].any()
    assert check_draws(found.sample(random_state=0), found)


@pytest.mark.filterwarnings("ignore::bayestwin.analytic.BayestwinWarning")
def test_a_cauchy_is_approximate_but_near():
    found = twin(lambda: pm.Cauchy("x", 0, 1))
    assert found.accuracy.approximate
    assert found.marginal("x").cdf(1) == pytest.approx(0.75, abs=0.02)


def test_modes_that_are_hundreds_of_sds_apart():
    found = twin(lambda: pm.Normal("y", pm.Normal("a", 1, 3) ** 2, 0.1, observed=25.0))
    assert found.marginal("a").sf(0) == pytest.approx(special.expit(10 / 9), abs=0.003)


@pytest.mark.parametrize("name", ["Ridge, diabetes", "Known scales, 30 × 4", "Lasso, 30 × 4", "`y ~ x + (1 | g)`"])
def test_against_our_own_twins(name):
    of_moments, of_quantiles, stated, ours = any_model.against_our_own(*any_model.own_models()[name])
    assert of_moments < min(stated.error + ours.error + 1e-12, 0.02)
    assert of_quantiles < stated.quantile_error + ours.quantile_error + 1e-12


@pytest.mark.parametrize("name", ["arK-arK", "kilpisjarvi_mod-kilpisjarvi", "sblrc-blr"])
def test_against_stan(reference, name):
    _, in_monte_carlo_errors, _ = any_model.against_stan(reference, name)
    assert in_monte_carlo_errors < 4


def schools(count, log_flat=False):
    tau = pm.HalfFlat("tau")
    if log_flat:
        pm.Potential("prior", -pt.log(tau))
    theta = pm.Normal("theta", pm.Flat("mu"), tau, shape=count)
    pm.Normal("y", theta, SCHOOLS.errors[:count], observed=SCHOOLS.y[:count])


@pytest.mark.parametrize(
    ("declare", "words"),
    [
        (lambda: schools(2), "'tau' rises"),
        (lambda: schools(8, log_flat=True), "'tau' falls"),
        (lambda: pm.StudentT("y", nu=pm.HalfFlat("nu"), sigma=2, observed=Y), "'nu' rises"),
        (
            lambda: pm.Normal("y", pt.dot(X @ [[1, 0, 0.3], [0, 1, 0.7]], pm.Flat("b", shape=3)), observed=Y),
            "'b' all but free",
        ),
        (lambda: pm.StudentT("y", nu=4, mu=pm.Flat("a") + pm.Flat("b"), observed=Y), "'a', 'b' all but free"),
    ],
)
def test_an_improper_posterior_is_refused(declare, words):
    with pytest.raises(ImproperPosteriorError, match=words):
        twin(declare)


def test_separation_under_flat_priors_gets_no_confident_answer():
    with pytest.warns(BayestwinWarning, match="approximate"):
        found = twin(lambda: pm.Bernoulli("y", logit_p=pm.Flat("a") + pm.Flat("b") * X[:, 0], observed=X[:, 0] > 0.3))
    assert found.accuracy.approximate


def test_moments_that_do_not_exist_are_not_given():
    summary = twin(lambda: schools(3)).summary()
    assert summary.loc["tau", ["mean", "sd"]].isna().all()
    assert np.isfinite(summary.loc["tau", "median"])
    assert summary.filter(like="theta", axis=0).notna().all().all()


@pytest.mark.filterwarnings("ignore::bayestwin.analytic.BayestwinWarning")
def test_a_thin_bump_is_not_taken_for_a_gaussian():
    def declare():
        pm.HalfNormal("s")
        pm.Potential("bump", 5 * pt.exp(-(((pm.Normal("a") - 0.37) / 0.003) ** 2) / 2))

    assert twin(declare).method.startswith("0 of 2")


def test_too_many_other_variables_are_named():
    with pytest.raises(NoTwinError, match="no twin: 42 numbers, in 'w', 's', are not Gaussian"):
        twin(lambda: pm.Laplace("w", 0, pm.HalfNormal("s"), shape=41))


def test_labels_layout_and_later_changes_to_the_data():
    with pm.Model(coords={"column": ["p", "q"]}) as model:
        line = pm.Deterministic("line", pt.dot(pm.Data("X", np.tile(X, (2, 1))), pm.Normal("b", dims="column")))
        pm.Normal("y", line, observed=np.tile(Y, 2))
        found = twin_of(model)
        tree = found.sample(20, 3, random_state=0)
        pm.set_data({"X": np.zeros((120, 2))})
    assert list(found.summary().index) == ["b[p]", "b[q]"]
    assert found.marginal("b[q]").mean() == pytest.approx(np.linalg.solve(2 * X.T @ X + np.eye(2), 2 * X.T @ Y)[1])
    assert found.marginal("b").rvs(5, random_state=0).shape == (5, 2)
    assert tree["posterior/b"].dims == ("chain", "draw", "column")
    assert_array_equal(tree["observed_data/y"], np.tile(Y, 2))
    assert_allclose(tree["posterior/line"][..., :60], tree["posterior/b"].values @ X.T)
    assert_array_equal(found.sample(20, 3, random_state=0)["posterior/line"], tree["posterior/line"])
    with pytest.raises(ValueError, match="too large"):
        found.marginal("line")
    with pytest.raises(ValueError, match=r"no quantity 'c'\. It has 'b'"):
        found.marginal("c")
    with pytest.raises(ValueError, match="positive whole numbers"):
        found.sample(0)


def test_a_point_with_an_impossible_parameter_leaves_its_neighbours_alone():
    with pm.Model() as model:
        pm.Normal("y", 0, pm.Normal("sd", 1, 1), observed=0.0)
    values = ModelTarget(model).log_density(np.array([[1.0], [-1.0], [2.0]]))
    assert_allclose(values, [2 * stats.norm.logpdf(0), -np.inf, stats.norm.logpdf(1) + stats.norm.logpdf(0, 0, 2)])


def test_compiled_and_batched_graphs_agree():
    point = pt.vector(shape=(3,))
    outputs = [pt.softplus(point * point[0] * point[1]) + point + 1, pt.constant(2.0)]
    points = np.random.default_rng(0).normal(0, 10, (70, 3))
    compiled = batched.batched(point, outputs, points[0], is_dear=True)
    for ours, theirs in zip(
        batched._in_numpy(point, outputs, points[0]).function(points), compiled.function(points), strict=True
    ):
        assert_allclose(ours, theirs)
