//go:build interop

package clients

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"math/big"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/tarn-db/tarn/test/process"
)

func TestPgx(t *testing.T) {
	inShop(t, "pgx", func(t *testing.T, a account) string {
		c := &pgxClient{ctx: t.Context(), conn: process.Connect(t, a.url.String())}
		for _, mode := range []pgx.QueryExecMode{
			pgx.QueryExecModeCacheStatement, pgx.QueryExecModeDescribeExec, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol,
		} {
			c.section("types by "+mode.String(), func() error { return c.show("select * from specimen where id > $1 order by id", mode, 0) })
		}
		c.section("CopyFrom", c.copyFrom)
		c.section("batch", c.batch)
		c.section("nested transactions", c.nestedTransactions)
		c.section("database/sql", func() error { return c.standardLibrary(a.url.String()) })
		return c.String()
	})
}

type pgxClient struct {
	transcript
	ctx  context.Context
	conn *pgx.Conn
}

func (c *pgxClient) show(query string, args ...any) error {
	rows, _ := c.conn.Query(c.ctx, query, args...) // The rows hold the error.
	defer rows.Close()
	for rows.Next() {
		values, err := rows.Values()
		if err != nil {
			return err
		}
		for i, value := range values {
			if moment, ok := value.(time.Time); ok {
				values[i] = moment.UTC()
			}
		}
		c.print(values...)
	}
	return rows.Err()
}

func (c *pgxClient) copyFrom() error {
	moment := time.Date(1969, 12, 31, 23, 59, 59, 999999000, time.UTC)
	copied, err := c.conn.CopyFrom(c.ctx, pgx.Identifier{"specimen"},
		[]string{"id", "flag", "small", "big", "exact", "single", "wide", "label", "bytes", "token", "day", "moment", "span", "facts", "numbers"},
		pgx.CopyFromRows([][]any{{
			3, false, math.MinInt16, math.MinInt64, pgtype.Numeric{Int: big.NewInt(-1), Exp: -4, Valid: true}, float32(0.1), math.Inf(-1), "tab\tand\\",
			[]byte{}, [16]byte{15: 1}, moment, moment, -90 * time.Minute, map[string]any{"a": nil}, []int32{},
		}}))
	c.print(copied)
	return errors.Join(err, c.show("select s::text from specimen s where id = 3"))
}

func (c *pgxClient) batch() error {
	const add = "insert into customer (name, email) values ($1, $2) returning id"
	var good, bad pgx.Batch
	for i := range 3 {
		good.Queue(add, fmt.Sprint("batched ", i), nil).QueryRow(func(row pgx.Row) error {
			var id int
			err := row.Scan(&id)
			c.print(id)
			return err
		})
	}
	if err := c.conn.SendBatch(c.ctx, &good).Close(); err != nil {
		return err
	}
	bad.Queue(add, "undone with its batch", nil)
	bad.Queue(add, "a second Ana", "ana@example.com")
	refusal, ok := errors.AsType[*pgconn.PgError](c.conn.SendBatch(c.ctx, &bad).Close())
	if !ok {
		return errors.New("the duplicate was accepted")
	}
	c.print(refusal.Code, refusal.SchemaName, refusal.TableName, refusal.ConstraintName)
	return c.show("select name from customer where id > 3 order by id")
}

func (c *pgxClient) nestedTransactions() error {
	err := pgx.BeginTxFunc(c.ctx, c.conn, pgx.TxOptions{IsoLevel: pgx.RepeatableRead}, func(tx pgx.Tx) error {
		c.print(process.SQLState(pgx.BeginFunc(c.ctx, tx, func(tx pgx.Tx) error {
			_, err := tx.Exec(c.ctx, "update customer set credit = credit - $1", 200)
			return err
		})))
		tag, err := tx.Exec(c.ctx, "update customer set credit = credit + @more where id = any (@ids)", pgx.NamedArgs{"more": "0.01", "ids": []int{1, 3}})
		c.print(tag)
		return err
	})
	return errors.Join(err, c.show("select credit::text from customer where id <= 3 order by id"))
}

func (c *pgxClient) standardLibrary(url string) error {
	db, err := sql.Open("pgx", url)
	if err != nil {
		return err
	}
	defer db.Close()
	rows, err := db.QueryContext(c.ctx, "select id, name, email, credit, joined from customer where id = $1", 2)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	for _, column := range columns {
		length, _ := column.Length()
		precision, scale, _ := column.DecimalSize()
		c.print(column.Name(), column.DatabaseTypeName(), column.ScanType(), length, precision, scale)
	}
	for rows.Next() {
		var id int
		var name, credit string
		var email sql.NullString
		var joined time.Time
		if err := rows.Scan(&id, &name, &email, &credit, &joined); err != nil {
			return err
		}
		c.print(id, name, email.Valid, credit, joined)
	}
	return rows.Err()
}
