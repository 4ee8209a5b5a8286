package tpc

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/jackc/pgx/v5"
)

// Value is one value of a result.
type Value struct {
	Text string
	Kind Kind
}

// Kind says how a [Value] compares. Only the reference's kinds matter, and Null and Rounded.
type Kind uint8

// The kinds.
const (
	Null Kind = iota
	Text
	Exact
	Float
	Rounded // Of a dialect whose quotients keep few places. It may differ from a float by one in the last.
)

func (v Value) String() string {
	if v.Kind == Null {
		return "NULL"
	}
	return strconv.Quote(v.Text)
}

// Rows is a whole result.
type Rows [][]Value

// Ask runs a query through the wire.
func Ask(ctx context.Context, conn *pgx.Conn, query string) (Rows, error) {
	var rows Rows
	result := conn.PgConn().ExecParams(ctx, query, nil, nil, nil, nil)
	for result.NextRow() {
		row := make([]Value, len(result.Values()))
		for i, text := range result.Values() {
			if text != nil {
				row[i] = Value{Text: string(text), Kind: Text}
			}
		}
		rows = append(rows, row)
	}
	_, err := result.Close()
	return rows, err
}

// DuckDB is an instance of DuckDB in this process, with PostgreSQL's order of NULLs and division of integers.
type DuckDB struct{ db *sql.DB }

func openDuckDB(ctx context.Context, statements ...string) (*DuckDB, error) {
	db, err := sql.Open("duckdb", "?autoinstall_known_extensions=false&autoload_known_extensions=false")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1) // Settings belong to a connection.
	settings := []string{"SET default_null_order = 'nulls_last_on_asc_first_on_desc'", "SET integer_division = true"}
	for _, statement := range append(settings, statements...) {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return nil, errors.Join(fmt.Errorf("%s: %w", statement, err), db.Close())
		}
	}
	return &DuckDB{db}, nil
}

// OpenNative starts DuckDB on the data in its own format.
func (d *Data) OpenNative(ctx context.Context) (*DuckDB, error) {
	return openDuckDB(ctx, d.spill(), "ATTACH "+quote(filepath.Join(d.dir, databaseFile))+" AS data (READ_ONLY)", "USE data")
}

// OpenParquet starts DuckDB on the data as Parquet.
func (d *Data) OpenParquet(ctx context.Context) (*DuckDB, error) {
	statements := []string{d.spill()}
	for _, t := range d.Tables {
		statements = append(statements, fmt.Sprintf("CREATE VIEW %s AS FROM read_parquet(%s)", t.Name, quote(d.parquet(t))))
	}
	return openDuckDB(ctx, statements...)
}

func (d *Data) spill() string { return "SET temp_directory = " + quote(filepath.Join(d.dir, "spill")) }

// Close frees the instance's memory.
func (d *DuckDB) Close() error { return d.db.Close() }

// Query runs a query.
func (d *DuckDB) Query(ctx context.Context, query string) (Rows, error) {
	result, err := d.db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	names, err := result.Columns()
	if err != nil {
		return nil, err
	}
	var rows Rows
	targets := make([]any, len(names))
	for result.Next() {
		row := make([]Value, len(names))
		for i := range row {
			targets[i] = &row[i]
		}
		if err := result.Scan(targets...); err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, result.Err()
}

// Scan implements [sql.Scanner] for the types that the suites' queries return.
func (v *Value) Scan(source any) error {
	switch source := source.(type) {
	case nil:
		*v = Value{}
	case string, bool:
		*v = Value{fmt.Sprint(source), Text}
	case time.Time:
		*v = Value{source.Format(time.DateOnly), Text}
	case float64:
		*v = Value{strconv.FormatFloat(source, 'f', -1, 64), Float}
	case duckdb.Decimal:
		*v = Value{source.String(), Exact}
	default: // An integer.
		*v = Value{fmt.Sprint(source), Exact}
	}
	return nil
}
