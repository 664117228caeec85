"""How often the command names a misfit in a table that its model suits."""

import json
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from click.testing import CliRunner

from bayestwin.scripts.cli import main

from .parallel import each
from .tables import Measured

_TABLES = 200
_SIZES = (30, 60, 150, 400, 1500)
_KINDS = ("plain", "sorted by y", "interaction", "logged", "dated", "groups", "precisions", "student")


def well_specified(seed: int) -> tuple[pd.DataFrame, list[str]]:
    """A table, and the flags of its true model. Its size and kind go round with the seed."""
    rng = np.random.default_rng(seed)
    rows, kind = _SIZES[seed % len(_SIZES)], _KINDS[seed % len(_KINDS)]
    table = pd.DataFrame({"dose": rng.lognormal(3, 0.5, rows), "age": rng.integers(20, 45, rows)})
    table["soil"] = rng.permutation(np.resize(["clay", "loam", "sand"], rows))
    line = 0.1 * table["dose"] - 0.05 * table["age"] + (table["soil"] == "sand")
    noise = rng.standard_normal(rows)
    flags = ["--target", "y"]
    match kind:
        case "interaction":
            line += 0.05 * table["dose"] * (table["soil"] == "loam")
            flags = ["--formula", "y ~ dose * soil + age"]
        case "logged":
            return table.assign(y=np.exp((line + noise) / 5)), ["--formula", "log(y) ~ ."]
        case "dated":
            table["day"] = pd.date_range("2020-01-01", periods=rows)
            line += np.linspace(0, 3, rows)
        case "groups":
            table["farm"] = np.arange(rows) * 10 // rows
            line += rng.standard_normal(10)[table["farm"]]
            flags = ["--formula", "y ~ . + (1 | farm)"]
        case "precisions":
            table["w"] = rng.uniform(0.2, 5, rows)
            noise /= np.sqrt(table["w"])
            flags += ["--weight", "w", "--weight-kind", "precision"]
        case "student":
            noise = rng.standard_t(4, rows)
            flags += ["--likelihood", "student"]
    table["y"] = 300 * (line + noise)
    return table.sort_values("y") if kind == "sorted by y" else table, flags


def named_misfits(seed: int) -> list[str]:
    table, flags = well_specified(seed)
    with TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder) / "table.csv", index=False)
        arguments = ["fit", str(path), *flags, "--method", "analytic", "--json"]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    return [sign["kind"] for sign in json.loads(result.stdout)["misfit"]]


def false_misfits() -> Measured:
    named = list(each(named_misfits, ((seed,) for seed in range(_TABLES))))
    kinds = Counter(kind for kinds in named for kind in kinds)
    row = {"Tables": str(_TABLES), "With any sign": str(sum(map(bool, named)))}
    return Measured([row | {"Signs": ", ".join(f"{kind} {count}" for kind, count in kinds.most_common())}])


TABLES = {"false-misfits": false_misfits}
