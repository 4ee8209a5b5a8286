"""Reads Iceberg tables with PyIceberg, for iceberg_test.go.

Each line of input is a JSON request: {"location": a metadata file, "filter": a row filter}.
Each line of output is the rows, as a JSON array of objects that map column names to text or null.
"""

import datetime
import decimal
import json
import sys
import uuid

from pyiceberg.table import StaticTable


def spell(value: object) -> str | None:
    """Returns text that PostgreSQL's input functions read as the same value."""
    match value:
        case None:
            return None
        case bytes():
            return "\\x" + value.hex()
        case decimal.Decimal():
            return format(value, "f")
        case datetime.date() | datetime.time():
            return value.isoformat()
        case {"months": months, "days": days, "micros": micros}:
            return f"{months} months {days} days {micros} microseconds"
        case list():
            return "{" + ",".join(element(spell(v)) for v in value) + "}"
        case str() | int() | float() | uuid.UUID():
            return str(value)
    raise TypeError(f"unexpected value {value!r}")


def element(text: str | None) -> str:
    if text is None:
        return "NULL"
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def main() -> None:
    for line in sys.stdin:
        request = json.loads(line)
        table = StaticTable.from_metadata(request["location"])
        rows = table.scan(row_filter=request["filter"]).to_arrow().to_pylist()
        spelt = [{name: spell(v) for name, v in row.items()} for row in rows]
        print(json.dumps(spelt), flush=True)


if __name__ == "__main__":
    main()
