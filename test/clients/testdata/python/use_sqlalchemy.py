"""Uses SQLAlchemy and pandas on the shop."""

from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import sqlalchemy as sa
from sqlalchemy import Engine, orm
from sqlalchemy.dialects import postgresql
from transcript import play

RELATIONS = [
    (None, "customer"),
    (None, "specimen"),
    ("sales", "orders"),
    ("sales", "line"),
    ("sales", "total"),
    ("sales", "best_item"),
]


class Base(orm.DeclarativeBase):
    pass


class Author(Base):
    __tablename__ = "author"
    __table_args__ = ({"comment": "Writes books"},)
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
    name: orm.Mapped[str] = orm.mapped_column(sa.String(30), unique=True)
    books: orm.Mapped[list["Book"]] = orm.relationship(cascade="all, delete-orphan")


class Book(Base):
    __tablename__ = "book"
    id: orm.Mapped[int] = orm.mapped_column(sa.Identity(), primary_key=True)
    author_id: orm.Mapped[int] = orm.mapped_column(
        sa.ForeignKey("author.id"), index=True
    )
    price: orm.Mapped[Decimal] = orm.mapped_column(sa.Numeric(8, 2))
    facts: orm.Mapped[dict[str, int]] = orm.mapped_column(postgresql.JSONB)
    added: orm.Mapped[datetime] = orm.mapped_column(server_default=sa.func.now())


def schemas(engine: Engine) -> None:
    print(sa.inspect(engine).get_schema_names())


def names(engine: Engine) -> None:
    inspector = sa.inspect(engine)
    print(inspector.default_schema_name, inspector.has_schema("sales"))
    for schema in (None, "sales"):
        for get in (
            inspector.get_table_names,
            inspector.get_view_names,
            inspector.get_materialized_view_names,
            inspector.get_sequence_names,
            inspector.get_foreign_table_names,
            inspector.get_enums,
        ):
            print(get.__name__, sorted(get(schema)))
    print(inspector.get_domains())
    print(inspector.has_table("customer"), inspector.has_table("orders"))
    print(inspector.has_sequence("ticket", "sales"))
    print(inspector.has_index("orders", "one_open_order", "sales"))


def temporary_names(engine: Engine) -> None:
    with engine.connect() as db:
        db.exec_driver_sql("create temp table scratch (n int)")
        db.exec_driver_sql("create temp view glance as select * from scratch")
        inspector = sa.inspect(db)
        print(inspector.get_temp_table_names(), inspector.get_temp_view_names())


def columns(engine: Engine) -> None:
    for schema, name in RELATIONS[:4]:
        print(*sa.inspect(engine).get_columns(name, schema), sep="\n")


def constraints_and_indexes(engine: Engine) -> None:
    inspector = sa.inspect(engine)
    for get in (
        inspector.get_pk_constraint,
        inspector.get_foreign_keys,
        inspector.get_unique_constraints,
        inspector.get_check_constraints,
        inspector.get_indexes,
        inspector.get_table_comment,
    ):
        for schema, name in RELATIONS:
            print(get.__name__, name, get(name, schema))


def table_options(engine: Engine) -> None:
    for schema, name in RELATIONS[:2]:
        print(name, sa.inspect(engine).get_table_options(name, schema))


def view_definition(engine: Engine) -> None:
    definition = sa.inspect(engine).get_view_definition("total", "sales")
    with engine.connect() as db:
        print(sorted(db.exec_driver_sql(definition)))


def reflect_and_create_again(engine: Engine) -> None:
    metadata, copies = sa.MetaData(), sa.MetaData()
    metadata.reflect(engine, schema="sales")
    for table in metadata.sorted_tables:
        table.to_metadata(copies, "again", referred_schema_fn=lambda *_: "again")
    with engine.connect() as db:
        db.execute(sa.schema.CreateSchema("again"))
        copies.create_all(db)
        print(sorted(sa.inspect(db).get_multi_pk_constraint("again").items()))


def orm_round_trip(engine: Engine) -> None:
    Base.metadata.create_all(engine)
    with orm.Session(engine) as session:
        for name in ("Ann", "Bob"):
            books = [Book(price=Decimal(n) / 4, facts={"n": n}) for n in (1, 2, 3)]
            session.add(Author(name=name, books=books))
        session.commit()
        first = sa.select(Author).filter_by(name="Ann").with_for_update()
        session.delete(session.scalars(first).one())
        upsert = postgresql.insert(Author).values(name="Bob")
        session.execute(
            upsert.on_conflict_do_update(index_elements=["name"], set_={"name": "Rob"})
        )
        session.commit()
        query = sa.select(Author.name, Book.id, Book.price).join(Author.books)
        query = query.where(Book.facts["n"].as_integer() > 1).order_by(Book.id)
        print(*session.execute(query.execution_options(yield_per=1)))
    Base.metadata.drop_all(engine)
    print(sa.inspect(engine).has_table("book"))


def pandas_round_trip(engine: Engine) -> None:
    frame = pd.DataFrame(
        {
            "n": pd.array([1, None, 2**40], dtype="Int64"),
            "share": [0.1, None, -2.5],
            "Mixed Case": ["a", None, "é'"],
            "flag": [True, False, True],
            "day": [date(2024, 2, 29), None, date(1999, 12, 31)],
            "at": pd.to_datetime(
                ["2024-06-01 12:00", None, "2025-01-01 00:00"], utc=True
            ),
        }
    )
    print(frame.to_sql("frame", engine))
    print(frame.to_sql("frame", engine, if_exists="replace"))
    print(frame.to_sql("frame", engine, if_exists="append", method="multi"))
    table = pd.read_sql("frame", engine).sort_values("index")
    print(table.dtypes.to_dict(), table.to_csv(index=False), sep="\n")
    query = sa.text("select * from sales.total where amount > :least order by id")
    for chunk in pd.read_sql(query, engine, params={"least": 5}, chunksize=1):
        print(chunk.to_dict("records"))


shared = sa.create_engine("postgresql+psycopg://")
play(
    lambda: shared,
    schemas,
    names,
    temporary_names,
    columns,
    constraints_and_indexes,
    table_options,
    view_definition,
    reflect_and_create_again,
    orm_round_trip,
    pandas_round_trip,
)
