"""Uses psqlODBC, whose path is the argument, on the shop."""

import os
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import pyodbc
from pyodbc import Connection, Cursor
from transcript import play


def connect(options: str = "") -> Connection:
    return pyodbc.connect(
        "Driver={};Server={PGHOST};Port={PGPORT};Database={PGDATABASE};"
        "Uid={PGUSER};Pwd={PGPASSWORD};".format(sys.argv[1], **os.environ)
        + options
    )


def show(cursor: Cursor, columns: int | None = None) -> None:
    for row in cursor:
        print(tuple(row)[:columns])


def tables(db: Connection) -> None:
    for schema in ("public", "sales"):
        show(db.cursor().tables(schema=schema))


def columns(db: Connection) -> None:
    # The driver's own columns, after the standard 18, hold the table's id.
    for schema, table in (("public", "specimen"), ("sales", "orders")):
        show(db.cursor().columns(table, schema=schema), 18)


def keys(db: Connection) -> None:
    show(db.cursor().primaryKeys("line", schema="sales"))
    show(db.cursor().foreignKeys("customer", schema="public"))
    show(db.cursor().foreignKeys(foreignTable="line", foreignSchema="sales"))
    show(db.cursor().rowIdColumns("customer", schema="public"))


def statistics(db: Connection) -> None:
    for schema, table in (("public", "customer"), ("sales", "orders")):
        show(db.cursor().statistics(table, schema=schema))


def procedures(db: Connection) -> None:
    show(db.cursor().procedures(schema="public"))
    show(db.cursor().procedureColumns("with_tax", schema="public"))
    show(db.execute("{call with_tax(?, 20)}", Decimal("10.00")))


def results(db: Connection) -> None:
    for table in ("specimen", "customer"):
        cursor = db.execute(f"select * from {table} order by id")
        print(*cursor.description, sep="\n")
        show(cursor)


def parameters(db: Connection) -> None:
    insert = "insert into specimen (id, flag, big, exact, wide, label, bytes, day, stamp) values (?, ?, ?, ?, ?, ?, ?, ?, ?)"
    stamp = datetime(2024, 2, 29, 1, 2, 3, 4000, UTC)
    values = (
        True,
        2**62,
        Decimal("-0.0001"),
        0.1,
        "é'\\",
        b"\0\xff",
        date(1999, 12, 31),
        stamp,
    )
    cursor = db.execute(insert, 3, *values)
    cursor.execute(insert, 4, *[None] * len(values))
    cursor.fast_executemany = True
    rows = [(5, "five"), (6, None)]
    cursor.executemany("insert into specimen (id, label) values (?, ?)", rows)
    db.commit()
    show(db.execute("select s::text from specimen s where id > ? order by id", 2))


def escapes(db: Connection) -> None:
    show(
        db.execute(
            "select {fn ucase(name)}, {fn year(joined)}, {fn length(name)} from customer where joined < {d '2025-01-01'}"
        )
    )


def an_error_spares_the_transaction(db: Connection) -> None:
    print(db.execute("update customer set credit = ? where id = ?", 5, 2).rowcount)
    try:
        db.execute("insert into customer (id, name) values (?, ?)", 1, "again")
    except pyodbc.IntegrityError as error:
        print(error.args[0])
    db.commit()
    show(db.execute("select credit from customer where id = 2"))


def declare_and_fetch(_: Connection) -> None:
    db = connect("UseDeclareFetch=1;Fetch=100")
    cursor = db.execute("select n from generate_series(1, ?::int) n order by n", 1000)
    print(
        cursor.fetchmany(2),
        db.execute(
            "select count(*) from pg_cursors where statement like '%generate_series(1%' and statement not like '%pg_cursors%'"
        ).fetchval(),
    )
    db.commit()
    print(sum(row.n for row in cursor))


play(
    connect,
    tables,
    columns,
    keys,
    statistics,
    procedures,
    results,
    parameters,
    escapes,
    an_error_spares_the_transaction,
    declare_and_fetch,
)
