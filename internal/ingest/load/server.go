package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tarn-db/tarn/internal/ingest/reject"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/binder"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// begin starts a transaction that sees a checkpoint as it is once its lock is had.
const begin = "BEGIN ISOLATION LEVEL READ COMMITTED"

// server is the connection, and the statements that a load sends.
type server struct {
	conn              *pgconn.PgConn
	spoken            dialect.Dialect // The user's. The connection is put in PostgreSQL's, in which our statements are written.
	table, errorTable string          // Quoted.
	rejected          int64           // By the latest COPY.
	inDoubt           bool            // A commit got no answer.
}

func connect(ctx context.Context, job *Job, note func(string, ...any)) (s *server, err error) {
	s = &server{}
	if s.table, err = quoteName(job.Table); err == nil && job.ErrorTable != "" {
		s.errorTable, err = quoteName(job.ErrorTable)
	}
	if err != nil {
		return nil, err
	}
	open := job.Target.Connect
	if job.Connect != nil {
		open = job.Connect
	}
	s.conn, err = open(ctx, func(n *pgconn.Notice) {
		s.rejected += reject.Counted(n.Message)
		note("%s", strings.TrimSpace(n.Message+". "+n.Detail))
	})
	if err != nil {
		return nil, err
	}
	if s.spoken, _ = dialect.Named(s.conn.ParameterStatus("dialect")); s.spoken != dialect.Postgres {
		if _, err := s.exec(ctx, speak(dialect.Postgres)); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(s.fold(ctx, &s.table), s.fold(ctx, &s.errorTable)); err != nil {
		return nil, err
	}
	// Rejects are counted by their warning.
	if _, err = s.exec(ctx, "SET client_min_messages = notice"); err == nil && s.conn.ParameterStatus("dialect") != "" {
		_, err = s.exec(ctx, "SET dialect = PG")
	}
	return s, err
}

// fold takes the capitals from a table's name, as Teradata's dialect does even within quotes, unless some table has them.
func (s *server) fold(ctx context.Context, name *string) error {
	folded := strings.ToLower(*name)
	if !s.spoken.Teradata() || folded == *name {
		return nil
	}
	absent, err := s.exec(ctx, "SELECT 1 WHERE pg_catalog.to_regclass("+literal(*name)+") IS NULL")
	if len(absent) > 0 {
		*name = folded
	}
	return err
}

func speak(d dialect.Dialect) string { return "SET dialect = " + literal(d.String()) }

// creation returns the statement that makes the table, whose text compares as the user's dialect has it.
func (s *server) creation(columns []schema.Column) string {
	collation := (&binder.Binder{Dialect: s.spoken}).DefaultCollation()
	definitions := make([]string, len(columns))
	for i, c := range columns {
		if definitions[i] = "\n  " + parser.QuoteIdent(c.Name) + " " + c.Type.String(); c.Type.Collated(collation).IsCollated() {
			definitions[i] += " COLLATE " + collation.String()
		}
	}
	kind := "TABLE"
	if s.spoken.Teradata() { // For a user who runs what a dry run prints.
		kind = "MULTISET TABLE"
	}
	return "CREATE " + kind + " " + s.table + " (" + strings.Join(definitions, ",") + "\n)"
}

func (s *server) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = s.conn.Close(ctx) // The server rolls back whatever is left.
}

// quoteName reads a table's name as SQL does, and writes it so that it can be nothing else.
func quoteName(text string) (string, error) {
	e, _ := parser.ParseExpr("t." + text) // After a dot, even a keyword is a name.
	ref, ok := e.(*ast.ColumnRef)
	if !ok {
		return "", sqlerr.New(sqlerr.InvalidName, "%q is not the name of a table", text).
			WithHint(`The table comes last. Write it as SQL does: sale, shop.sale or '"Daily sales"'.`)
	}
	return quoteAll(ref.Parts[1:], "."), nil
}

func quoteAll(names []string, between string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = parser.QuoteIdent(name)
	}
	return strings.Join(quoted, between)
}

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// fromServer gives the server's errors the shape of our own.
func fromServer(err error) error {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return &sqlerr.Error{Code: sqlerr.Code(e.Code), Message: e.Message, Detail: e.Detail, Hint: e.Hint}
	}
	return err
}

// exec runs statements, and returns the rows of the last.
func (s *server) exec(ctx context.Context, statements ...string) ([][][]byte, error) {
	results, err := s.conn.Exec(ctx, strings.Join(statements, "; ")).ReadAll()
	if err != nil {
		return nil, s.lost(err)
	}
	return results[len(results)-1].Rows, nil
}

