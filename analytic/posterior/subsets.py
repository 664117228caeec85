"""Which columns a spike-and-slab posterior includes."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from ..arrays import Array


class Subsets(NamedTuple):
    included: Array
    """A row for each distinct subset, and a column for each weight that has the prior."""
    probability: Array

    def table(self, names: Sequence[str], count: int) -> pd.DataFrame:
        best = np.argsort(-self.probability, kind="stable")[:count]
        columns = [tuple(compress(names, row)) for row in self.included[best]]
        sizes = self.included[best].sum(axis=1)
        return pd.DataFrame({"included": columns, "size": sizes, "probability": self.probability[best]})


class WithSubsets(Protocol):
    @property
    def prob_included(self) -> Array: ...

    @property
    def subsets(self) -> Subsets: ...
