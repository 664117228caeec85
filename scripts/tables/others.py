"""The columns of a file that the model does not use. Its residuals may still follow them."""

from contextlib import suppress

import pandas as pd

from ...models.tabular.contents import Content, content_of
from .cells import Cells
from .survey import Survey

_MOST = 200


def beside_sample(found: Survey) -> pd.DataFrame:
    """The sample, with those columns where the first chunk of a single file holds all its rows. Dates are read."""
    table, sample = found.table, found.sample
    source = table.sources[0]
    if len(table.sources) > 1 or not sample.index.isin(table.first_chunk.index).all():
        return sample
    used = {source.spelling(name) for name in sample.columns}
    cells = Cells(source)
    others = {}
    for name in [name for name in table.names if name not in used][:_MOST]:
        with suppress(ValueError):  # What is wrong with a column that nobody asked for is no reason to stop.
            column = table.first_chunk[table.usable_places([name])[name]].rename(name)
            is_date = content_of(column, source.notation) is Content.DATE
            others[name] = cells.dates(column) if is_date else column
    return pd.concat([sample, pd.DataFrame(others, sample.index)], axis=1)
