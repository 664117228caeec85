"""Imports run one way, and no object reads another's private members."""

import ast
from importlib.util import resolve_name

import pytest

from support import ROOT

MODELS = [
    {"columns", "centring"},
    {"compat", "files", "progress", "families", "inference_data", "sensitivity"},
    {"priors", "diagnostics", "reading"},
    {"likelihoods"},
    {"statement", "any_model"},
    {"group_effects"},
    {"plain"},
    {"samplers"},
    {"state", "tabular"},
    {"checks", "arviz_groups", "export"},
    {"estimator"},
    {"storage", "plots"},
    {"calibration", "testing"},
    {"__init__"},
]
"""From the bottom up. Each may import only from those before it."""
LEVEL = {name: level for level, names in enumerate(MODELS) for name in names}
FILES = [
    path.relative_to(ROOT) for folder in ("analytic", "models", "scripts") for path in (ROOT / folder).rglob("*.py")
]
NAMED_TUPLE = {"_replace", "_asdict", "_fields", "_make"}
OF_LIBRARIES = {"_getframe", "_meta", "_fmtlist", "_lbllist"}


def nodes(path):
    return ast.walk(ast.parse((ROOT / path).read_text(encoding="utf-8")))


def imports(path):
    """Each of bayestwin's modules or names that the file imports, as a list of its parts."""
    package = ".".join(["bayestwin", *path.parts[:-1]])
    for node in nodes(path):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            if module.startswith("bayestwin"):
                yield from ([*module.split(".")[1:], alias.name] for alias in node.names)


def test_analytic_imports_nothing_above_it():
    assert {parts[0] for path in FILES if path.parts[0] == "analytic" for parts in imports(path)} == {"analytic"}


def test_the_rest_use_only_the_stated_interface_of_analytic():
    from bayestwin import analytic
    from bayestwin.analytic import interface

    allowed = [["analytic"], *(["analytic", name] for name in analytic.__all__)]
    allowed += [["analytic", "interface", name] for name in interface.__all__]
    used = [(path, parts) for path in FILES if path.parts[0] != "analytic" for parts in imports(path)]
    assert [(path, parts) for path, parts in used if parts[0] == "analytic" and parts not in allowed] == []


def test_no_part_of_models_imports_from_one_above_it():
    upward = []
    for path in FILES:
        if path.parts[0] == "models":
            own = path.parts[1].removesuffix(".py")
            for folder, part, *_ in imports(path):
                if folder == "scripts" or (folder == "models" and part != own and LEVEL[part] >= LEVEL[own]):
                    upward.append((path, part))
    assert upward == []


@pytest.mark.parametrize(
    "name",
    [
        "plain.py",
        "statement.py",
        "columns.py",
        "centring.py",
        "families.py",
        "group_effects.py",
        "priors",
        "likelihoods",
    ],
)
def test_the_plain_model_takes_only_records_from_the_analytic_side(name):
    records = {"Arguments", "Defaults", "Rows", "Array", "EVIDENCE", "PRIORS", "LIKELIHOODS"}
    records |= {"Terms", "Coding", "Grouping", "ScalePrior", "Jeffreys", "FlooredJeffreys", "LogNormal"}
    records |= {"Details", "OFFSET", "CENSORED_AT", "NEVER", "NOISE_LEVEL", "TIME", "UNIT"}
    paths = [path for path in FILES if path.parts[:2] == ("models", name)]
    assert paths
    assert {parts[-1] for path in paths for parts in imports(path) if parts[0] == "analytic"} <= records


def test_private_members_are_read_only_by_their_owner():
    found = []
    for path in FILES:
        for node in nodes(path):
            if isinstance(node, ast.Attribute) and node.attr.startswith("_") and not node.attr.endswith("_"):
                owner = ast.unparse(node.value)
                if owner not in ("self", "cls", "super()") and node.attr not in NAMED_TUPLE | OF_LIBRARIES:
                    found.append(f"{path}:{node.lineno} {owner}.{node.attr}")
    assert found == []


def test_only_a_familys_own_files_and_the_table_import_it():
    families = {"laplace", "horseshoe", "spike_and_slab", "student", "Laplace", "Horseshoe", "SpikeAndSlab", "StudentT"}
    their_own = families | {"__init__", "pruned", "stepwise", "one_by_one"}
    found = {
        path.as_posix()
        for path in FILES
        if path.parts[0] != "scripts" and their_own.isdisjoint(path.with_suffix("").parts)
        if any(families.intersection(parts) for parts in imports(path))
    }
    assert found == {"analytic/plan.py"}
