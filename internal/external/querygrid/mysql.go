package querygrid

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	driver "github.com/go-sql-driver/mysql"

	"github.com/tarn-db/tarn/internal/external/link"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// mysql speaks to MySQL and MariaDB. Every query is prepared, since only the binary protocol gives all of a FLOAT's digits.
type mysql struct{}

type mysqlConnection struct {
	to   *link.Link
	pool *sql.DB
	conn *sql.Conn
	id   uint64
}

// mysqlCodes has SQLSTATEs for the errors whose own are vague.
var mysqlCodes = map[uint16]sqlerr.Code{
	1044: sqlerr.InsufficientPrivilege, 1142: sqlerr.InsufficientPrivilege, 1143: sqlerr.InsufficientPrivilege,
	1048: sqlerr.NotNullViolation, 1364: sqlerr.NotNullViolation, 1062: sqlerr.UniqueViolation, 1452: sqlerr.ForeignKeyViolation,
	3819: sqlerr.CheckViolation, 4025: sqlerr.CheckViolation, 1265: sqlerr.DataException,
	1049: sqlerr.InvalidSchemaName, 1054: sqlerr.UndefinedColumn, 1064: sqlerr.SyntaxError, 1146: sqlerr.UndefinedTable,
}

// The driver sends the server only the local files that a program has registered, and Tarn registers none.
func (mysql) connect(ctx context.Context, to *link.Link, p purpose) (connection, error) {
	config := driver.NewConfig()
	config.User, config.Passwd, config.DBName = to.User, to.Password, to.Database
	config.Net, config.Addr, config.DialFunc, config.TLS = "tcp", to.Addresses[0], to.Dial, to.TLS(to.Addresses[0])
	config.AllowAllFiles, config.MultiStatements, config.Logger = false, false, &driver.NopLogger{}
	config.Params = map[string]string{"time_zone": "'+00:00'", "sql_select_limit": "18446744073709551615"}
	if p != passing { // Other modes change what a comparison means, or store a wrong value with a warning.
		config.Params["sql_mode"] = "'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO'"
	}
	if err := config.Apply(driver.Charset("utf8mb4", "")); err != nil {
		return nil, err
	}
	connector, err := driver.NewConnector(config)
	if err != nil {
		return nil, err
	}
	c := &mysqlConnection{to: to, pool: sql.OpenDB(connector)}
	limited, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if c.conn, err = c.pool.Conn(limited); err != nil {
		c.pool.Close()
		if refusal, ok := errors.AsType[*driver.MySQLError](err); ok {
			return nil, to.Refused(refusal.Message)
		}
		return nil, to.Unreachable(ctx, err)
	}
	begin := "START TRANSACTION READ ONLY"
	if p == writing {
		begin = "START TRANSACTION"
	}
	if err = c.failure(ctx, c.conn.QueryRowContext(limited, "SELECT CONNECTION_ID()").Scan(&c.id)); err == nil {
		err = c.exec(ctx, &statement{sql: begin})
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *mysqlConnection) close() {
	c.conn.Close()
	c.pool.Close()
}

func (c *mysqlConnection) failure(ctx context.Context, err error) error {
	if e, ok := errors.AsType[*driver.MySQLError](err); ok && ctx.Err() == nil {
		code := string(mysqlCodes[e.Number])
		if code == "" {
			code = string(e.SQLState[:])
		}
		return remoteError(code, c.to.Discreet(e.Message), "", "")
	}
	return lost(ctx, err)
}

// kill stops the connection's query. The server would not notice that its client has gone until it next wrote.
func (c *mysqlConnection) kill() {
	ctx, cancel := context.WithTimeout(context.Background(), partingTimeout)
	defer cancel()
	_, _ = c.pool.ExecContext(ctx, fmt.Sprintf("KILL QUERY %d", c.id)) // It may have ended, and nothing more can be done.
}

func (c *mysqlConnection) exec(ctx context.Context, s *statement) error {
	_, err := c.conn.ExecContext(ctx, s.sql, s.args...)
	if err != nil && ctx.Err() != nil {
		c.kill()
	}
	return c.failure(ctx, err)
}

// query hands the result of a statement to consume, which reads all of it or fails.
func (c *mysqlConnection) query(ctx context.Context, s *statement, consume func(*sql.Rows) error) (err error) {
	prepared, err := c.conn.PrepareContext(ctx, s.sql)
	if err != nil {
		return c.failure(ctx, err)
	}
	defer prepared.Close()
	running, cancel := context.WithCancel(ctx)
	defer cancel()
	rows, err := prepared.QueryContext(running, s.args...)
	if err == nil {
		defer rows.Close()
		if err = consume(rows); err == nil {
			err = rows.Err()
		}
	}
	if _, ended := errors.AsType[*driver.MySQLError](err); err != nil && !ended {
		cancel() // Or closing would read all the rows that are left.
		c.kill()
	}
	return c.failure(ctx, err)
}

func (c *mysqlConnection) describe(ctx context.Context, from string) (*description, error) {
	d := &description{}
	return d, c.query(ctx, &statement{sql: "SELECT * FROM " + from + " LIMIT 0"}, func(rows *sql.Rows) error {
		fields, err := rows.ColumnTypes()
		for _, field := range fields {
			d.columns = append(d.columns, mysqlColumn(field))
		}
		return err
	})
}

// describeQuery makes the text a derived table, which the server plans but does not run, and which can only be a query.
func (c *mysqlConnection) describeQuery(ctx context.Context, text string) (*description, error) {
	return c.describe(ctx, "("+text+"\n) AS described")
}

func (c *mysqlConnection) describeTable(ctx context.Context, name []string) (*description, error) {
	quoted := quoteAll(mysql{}, name)
	d, err := c.describe(ctx, quoted)
	if err != nil {
		return nil, err
	}
	d.name = quoted
	args := []any{c.to.Database, name[len(name)-1]}
	if len(name) > 1 {
		args[0] = name[0]
	}
	const which = " WHERE table_schema = ? AND table_name = ?"
	s := &statement{`SELECT column_name, column_type, coalesce(character_set_name, ''), coalesce(character_maximum_length, 0),
		(SELECT coalesce(max(table_rows), 0) FROM information_schema.tables` + which + `) FROM information_schema.columns` + which, slices.Concat(args, args)}
	return d, c.query(ctx, s, func(rows *sql.Rows) error {
		for rows.Next() {
			var name, declared, charset string
			var length int64
			if err := rows.Scan(&name, &declared, &charset, &length, &d.rows); err != nil {
				return err
			}
			if at := slices.IndexFunc(d.columns, func(c *column) bool { return c.Name == strings.ToLower(name) }); at >= 0 {
				d.columns[at].declareMySQL(declared, charset, length)
			}
		}
		return nil
	})
}

func (c *mysqlConnection) read(ctx context.Context, s *statement, columns []*column, visit func([]types.Value) error) error {
	return c.query(ctx, s, func(rows *sql.Rows) error {
		fields, err := rows.ColumnTypes()
		if err != nil {
			return err
		}
		unchanged := func(c *column, f *sql.ColumnType) bool {
			return c == nil || c.form == nil || c.form.(mysqlForm).fits(mysqlFormOf(f))
		}
		if !slices.EqualFunc(columns, fields, unchanged) {
			return errChanged
		}
		cells, targets := make([]mysqlCell, len(columns)), make([]any, len(columns))
		for i := range cells {
			cells[i].column, targets[i] = columns[i], &cells[i]
		}
		var row []types.Value
		for rows.Next() {
			if err := rows.Scan(targets...); err != nil {
				return err
			}
			row = row[:0]
			for i := range cells {
				if columns[i] != nil {
					row = append(row, cells[i].value)
				}
			}
			if err := visit(row); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *mysqlConnection) inserter(t *description, columns []*column) (inserter, error) {
	return newValuesInserter(mysql{}, c, t, columns), nil
}

func (mysql) quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func (mysql) listings() (schemas, tables string) {
	return `SELECT schema_name FROM information_schema.schemata WHERE schema_name NOT IN ('information_schema', 'performance_schema') ORDER BY 1`,
		`SELECT table_name, IF(table_type LIKE '%VIEW', 'V', 'T') FROM information_schema.tables WHERE table_schema = ? ORDER BY 1`
}
