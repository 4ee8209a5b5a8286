"""Fetches a query by one client, and prints its rows and the nanoseconds taken.

Each client makes the rows usable and then lets them go, so that neither is timed filling memory.
"""

import os
import sys
import time

import psycopg
from adbc_driver_manager import dbapi


def by_psycopg(query: str, tuned: bool) -> tuple[int, int]:
    with psycopg.connect(os.environ["URL"]) as conn:
        cursor = conn.cursor("fetched", binary=True) if tuned else conn.cursor()
        started, rows = time.perf_counter_ns(), 0
        cursor.execute(query)
        while some := cursor.fetchmany(10_000):
            rows += len(some)
        return rows, time.perf_counter_ns() - started


def by_adbc(query: str) -> tuple[int, int]:
    login = {
        "uri": os.environ["FLIGHT"],
        "username": "admin",
        "password": os.environ["PASSWORD"],
    }
    conn = dbapi.connect(driver=os.environ["DRIVER"], db_kwargs=login)
    with conn, conn.cursor() as cursor:
        started = time.perf_counter_ns()
        cursor.execute(query)
        rows = sum(batch.num_rows for batch in cursor.fetch_record_batch())
        return rows, time.perf_counter_ns() - started


client, query = sys.argv[1:]
print(*(by_adbc(query) if client == "adbc" else by_psycopg(query, client == "tuned")))
