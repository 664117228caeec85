"""The lessons. Each is two files of one name.

``examples/<name>.py`` is a script that computes its numbers through the public interface. The page prints that
script, and ``run`` executes the same text. ``<name>.py`` has the lesson's words as its docstring, its ``FORMULA``,
and ``draw``, which makes the figure from the script's variables.
"""

import ast
import inspect
import io
import re
import textwrap
from contextlib import redirect_stdout
from dataclasses import dataclass
from importlib import import_module, resources
from importlib.util import resolve_name
from types import ModuleType, SimpleNamespace
from typing import Any

from matplotlib.figure import Figure

from ...models.checks.report import CheckReport
from ...models.plots.style import styled
from ...models.samplers.nuts import quietly

_RESULTS = (
    "discriminative",
    "least-squares",
    "lasso",
    "ridge",
    "prior",
    "conjugacy",
    "sequential",
    "predictive",
    "learning",
    "pooling",
    "logistic",
)
_EXPERIMENTS = ("overfitting", "uncertainty")
NAMES = _RESULTS + _EXPERIMENTS


@dataclass(frozen=True)
class Lesson:
    name: str
    title: str
    paragraphs: list[str]
    formula: str
    code: str
    drawing: str
    """The source of ``draw``, with all that it needs."""
    numbers: dict[str, float]
    checks: dict[str, CheckReport]
    figure: Figure

    @property
    def shown(self) -> dict[str, str]:
        """The numbers, rounded for the page."""
        return {name: f"{value:,.2f}" if abs(value) >= 100 else f"{value:.4g}" for name, value in self.numbers.items()}

    @property
    def pymc_code(self) -> str | None:
        """The code's ``with pm.Model()`` block, if it has one."""
        for node in ast.walk(ast.parse(self.code)):
            if isinstance(node, ast.With) and ast.unparse(node.items[0].context_expr) == "pm.Model()":
                lines = self.code.splitlines()[node.lineno - 1 : node.end_lineno]
                return textwrap.dedent("\n".join(lines))
        return None


@styled()
def run(name: str) -> Lesson:
    """Compute and draw the lesson with this name, which is one of ``NAMES``."""
    stem = name.replace("-", "_")
    script = resources.files(__name__) / "examples" / f"{stem}.py"
    code = script.read_text(encoding="utf-8")
    variables = _execute(code, str(script))

    module = import_module(f".{stem}", __name__)
    heading, *paragraphs = inspect.cleandoc(module.__doc__ or "").split("\n\n")
    label = "Experiment:" if name in _EXPERIMENTS else f"{NAMES.index(name) + 1}."
    return Lesson(
        name=name,
        title=f"{label} {heading.removesuffix('.')}",
        paragraphs=paragraphs,
        formula=module.FORMULA,
        code=code,
        drawing=_drawing(module),
        numbers=variables["numbers"],
        checks=variables.get("checks", {}),
        figure=module.draw(SimpleNamespace(**variables)),
    )


def _drawing(module: ModuleType) -> str:
    """The module without its words, and with absolute imports, so that it runs anywhere."""
    source = inspect.getsource(module)
    source = source[source.index("\nfrom ") + 1 :]
    source = re.sub(r"^FORMULA = .*\n\n?", "", source, flags=re.MULTILINE)
    return re.sub(r"(?<=^from )\.\S+", lambda name: resolve_name(name[0], __name__), source, flags=re.MULTILINE)


def _execute(code: str, filename: str) -> dict[str, Any]:
    """The script's variables. It starts with none, as it does for a reader, and what it prints is dropped."""
    variables: dict[str, Any] = {}
    with quietly(), redirect_stdout(io.StringIO()):
        exec(compile(code, filename, "exec"), variables)
    return variables
