import html
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from bayestwin.models import load
from support import regression, run

NAMES = ["<script>document.title='ran'</script>", "[bold]$a$ \\frac{\x1b[31m", "intercept", "noise_sd", "温度"]


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder, (X, y) = tmp_path_factory.mktemp("report"), regression(80, 5)
    table = pd.DataFrame(X, columns=NAMES).assign(kind=np.resize(["<b>a</b>", "=b"], 80), **{"$<i>y</i>$": y})
    table.to_csv(folder / "odd.csv", index=False)
    return folder, run(
        "fit", folder / "odd.csv", "--target", "$<i>y</i>$", "--prior", "laplace", "--seed", 7, "--out", folder
    )


def test_names_stay_text_on_the_terminal_and_in_the_file(fitted):
    folder, result = fitted
    assert "[bold]$a$ \\frac{\\x1b[31m" in result.stdout
    assert "\x1b" not in result.stdout
    assert {"intercept", "weights[intercept]", "weights[noise_sd]", "温度"} < set(
        load(folder / "model.nc").summary().index
    )


def test_the_page_is_self_contained_and_in_order(fitted):
    page = (fitted[0] / "report.html").read_text(encoding="utf-8")
    sections = [
        "findings",
        "effects",
        "coefficients",
        "residuals",
        "predictive",
        "loo",
        "sensitivity",
        "diagnostics",
        "twin",
        "model",
    ]
    assert re.findall('<h2 id="(.*?)"', page) == sections
    assert all(link.startswith(("data:", "#")) for link in re.findall('(?:src|href)="(.*?)"', page))
    assert not re.search("<script|<i>", page)
    assert NAMES[0] in html.unescape(page)
    assert "Seed</th><td>7<" in page


def test_in_a_browser_every_figure_loads_and_nothing_overflows(fitted, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("Chromium is not installed")
    page = (fitted[0] / "report.html").read_text(encoding="utf-8")
    probe = """<script>onload = () => { const root = document.documentElement;
        document.body.dataset.seen = [[...document.images].filter(image => image.naturalWidth > 300).length,
            root.scrollWidth <= root.clientWidth, document.title == "ran"].join() }</script>"""
    (tmp_path / "probed.html").write_text(re.sub("<meta http-equiv.*?>", probe, page), encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += [
        "--disable-component-update",
        "--disable-sync",
        f"--user-data-dir={tmp_path / 'profile'}",
        "--window-size=600,900",
    ]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    shown = subprocess.run(
        [browser, *flags, "--dump-dom", (tmp_path / "probed.html").as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert 'data-seen="11,true,false"' in shown.stdout


def test_findings_give_signed_effects_per_sd_and_per_category(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"depth": np.resize([-50, 50], 400), "soil": np.repeat(["clay", "sand"], 200)})
    table["crop"] = -4 * table["depth"] + 90 * (table["soil"] == "sand") + rng.standard_normal(400)
    table.assign(idle=rng.standard_normal(400) * 1e-3).to_csv(tmp_path / "farm.csv", index=False)
    run("fit", tmp_path / "farm.csv", "--target", "crop", "--method", "analytic", "--out", tmp_path)
    found = re.findall(r"<li>(.*?) goes with a change of (\S+) in crop", (tmp_path / "report.html").read_text("utf-8"))
    assert [change for change, _ in found[:2]] == ["depth: a rise of one sd (50)", "soil: sand in place of clay"]
    assert [float(size) for _, size in found[:2]] == pytest.approx([-200, 90], abs=0.5)


@pytest.mark.parametrize("flags", [["--prior", "flat", "--method", "analytic"], ["--method", "analytic"]])
def test_an_exact_fit_still_gets_a_report(tmp_path, flags):
    X = regression(20, 2)[0]
    pd.DataFrame(X, columns=["a", "b"]).assign(y=X.sum(axis=1)).to_csv(tmp_path / "exact.csv", index=False)
    run("fit", tmp_path / "exact.csv", "--target", "y", *flags, "--out", tmp_path)
    assert "fit the target exactly" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_mean_alone_gets_a_report(tmp_path):
    pd.DataFrame({"y": regression(200, 1)[1]}).to_csv(tmp_path / "y.csv", index=False)
    run("fit", tmp_path / "y.csv", "--formula", "y ~ 1", "--method", "analytic", "--out", tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "The model has no predictors" in page
    assert "Forest plot" not in page
    assert "Posterior densities" in page


def test_the_target_is_judged_with_its_offset(tmp_path):
    X = regression(60, 2)[0]
    pd.DataFrame(X, columns=["a", "z"]).assign(y=np.arange(60) % 3).to_csv(tmp_path / "y.csv", index=False)
    run("fit", tmp_path / "y.csv", "--formula", "y ~ a + offset(z)", "--method", "analytic", "--out", tmp_path)
    assert "takes only 3 distinct values" in (tmp_path / "report.html").read_text(encoding="utf-8")
