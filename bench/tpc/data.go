package tpc

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"
)

const databaseFile = "data.duckdb"

// Data is a suite's tables at one scale, kept as a DuckDB file and as Parquet with DuckDB's defaults.
type Data struct {
	Tables  []Table
	Queries []Query
	dir     string
}

// Table is a table of a suite.
type Table struct {
	Name    string
	Columns []Column
	Key     []string // The primary key, if the suite lists one.
	Index   string   // The column of the primary index that a Teradata user would give it, or "" for a small table.
}

// Column is a column with the specification's type.
type Column struct {
	Name, Type string
	NotNull    bool
}

// Create returns the statement that makes an empty copy of the table, with no keys or clustering.
func (t Table) Create(name string) string { return t.create(name, "") }

// CreatePlain is [Table.Create] under the table's own name.
func (t Table) CreatePlain() string { return t.Create(t.Name) }

// CreateIndexed makes the table in OFS, with its primary index.
func (t Table) CreateIndexed() string {
	if t.Index == "" {
		return t.CreatePlain()
	}
	return t.Create(t.Name+", STORAGE = TD_OFSSTORAGE") + " PRIMARY INDEX (" + t.Index + ")"
}

func (t Table) create(name, constraints string) string {
	return "CREATE TABLE " + name + " (" + t.list(func(c Column) string {
		if c.NotNull {
			return c.Name + " " + c.Type + " NOT NULL"
		}
		return c.Name + " " + c.Type
	}) + constraints + ")"
}

func (t Table) list(item func(Column) string) string {
	items := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		items[i] = item(c)
	}
	return strings.Join(items, ", ")
}

// Generate returns the data at a scale factor, making it in a folder under root unless it is there.
func (s *Suite) Generate(ctx context.Context, scale float64, root string) (*Data, error) {
	d := &Data{dir: filepath.Join(root, fmt.Sprintf("%s-sf%g", s.Name, scale))}
	if err := s.describe(ctx, d); err != nil {
		return nil, err
	}
	if _, err := os.Stat(d.dir); !errors.Is(err, fs.ErrNotExist) {
		return d, err
	}
	// The folder gets its name last, so that an interrupted run leaves nothing to reuse.
	staged := &Data{Tables: d.Tables, dir: d.dir + ".new"}
	if err := errors.Join(os.RemoveAll(staged.dir), os.MkdirAll(staged.dir, 0o777)); err != nil {
		return nil, err
	}
	if err := s.fill(ctx, staged, scale); err != nil {
		return nil, err
	}
	return d, os.Rename(staged.dir, d.dir)
}

// describe reads the suite's tables and queries from DuckDB.
func (s *Suite) describe(ctx context.Context, d *Data) error {
	db, err := openDuckDB(ctx, "CALL "+s.generator+"(sf = 0)")
	if err != nil {
		return err
	}
	defer db.Close()
	columns, err := db.Query(ctx, "SELECT table_name, column_name, data_type, is_nullable FROM duckdb_columns() WHERE NOT internal ORDER BY table_name, column_index")
	if err != nil {
		return err
	}
	for _, row := range columns {
		if name := row[0].Text; len(d.Tables) == 0 || d.Tables[len(d.Tables)-1].Name != name {
			d.Tables = append(d.Tables, Table{Name: name, Key: strings.Fields(s.keys[name]), Index: s.indexes[name]})
		}
		c := Column{Name: row[1].Text, NotNull: row[3].Text == "false"}
		if c.Type, err = s.columnType(c.Name, row[2].Text); err != nil {
			return err
		}
		table := &d.Tables[len(d.Tables)-1]
		table.Columns = append(table.Columns, c)
	}
	queries, err := db.Query(ctx, "SELECT query FROM "+s.Name+"_queries() ORDER BY query_nr")
	if err != nil {
		return err
	}
	for i, row := range queries {
		q, err := s.fixed(Query{Number: i + 1, SQL: row[0].Text})
		if err != nil {
			return err
		}
		d.Queries = append(d.Queries, q)
	}
	return nil
}

