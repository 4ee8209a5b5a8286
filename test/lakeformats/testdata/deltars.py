"""Writes Delta tables with delta-rs, or prints what it reads of one: FOLDER [QUERY]..."""

import datetime as dt
import sys
from decimal import Decimal

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, write_deltalake

COLUMNS = {
    "tiny": (pa.int8(), -7),
    "name": (pa.string(), "a b/%41é+"),
    "flag": (pa.bool_(), True),
    "price": (pa.decimal128(30, 2), Decimal("1234567890123456789.01")),
    "ratio": (pa.float64(), 0.1),
    "day": (pa.date32(), dt.date(2024, 2, 29)),
    "at": (pa.timestamp("us", "UTC"), dt.datetime(2024, 1, 1, 0, 0, 0, 900, dt.UTC)),
    "wall": (
        pa.timestamp("us"),
        dt.datetime.fromisoformat("1969-12-31 23:59:59.000900"),
    ),
}


def rows(first: int) -> pa.Table:
    """Return a row of values and a row of nulls."""
    values = {
        name: pa.array([value, None], kind) for name, (kind, value) in COLUMNS.items()
    }
    return pa.table({"id": [first, first + 1], **values})


def write(folder: str) -> None:
    """Make a table that has no partitions, and one that is partitioned by every type."""
    for name, keys in (("plain", None), ("parted", list(COLUMNS))):
        path = f"{folder}/{name}"
        write_deltalake(path, rows(1), partition_by=keys)
        write_deltalake(path, rows(3), mode="append")
        DeltaTable(path).delete("id = 3")
        DeltaTable(path).create_checkpoint()
        write_deltalake(path, rows(5), mode="append")
        DeltaTable(path).update({"id": "id + 10"}, predicate="id = 6")


def read(folder: str, queries: list[str]) -> None:
    """Print the rows of queries, in which the table is t."""
    builder = QueryBuilder().register("t", DeltaTable(folder))
    for query in queries:
        for row in pa.table(builder.execute(query).read_all()).to_pylist():
            sys.stdout.write("|".join(map(str, row.values())) + "\n")


if __name__ == "__main__":
    if sys.argv[2:]:
        read(sys.argv[1], sys.argv[2:])
    else:
        write(sys.argv[1])
