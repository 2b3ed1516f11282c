import io

import numpy as np
import polars as pl
import pytest

from gradserve.store.footers import column_spans, footer_size
from gradserve.store.pieces import as_parquet, stored_names


@pytest.mark.parametrize("width", [1, 14, 15, 300])
def test_the_spans_hold_the_columns_asked_for_and_no_others(width):
    random = np.random.default_rng(width)
    kinds = [
        lambda: pl.Series(random.normal(size=900)),
        lambda: pl.Series(random.choice(["a", "é", None], 900).tolist(), dtype=pl.String),
        lambda: pl.Series(random.integers(10**15, size=900)).cast(pl.Datetime("us")),
    ]
    table = pl.DataFrame({f"c{n}": kinds[n % 3]() for n in range(width)})
    content, stored = bytes(as_parquet(table)), stored_names(table.columns)
    wanted = table.columns[::4]
    names, footer = [stored[name] for name in wanted], content[-footer_size(content) :]
    spans = column_spans(footer, set(names))
    sparse = bytearray(len(content) - len(footer)) + footer
    for span in spans:
        sparse[span.start : span.stop] = content[span.start : span.stop]
    assert pl.read_parquet(io.BytesIO(sparse), columns=names).rows() == table[wanted].rows()
    assert len(spans) == len(wanted)
    every = column_spans(footer, set(stored.values()))
    assert sum(map(len, every)) <= len(content) - len(footer)
