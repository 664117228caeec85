"""--contrast, --by and --no-groups, and R's spellings, through the command."""

import io

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bayestwin.models import load
from support import fitted_json, run, trial

TRIAL = trial()


@pytest.fixture
def path(tmp_path):
    TRIAL.to_csv(tmp_path / "trial.csv", index=False)
    return tmp_path / "trial.csv"


def test_the_json_has_the_means_and_contrasts_of_the_cells(path):
    content = fitted_json(path, "--formula", "y ~ arm * site", "--prior", "flat", "--contrast", "ARM", "--by", "site")
    cells = TRIAL.groupby(["site", "arm"])["y"].mean()
    means, pairs = (pd.DataFrame(content[key]).set_index(["within", "label"]) for key in ("means", "contrasts"))
    assert means["mean"].to_dict() == pytest.approx(cells.to_dict())
    assert pairs.loc[("west", "c - a"), "mean"] == pytest.approx(cells["west", "c"] - cells["west", "a"])
    assert content["interactions"]["arm:site"]["directions"] == 4


def test_the_terminal_and_the_report_show_them_and_users_text_stays_text(path, tmp_path):
    TRIAL.replace({"arm": {"c": "c<i>[red]"}}).to_csv(path, index=False)
    formula = "log(y) ~ s(x, by=arm, k=4) + I(site == 'west')"
    flags = ["--formula", formula, "--contrast", "arm", "--group-scale", "s(x):arm=0.1", "--method", "analytic"]
    printed = run("fit", path, *flags, "--out", tmp_path / "out").stdout
    page = (tmp_path / "out/report.html").read_text()
    for text in ("Means of log(y) by arm", "Contrasts of arm", "in percent", "Interactions, each as a whole", "x:arm"):
        assert text in printed
        assert text in page
    assert "c<i>[red] - a" in printed
    assert "c&lt;i&gt;[red] - a" in page
    assert len(run("predict", tmp_path / "out", path).stdout.splitlines()) == len(TRIAL) + 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--by", "site"], "Add --contrast COLUMN"),
        (["--contrast", "x"], "'x' is a number"),
        (["--contrast", "amr"], "Choose among 'arm'"),
        (["--family", "gaussian"], "In place of --family, pass --likelihood"),
    ],
)
def test_a_wrong_flag_gets_its_remedy(path, flags, message):
    assert message in run("fit", path, "--formula", "y ~ arm + site + x", *flags, status=2).stderr


def test_the_population_is_predicted_from_a_file_with_no_levels(path, tmp_path):
    out, new = tmp_path / "out", pd.DataFrame({"x": [2.0, 7.0]})
    new.to_csv(tmp_path / "new.csv", index=False)
    fitted_json(path, "--formula", "y ~ x + (0 + treated | clinic)", "--group-scale", 1, "--out", out)
    result = run("predict", out, tmp_path / "new.csv", "--no-groups")
    found, model = pd.read_csv(io.StringIO(result.stdout)), load(out / "model.nc")
    assert_allclose(found["mean"], model.intercept_ + model.coef_[0] * new["x"])
    assert_allclose(found[["lower", "upper"]], model.predict_interval(new, groups=False), rtol=1e-6)
    assert not result.stderr
