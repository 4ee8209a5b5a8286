// Uses node-postgres on the shop.
import pg from "pg";
import Cursor from "pg-cursor";

type Row = Record<string, unknown>;

const pool = new pg.Pool({ max: 4 });

function print(value: unknown): void {
  console.log(JSON.stringify(value));
}

/** Prints a section in the form that clients_test.go compares. */
async function play(name: string, section: (db: pg.PoolClient) => Promise<void>): Promise<void> {
  console.log("==", name);
  const db = await pool.connect();
  try {
    await section(db);
  } catch (error) {
    console.log("FAILED", error);
  } finally {
    db.release(true);
  }
}

await play("results", async (db) => {
  const { rows, fields } = await db.query<Row>("select * from specimen order by id");
  rows.forEach(print);
  print(fields.map((field) => [field.columnID, field.dataTypeID, field.dataTypeSize, field.dataTypeModifier]));
});

await play("parameters", async (db) => {
  const moment = new Date("2024-02-29T01:02:03.004Z");
  const { command, rowCount, rows } = await db.query<Row>(
    `insert into specimen (id, flag, big, exact, label, bytes, day, stamp, moment, facts, words)
     values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) returning specimen::text`,
    [3, false, 2n ** 62n, "0.0001", "é'\\", Buffer.of(0, 255), moment, moment, moment, { a: [1] }, ["a,b", null]],
  );
  print([command, rowCount, rows]);
  print((await db.query<Row>("select name from customer where id = any($1) order by id limit $2", [[1, 2], 1])).rows);
});

await play("named statement", async (db) => {
  for (const id of [1, 2, 9]) {
    const query = { name: "by id", text: "select name, credit from customer where id = $1", values: [id] };
    print((await db.query<Row>(query)).rows);
  }
});

await play("error fields", async (db) => {
  for (const text of ["insert into sales.orders (customer_id) values (99)", "select missing from customer"]) {
    await db.query(text).catch((error: unknown) => {
      if (!(error instanceof pg.DatabaseError)) throw error;
      print([error.severity, error.code, error.schema, error.table, error.constraint, error.position]);
    });
  }
});

await play("cursor", async (db) => {
  const cursor = db.query(new Cursor<{ n: number }>("select n from generate_series(1, $1::int) n order by n", [700]));
  for (let rows = await cursor.read(300); rows.length > 0; rows = await cursor.read(300)) {
    print([rows.length, rows[0], rows.at(-1)]);
  }
  const abandoned = db.query(new Cursor<Row>("select name from customer order by id"));
  print(await abandoned.read(1));
  await abandoned.close();
  print((await db.query<Row>("select count(*) from customer")).rows);
});

await play("pool", async (db) => {
  const add = "update customer set credit = credit + $1 where id = 2";
  await Promise.all(Array.from({ length: 40 }, () => pool.query(add, [0.01])));
  print((await db.query<Row>("select credit from customer where id = 2")).rows);
});

await pool.end();
