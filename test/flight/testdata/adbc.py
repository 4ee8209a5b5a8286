"""Uses Apache's ADBC driver as an analyst would, with pandas and Polars."""

import datetime
import decimal
import os
import threading
import uuid

import pandas
import polars
import pyarrow
from adbc_driver_manager import dbapi


def connect() -> dbapi.Connection:
    login = {
        "uri": os.environ["FLIGHT"],
        "username": "admin",
        "password": os.environ["PASSWORD"],
        "adbc.flight.sql.rpc.call_header.database": "shop",
    }
    return dbapi.connect(driver=os.environ["DRIVER"], db_kwargs=login)


def fails(cursor: dbapi.Cursor, query: str, state: str) -> None:
    try:
        cursor.execute(query)
        cursor.fetchall()
    except (dbapi.Error, pyarrow.ArrowException, OSError) as error:
        assert state in str(error), error
    else:
        raise AssertionError(query)


with connect() as conn, conn.cursor() as cursor:
    assert conn.adbc_get_info()["vendor_name"] == "Tarn"
    assert (conn.adbc_current_catalog, conn.adbc_current_db_schema) == (
        "shop",
        "public",
    )
    cursor.execute("""CREATE TABLE sale (id int NOT NULL, paid bool, price numeric(9, 2), weight float8, buyer text,
        photo bytea, day date, clock time, seen timestamp, at timestamptz, tags text[])""")
    at = datetime.datetime.fromisoformat("2027-01-02 03:04:05.000006")
    row = (
        1,
        True,
        decimal.Decimal("-0.05"),
        0.1,
        "Zoë",
        b"\0\xff",
        at.date(),
        at.time(),
        at,
        at.replace(tzinfo=datetime.timezone.utc),
        ["a,b", None],
    )
    rows = [row, (2,) + (None,) * 10]
    cursor.executemany(
        "INSERT INTO sale VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)", rows
    )
    assert cursor.rowcount == 2
    conn.commit()

    cursor.execute("DELETE FROM sale WHERE id = $1", (1,))
    assert cursor.rowcount == 1
    conn.rollback()
    fails(cursor, "SELECT 1 / 0", "22012")
    conn.rollback()

    query = "SELECT * FROM sale ORDER BY id"
    cursor.execute(query)
    assert cursor.fetchall() == rows
    assert polars.read_database(query, conn).rows() == rows
    frame = pandas.read_sql(query, conn, dtype_backend="pyarrow")
    assert (
        frame["price"][0] == row[2]
        and frame["at"][0] == row[9]
        and frame["paid"].isna()[1]
    ), frame

    key = uuid.uuid4()
    cursor.execute(
        "SELECT $1::uuid AS key, interval '1 month 2 seconds' AS span", (str(key),)
    )
    frame = cursor.fetch_df()
    assert frame["key"][0] in (key, key.bytes) and frame["span"][0].months == 1, frame
    assert polars.read_database(f"SELECT '{key}'::uuid", conn).height == 1

    many = "SELECT g, g::text AS word FROM generate_series(1::int8, 1000000) g"
    assert pandas.read_sql(many, conn)["g"].sum() == 500000500000
    cursor.execute(many)
    assert cursor.fetchone() is not None
    threading.Timer(0.2, cursor.adbc_cancel).start()
    fails(
        cursor,
        "SELECT sum(a * b) FROM generate_series(1::int8, 1000000) a, generate_series(1::int8, 1000000) b",
        "ancel",
    )
    conn.rollback()

    assert conn.adbc_get_table_schema("sale").field("id").nullable is False
    assert "VIEW" in conn.adbc_get_table_types()
    (catalog,) = conn.adbc_get_objects(db_schema_filter="public").read_all().to_pylist()
    (table,) = catalog["catalog_db_schemas"][0]["db_schema_tables"]
    assert (table["table_name"], len(table["table_columns"])) == ("sale", 11)

    made = pandas.DataFrame(
        {
            "n": range(1000),
            "word": pandas.Categorical(["a", "b"] * 500),
            "at": pandas.Timestamp(at),
        }
    )
    assert made.to_sql("made", conn, index=False) == 1000
    assert polars.read_database(
        "SELECT sum(n), max(word), min(at) FROM made", conn
    ).rows() == [(499500, "b", at)]
