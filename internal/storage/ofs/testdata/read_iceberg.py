"""Print the rows that PyIceberg finds in a table, for interop_test.go.

Usage: read_iceberg.py METADATA_URL [ROW_FILTER]

The first line holds the column names, and each further line a row, as JSON.
Every scalar is text: numbers, dates and times as Tarn holds them, floats as
their bits, and strings and bytes in hexadecimal.
"""

import json
import math
import struct
import sys
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
from pyiceberg.table import StaticTable


def without_times(t: pa.DataType) -> pa.DataType:
    """Return t with integers for dates and times, which Python's own cannot all hold."""
    if pa.types.is_list(t) or pa.types.is_large_list(t):
        return pa.large_list(without_times(t.value_type))
    if pa.types.is_temporal(t):
        return pa.int32() if t.bit_width == 32 else pa.int64()
    return t


def plain(value: object) -> object:
    """Return a value in the form that the test compares."""
    match value:
        case bool() | int():
            return str(int(value))
        case float():
            return "NaN" if math.isnan(value) else struct.pack(">d", value).hex()
        case Decimal():
            sign, digits, _ = value.as_tuple()
            return str(int("-" * sign + "".join(map(str, digits))))
        case str():
            return value.encode().hex()
        case bytes():
            return value.hex()
        case UUID():
            return value.hex
        case list():
            return [plain(element) for element in value]
        case dict():
            return [plain(field) for field in value.values()]
    return value


def main(location: str, row_filter: str = "true") -> None:
    """Print a table."""
    rows = StaticTable.from_metadata(location).scan(row_filter).to_arrow()
    print(json.dumps(rows.column_names))
    columns = [c.cast(without_times(c.type)).to_pylist() for c in rows.columns]
    for row in zip(*columns, strict=True):
        print(json.dumps(plain(list(row))))


if __name__ == "__main__":
    main(*sys.argv[1:])
