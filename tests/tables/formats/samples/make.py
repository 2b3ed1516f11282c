"""Saves the samples beside it. Needs pyarrow, xlwt and odfpy, which the tests themselves do not."""

from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import xlwt

HERE = Path(__file__).parent
ODD = {
    "period": pa.array(pd.period_range("2021-01", periods=2, freq="M")),
    "interval": pa.array(pd.interval_range(0, 2)),
    "json": pa.array(['{"a":1}', None], pa.json_()),
    "decimal256": pa.array([Decimal("1.25"), None], pa.decimal256(50, 2)),
    "zone": pa.array([datetime(2024, 1, 31, 12), None], pa.timestamp("us", "+05:30")),
    "nested_binary": pa.array([[b"\xff"], None], pa.list_(pa.binary())),
    "unannotated": pa.array(["Köln".encode(), None], pa.binary()),
}

odd = pa.table({"x": [1.5, 2.5], **ODD})
pq.write_table(odd, HERE / "odd.parquet")
for name, opened in (("odd.arrow", pa.ipc.new_file), ("odd.arrows", pa.ipc.new_stream)):
    with opened(HERE / name, odd.schema) as writer:
        writer.write_table(odd)

moments = pa.array([datetime(1500, 1, 2), datetime(9999, 12, 31), datetime(2024, 1, 31, 12)])
pq.write_table(
    pa.table({"at": moments}),
    HERE / "int96.parquet",
    use_deprecated_int96_timestamps=True,
    store_schema=False,
)

ROWS = [["x", "city", "sold"], [1.5, "Köln", date(2024, 1, 31)], [2, "Bern", date(2024, 2, 1)]]
pd.DataFrame(ROWS[1:], columns=ROWS[0]).to_excel(HERE / "table.ods", index=False, engine="odf")
book = xlwt.Workbook()
sheet = book.add_sheet("table")
for number, row in enumerate(ROWS):
    for position, cell in enumerate(row):
        style = "YYYY-MM-DD" if isinstance(cell, date) else "General"
        sheet.write(number, position, cell, xlwt.easyxf(num_format_str=style))
book.save(HERE / "table.xls")
