"""Writes tables through a REST catalog with PyIceberg, or prints one that it reads: peer.py PROPERTIES [TABLE [FILTER]]."""

import datetime as dt
import json
import sys
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.table import StaticTable
from pyiceberg.transforms import IdentityTransform
from pyiceberg.types import DoubleType, LongType, StringType


def write(catalog: RestCatalog) -> None:
    """Makes a table whose schema and partitions change, and one with nested columns, in both versions of the format."""
    for version in "12":
        first = pa.table(
            {
                "Id": pa.array([1, 2, 3], pa.int32()),
                "region": ["eu", "us", None],
                "score": pa.array([0.5, 1.5, None], pa.float32()),
                "old": ["a", "b", "c"],
                "day": [
                    dt.date(2025, 1, 31),
                    dt.date(2025, 2, 1),
                    dt.date(1969, 12, 31),
                ],
                "price": pa.array([Decimal("1.25")] * 3, pa.decimal128(9, 2)),
            }
        )
        table = catalog.create_table(
            f"db.evolved{version}", first.schema, properties={"format-version": version}
        )
        table.append(first)
        with table.update_schema() as schema:
            schema.update_column("Id", LongType()).update_column(
                "score", DoubleType()
            ).rename_column("region", "area").delete_column("old")
        with table.update_schema() as schema:
            schema.add_column("old", StringType())
        with table.update_spec() as spec:
            spec.add_field("area", IdentityTransform()).add_field(
                "day", IdentityTransform()
            )
        row = {
            "Id": 5_000_000_000,
            "area": "eu",
            "score": 2.5,
            "day": dt.date(2025, 3, 1),
            "price": Decimal("9.99"),
            "old": "new",
        }
        table.append(
            pa.Table.from_pylist(
                [row, {**row, "Id": 6, "area": "us"}], table.schema().as_arrow()
            )
        )
    nested = pa.table(
        {
            "id": [1, 2],
            "tags": [[1, None], None],
            "point": [{"x": 1, "y": "a"}, None],
            "counts": pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int64())),
        }
    )
    table = catalog.create_table("db.nested", nested.schema)
    table.append(nested)
    with table.update_schema() as schema:
        schema.rename_column("point.x", "east")


def adopt(catalog: RestCatalog) -> None:
    """Makes a table of a file that has no field ids, and so needs a name mapping."""
    rows = pa.table({"a": [1], "b": [2]})
    table = catalog.create_table("db.adopted", rows.schema)
    path = table.location() + "/plain.parquet"
    with table.io.new_output(path).create() as out:
        pq.write_table(rows, out)
    table.add_files([path])


def main() -> None:
    properties = json.loads(sys.argv[1])
    if len(sys.argv) == 2:
        catalog = RestCatalog("rest", **properties)
        write(catalog)
        adopt(catalog)
        return
    name, row_filter = sys.argv[2], "".join(sys.argv[3:]) or "true"
    table = (
        StaticTable.from_metadata(name, properties)
        if "/" in name
        else RestCatalog("rest", **properties).load_table(name)
    )
    rows = table.scan(row_filter).to_arrow().to_pylist()
    print(
        "\n".join(
            sorted(
                "|".join(
                    "NULL" if value is None else str(value) for value in row.values()
                )
                for row in rows
            )
        )
    )


main()