func (s *Suite) fill(ctx context.Context, d *Data, scale float64) error {
	generated := filepath.Join(d.dir, "generated.duckdb")
	statements := []string{
		"ATTACH " + quote(generated) + " AS generated",
		fmt.Sprintf("CALL %s(sf = %g, catalog = 'generated')", s.generator, scale),
		"ATTACH " + quote(filepath.Join(d.dir, databaseFile)) + " AS data (STORAGE_VERSION 'latest')",
	}
	for _, t := range d.Tables {
		statements = append(statements, t.Create("data."+t.Name),
			fmt.Sprintf("INSERT INTO data.%[1]s SELECT * FROM generated.%[1]s", t.Name),
			fmt.Sprintf("COPY data.%s TO %s (FORMAT parquet)", t.Name, quote(d.parquet(t))))
	}
	db, err := openDuckDB(ctx, append(statements, "DETACH data", "DETACH generated")...)
	if err != nil {
		return err
	}
	return errors.Join(db.Close(), os.Remove(generated))
}

func (d *Data) parquet(t Table) string { return filepath.Join(d.dir, t.Name+".parquet") }

// WithCSV calls use with the path of a table's rows as CSV, and then removes the file.
func (d *Data) WithCSV(ctx context.Context, t Table, use func(path string) error) error {
	dir, err := os.MkdirTemp(d.dir, "csv")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, t.Name+".csv")
	db, err := openDuckDB(ctx, fmt.Sprintf("COPY (FROM read_parquet(%s)) TO %s (FORMAT csv, HEADER false)", quote(d.parquet(t)), quote(path)))
	if err != nil {
		return err
	}
	if err := db.Close(); err != nil {
		return err
	}
	return use(path)
}

// Copy loads a CSV file into a table through the wire, and returns the number of rows.
func Copy(ctx context.Context, conn *pgx.Conn, table, path string) (int64, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	tag, err := conn.PgConn().CopyFrom(ctx, file, "COPY "+table+" FROM STDIN (FORMAT csv)")
	return tag.RowsAffected(), err
}

// Load creates and fills every table.
func (d *Data) Load(ctx context.Context, conn *pgx.Conn) error {
	return d.LoadAs(ctx, conn, Table.CreatePlain)
}

// LoadKeyed is [Data.Load] with primary keys, which put Tarn's tables in BFS. It then analyzes them.
func (d *Data) LoadKeyed(ctx context.Context, conn *pgx.Conn) error {
	err := d.LoadAs(ctx, conn, func(t Table) string { return t.create(t.Name, ", PRIMARY KEY ("+strings.Join(t.Key, ", ")+")") })
	if err == nil {
		_, err = conn.Exec(ctx, "ANALYZE")
	}
	return err
}

// Touch returns a statement for each keyed table that writes one row again as it is.
func (d *Data) Touch(ctx context.Context, conn *pgx.Conn) (statements []string, err error) {
	for _, t := range d.Tables {
		rows, err := Ask(ctx, conn, "SELECT "+strings.Join(t.Key, ", ")+" FROM "+t.Name+" LIMIT 1")
		if err != nil || len(rows) == 0 {
			return nil, errors.Join(fmt.Errorf("cannot read a row of %s", t.Name), err)
		}
		matches := make([]string, len(t.Key))
		for i, column := range t.Key {
			matches[i] = column + " = " + rows[0][i].Text
		}
		statements = append(statements, fmt.Sprintf("UPDATE %s SET %[2]s = %[2]s WHERE %s", t.Name, t.Columns[len(t.Columns)-1].Name, strings.Join(matches, " AND ")))
	}
	return statements, nil
}

// LoadAs is [Data.Load] with the statements that create gives.
func (d *Data) LoadAs(ctx context.Context, conn *pgx.Conn, create func(Table) string) error {
	for _, t := range d.Tables {
		_, err := conn.Exec(ctx, create(t))
		if err == nil {
			err = d.WithCSV(ctx, t, func(path string) error {
				_, err := Copy(ctx, conn, t.Name, path)
				return err
			})
		}
		if err != nil {
			return fmt.Errorf("loading %s: %w", t.Name, err)
		}
	}
	return nil
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
