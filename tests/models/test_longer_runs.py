"""A run whose draws were not stated is made longer if R-hat and ESS ask for it."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bayestwin.models import MCMCRegressor, TableRegressor, load, save
from bayestwin.models.samplers import settings
from support import trial


def fitted(**options):
    return TableRegressor(MCMCRegressor(random_state=0, **options), "y ~ x + (1 | clinic)").fit(trial())


def length(model):
    return model.idata_["posterior"].sizes["draw"]


def test_a_short_run_is_lengthened_repeatably_and_saved(monkeypatch, tmp_path):
    monkeypatch.setattr(settings, "DRAWS", 100)
    model = fitted()
    assert length(model) > 100
    assert model.diagnostics_.shortfall <= 1
    assert not model.diagnostics_.warnings
    assert_array_equal(model.coef_, fitted(draws=length(model)).coef_)
    save(model, tmp_path / "model.nc")
    loaded = load(tmp_path / "model.nc")
    assert (loaded.estimator_.draws, loaded.state_.settings) == (None, model.state_.settings)
    assert_array_equal(loaded.coef_, model.coef_)


@pytest.mark.filterwarnings("ignore::bayestwin.analytic.BayestwinWarning")
def test_stated_draws_and_faults_that_length_cannot_cure_are_left_alone():
    model = fitted(draws=100)
    assert length(model) == 100
    assert 1 < model.diagnostics_.shortfall < np.inf
    assert replace(model.diagnostics_, divergences=1).shortfall == np.inf

    default, stated = replace(model.state_.settings, draws=1000, may_lengthen=True), model.state_.stated
    longer = [default.lengthened(shortfall, stated) for shortfall in (1, 1.1, 7.9, 8.1, np.inf)]
    assert [run and run.draws for run in longer] == [None, 2000, 8000, None, None]
