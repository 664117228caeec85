"""The documentation's Python examples and bayestwin commands, run in order in an empty folder."""

import importlib.util
import re
import shlex
import warnings

import pytest

from support import ROOT, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def runnable(page):
    return any(language == "python" or re.search("^bayestwin ", code, re.MULTILINE) for language, code in blocks(page))


@pytest.mark.parametrize("page", list(filter(runnable, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in blocks(page):
        if language == "sh":
            for line in re.findall("^bayestwin (.*)", code.replace("\\\n", ""), re.MULTILINE):
                run(*shlex.split(line, comments=True))
        elif "bambi" in code and not importlib.util.find_spec("bambi"):
            warnings.warn(f"Bambi is not installed, so its example in {page.name} was not run.", stacklevel=1)
        else:
            exec(code, names)
    assert names.get("report") is None or names["report"].verdict == "pass"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
