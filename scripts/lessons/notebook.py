"""A lesson as a Jupyter notebook, in format 4.5, with its cells not yet run."""

import json
from typing import Any

from . import Lesson

_SHOW = """from bayestwin.models.plots.style import styled

with styled():
    figure = draw(SimpleNamespace(**globals()))
figure"""


def notebook(lesson: Lesson) -> str:
    words = [f"# {lesson.title}", *lesson.paragraphs, f"```text\n{lesson.formula}\n```"]
    sources = [
        ("markdown", "\n\n".join(words)),
        ("markdown", "## The numbers\n\nChange a prior or the data here. Then run this cell and those below it again."),
        ("code", lesson.code),
        ("markdown", "## The figure"),
        ("code", lesson.drawing),
        ("code", _SHOW),
    ]
    content = {
        "cells": [_cell(number, kind, source) for number, (kind, source) in enumerate(sources)],
        "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    return json.dumps(content, indent=1, ensure_ascii=False)


def _cell(number: int, kind: str, source: str) -> dict[str, Any]:
    cell = {"id": f"cell-{number}", "cell_type": kind, "metadata": {}, "source": source.strip().splitlines(True)}
    return {**cell, "execution_count": None, "outputs": []} if kind == "code" else cell
