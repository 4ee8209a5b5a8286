"""Prints figures of the Iceberg table whose metadata file is given."""

import sys

from pyiceberg.table import StaticTable

table = StaticTable.from_metadata(sys.argv[1])
ids = table.scan().to_arrow()["id"].to_pylist()
some = table.scan(row_filter="day >= '2026-02-01' and price = 1.00").to_arrow()
print(len(ids), sum(ids), some.num_rows, sep="|")
