"""The documentation's Python examples and bayestwin commands, run in order in an empty folder."""

import re
import shlex

import arviz as az
import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayestwin import analytic, models
from bayestwin.analytic.interface import LIKELIHOODS, PRIORS
from bayestwin.models import MCMCRegressor, plots
from benchmarks import __main__ as runner
from support import ROOT, regression, run

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall("^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def runnable(page):
    return any(language == "python" or re.search("^bayestwin ", code, re.MULTILINE) for language, code in blocks(page))


@pytest.mark.parametrize("page", list(filter(runnable, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for registry in (PRIORS, LIKELIHOODS):  # Examples register their own.
        monkeypatch.setattr(registry, "kinds", dict(registry.kinds))
    names = {}
    for language, code in blocks(page):
        if language == "sh":
            for line in re.findall("^bayestwin (.*)", code.replace("\\\n", ""), re.MULTILINE):
                run(*shlex.split(line, comments=True))
        else:
            exec(code, names)
    assert names.get("report") is None or names["report"].verdict == "pass"
    if page == README:  # A user's own model, and our sampler under two priors.
        assert re.findall(r"Check: (\w+)", capsys.readouterr().out) == ["pass"] * 3


def test_the_manuals_line_opens_idata_to_the_installed_arviz():
    (line,) = re.findall("^idata = .*", (ROOT / "docs/checking.md").read_text(encoding="utf-8"), re.MULTILINE)
    X, y = regression()
    fit = MCMCRegressor(random_state=0).fit(X, y)
    names = {"az": az, "fit": fit, "X": X, "y": y}
    exec(line, names)
    idata = names["idata"]

    means = az.summary(idata, var_names=["weights"], round_to="none")["mean"]
    assert_allclose(means, np.mean(fit.idata_["posterior/weights"], axis=(0, 1)))
    assert_allclose(az.rhat(idata)["weights"], fit.diagnostics_.table["r_hat"].filter(like="x"), rtol=1e-4)
    assert_allclose(az.ess(idata)["weights"], fit.diagnostics_.table["ess_bulk"].filter(like="x"), rtol=1e-4)

    exec(line.replace("fit.idata_", "fit.to_arviz(X, y)"), names)
    assert az.loo(names["idata"]).n_data_points == len(y)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_each_measured_table_has_one_block_and_all_are_on_one_page():
    found = {page.name: re.findall(r"<!-- (?!end )(\S+) -->", page.read_text(encoding="utf-8")) for page in PAGES}
    names = found.pop(runner.PAGE)
    assert len(names) == len(set(names))
    assert not any(found.values())


def test_every_public_name_is_in_the_manual():
    words = set(re.findall(r"\w+", " ".join(page.read_text(encoding="utf-8") for page in PAGES)))
    assert {*analytic.__all__, *models.__all__, *plots.__all__} - words == set()


def test_theory_names_code_that_is_in_the_file_it_links_to():
    text = (ROOT / "docs/theory.md").read_text(encoding="utf-8")
    links = re.findall(r"\[(`[^]]+)\]\(\.\./([^)]+\.py)\)", text)
    assert links
    for label, path in links:
        source = (ROOT / path).read_text(encoding="utf-8")
        for name in re.findall(r"`(\w+)[^`]*`", label):
            assert re.search(rf"(def|class) {name}\b", source), f"{name} is not in {path}"
