"""Uses psycopg 3 on the shop."""

import threading
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import psycopg
from psycopg import Connection, errors
from psycopg.types import TypeInfo
from psycopg.types.json import Jsonb
from transcript import play

VALUES = [
    True,
    -32768,
    2**31,
    2**70,
    Decimal("-12345678901234567890.0123"),
    0.1,
    "it's 'é' \\ %s",
    b"\x00\xff",
    UUID(int=1),
    date(1, 1, 1),
    time(1, 2, 3, 4),
    datetime(2024, 2, 29, 1, 2, 3, 4, UTC).replace(tzinfo=None),
    datetime(2024, 2, 29, 1, 2, 3, 4, UTC),
    timedelta(days=-1, microseconds=1),
    Jsonb({"a": [1, None]}),
    [1, None, 70000],
    [date(2020, 1, 1)],
]


def text_and_binary_results(db: Connection) -> None:
    for binary in (False, True):
        cursor = db.execute("select * from specimen order by id", binary=binary)
        print(*cursor, sep="\n")
    print(*(cursor.description or []), sep="\n")


def parameters(db: Connection) -> None:
    for value in VALUES:
        print(db.execute("select %t, %b", [value, value]).fetchone())
    found = db.execute("select name from customer where id = any(%s)", [[2, 9]])
    print(found.fetchall())


def client_side_binding(db: Connection) -> None:
    cursor = psycopg.ClientCursor(db)
    for value in VALUES:
        print(cursor.execute("select %s", [value]).fetchone())


def prepared_after_repeats(db: Connection) -> None:
    for i in range(8):
        print(db.execute("select * from customer where id = %s", [i % 4]).fetchone())
    print(db.execute("select statement from pg_prepared_statements").fetchall())
    db.rollback()
    print(db.execute("select count(*) from pg_prepared_statements").fetchone())


def executemany(db: Connection) -> None:
    cursor = db.cursor()
    cursor.executemany(
        "insert into customer (name, credit) values (%s, %s) returning id, credit",
        [(f"many {i}", Decimal(i) / 8) for i in range(8)],
        returning=True,
    )
    print([result.fetchone() for result in cursor.results()])
    db.commit()


def pipeline_with_an_error(db: Connection) -> None:
    try:
        with db.pipeline(), db.transaction():
            db.execute("delete from sales.line")
            db.execute("update customer set name = %s", [None])
    except errors.NotNullViolation as error:
        print(error.sqlstate, error.diag.table_name, error.diag.column_name)
    print(db.execute("select count(*) from sales.line").fetchone())


def copy(db: Connection) -> None:
    cursor = db.execute("create temp table log (n int, amount numeric(9,2), what text)")
    with cursor.copy("copy log from stdin") as load:
        for n in range(1000):
            load.write_row((n, Decimal(n) / 100, None if n % 2 else "a\tb"))
    with cursor.copy("copy log from stdin (format binary)") as load:
        load.set_types(["int4", "numeric", "text"])
        load.write_row((-1, Decimal("0.05"), "binary"))
    print(db.execute("select count(what), sum(amount) from log").fetchone())
    query = "copy (select * from log where n < %s order by n) to stdout (format binary)"
    with cursor.copy(query, [2]) as unload:
        unload.set_types(["int4", "numeric", "text"])
        print(list(unload.rows()))


def server_side_cursors(db: Connection) -> None:
    with db.cursor("streamed") as cursor:
        cursor.itersize = 300
        cursor.execute("select n from generate_series(1, %s) n order by n", [1000])
        print(cursor.fetchone(), cursor.fetchmany(2), sum(n for (n,) in cursor))
    with db.cursor("held", scrollable=True, withhold=True, binary=True) as cursor:
        cursor.execute("select name from customer where id <= 3 order by id")
        db.commit()
        cursor.scroll(2)
        print(cursor.fetchall())
        cursor.scroll(0, "absolute")
        print(cursor.fetchone())


def type_lookup(db: Connection) -> None:
    for name in ("numeric", "timestamp with time zone", "no_such_type"):
        print(TypeInfo.fetch(db, name))


def time_zone(db: Connection) -> None:
    db.execute("set time zone 'Asia/Kolkata'")
    moment = db.execute("select moment from specimen where id = 1").fetchone()
    print(db.info.timezone, moment)


def cancel(db: Connection) -> None:
    ended = threading.Event()

    def insist() -> None:
        # A request that comes before the statement is ignored.
        while not ended.wait(0.2):
            db.cancel_safe()

    canceler = threading.Thread(target=insist)
    canceler.start()
    try:
        db.execute("select pg_sleep(60)")
    except errors.QueryCanceled as error:
        print(error.sqlstate, db.info.transaction_status.name)
    ended.set()
    canceler.join()


with psycopg.connect() as shared:

    def connect() -> Connection:
        shared.rollback()
        return shared

    play(
        connect,
        text_and_binary_results,
        parameters,
        client_side_binding,
        prepared_after_repeats,
        executemany,
        pipeline_with_an_error,
        copy,
        server_side_cursors,
        type_lookup,
        time_zone,
        cancel,
    )
