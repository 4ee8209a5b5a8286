"""Reads table public.t through the Iceberg REST catalog with PyIceberg, for pyiceberg_test.go.

The first line of input is the catalog's properties as JSON. Each later line asks for the table, and is answered
by a JSON array: the names of its columns, and then its rows in order, each as a|b.
"""

import json
import sys

from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.exceptions import NoSuchTableError


def check_listing(catalog: RestCatalog) -> None:
    assert catalog.list_namespaces() == [("public",)]
    assert catalog.list_tables("public") == [("public", "t")]
    assert catalog.namespace_exists("public")
    assert catalog.table_exists("public.t")
    assert not catalog.table_exists("public.absent")
    try:
        catalog.load_table("public.absent")
    except NoSuchTableError:
        return
    raise AssertionError("a missing table was loaded")


def main() -> None:
    catalog = RestCatalog("tarn", **json.loads(sys.stdin.readline()))
    check_listing(catalog)
    for _ in sys.stdin:
        table = catalog.load_table("public.t").scan().to_arrow()
        rows = [
            "|".join("NULL" if v is None else str(v) for v in row.values())
            for row in table.to_pylist()
        ]
        print(json.dumps(["|".join(table.column_names), *sorted(rows)]), flush=True)


if __name__ == "__main__":
    main()