func (s *server) lost(err error) error {
	if _, answered := errors.AsType[*pgconn.PgError](err); !answered && s.conn.IsClosed() {
		return fmt.Errorf("the connection to the server was lost: %w", err)
	}
	return fromServer(err)
}

func (s *server) commit(ctx context.Context) error {
	_, err := s.exec(ctx, "COMMIT")
	s.inDoubt = err != nil && (s.conn.IsClosed() || sqlerr.Is(err, sqlerr.TransactionResolutionUnknown))
	return err
}

// checkpoint locks a load's position and returns it, and moves it unless to is empty.
func (s *server) checkpoint(ctx context.Context, name, to string) (string, error) {
	statement := "CHECKPOINT LOAD " + literal(name) + " INTO " + s.table
	if to != "" {
		statement += " AT " + literal(to)
	}
	rows, err := s.exec(ctx, statement)
	if err != nil {
		return "", err
	}
	return string(rows[0][0]), nil
}

// copy sends rows for some columns, and returns how many were loaded and how many rejected.
func (s *server) copy(ctx context.Context, columns []string, part string, limit int64, data io.Reader) (rows, rejected int64, _ error) {
	statement := fmt.Sprintf("COPY %s (%s) FROM STDIN (PART %s)", s.table, quoteAll(columns, ", "), literal(part))
	if s.errorTable != "" {
		statement += " LOG INTO " + s.errorTable
	}
	if limit == reject.Unlimited {
		statement += " REJECT LIMIT 'unlimited'"
	} else if limit > 0 {
		statement += fmt.Sprintf(" REJECT LIMIT %d", limit)
	}
	emptyIsNull := s.spoken == dialect.Oracle // Its own COPY sees to that.
	if s.rejected = 0; emptyIsNull {
		if _, err := s.exec(ctx, speak(s.spoken)); err != nil {
			return 0, 0, err
		}
	}
	tag, err := s.conn.CopyFrom(ctx, data, statement)
	if err != nil {
		return 0, 0, s.lost(err)
	}
	if emptyIsNull {
		_, err = s.exec(ctx, speak(dialect.Postgres))
	}
	return tag.RowsAffected(), s.rejected, err
}

// table is what the rows are for.
type table struct {
	columns  []column
	inferred bool
	create   string // The statement that makes it, until that is committed.
}

type column struct {
	name      string
	sqlType   string
	isJSON    bool
	optional  bool // It may be left out.
	automatic bool // It is an identity column, or holds a time of a temporal table.
}

// describe returns the table, or nil if there is none.
func (s *server) describe(ctx context.Context) (*table, error) {
	rows, err := s.exec(ctx, "SELECT attname, atttypid IN ("+fmt.Sprint(types.Of(types.JSON).OID(), ", ", types.Of(types.JSONB).OID())+
		"), NOT attnotnull OR atthasdef OR attidentity <> '', attidentity <> '', pg_catalog.format_type(atttypid, atttypmod) FROM pg_catalog.pg_attribute WHERE attrelid = pg_catalog.to_regclass("+
		literal(s.table)+") AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum")
	if len(rows) == 0 {
		return nil, err
	}
	periods, err := s.periods(ctx)
	t := &table{}
	for _, row := range rows {
		name := string(row[0])
		timed := strings.Contains(periods, " "+parser.QuoteIdent(name)+" ")
		t.columns = append(t.columns, column{name, string(row[4]), string(row[1]) == "t", string(row[2]) == "t" || timed, string(row[3]) == "t" || timed})
	}
	return t, err
}

// periods returns the words that declare the times of a temporal table, each between spaces.
func (s *server) periods(ctx context.Context) (string, error) {
	rows, err := s.exec(ctx, "SELECT translate(o, '=(),', '    ') || ' ' FROM pg_catalog.pg_class, unnest(reloptions) o WHERE o LIKE 'periods=%' AND oid = pg_catalog.to_regclass("+
		literal(s.table)+")")
	if len(rows) == 0 {
		return "", err
	}
	return string(rows[0][0]), nil
}

// isEmpty reports whether the table is known to have no rows.
func (s *server) isEmpty(ctx context.Context) (bool, error) {
	rows, err := s.exec(ctx, "SELECT 1 FROM "+s.table+" LIMIT 1")
	if sqlerr.Is(err, sqlerr.InsufficientPrivilege) {
		return false, nil
	}
	return len(rows) == 0, err
}
