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
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// begin starts a transaction that sees a checkpoint as it is once its lock is had.
const begin = "BEGIN ISOLATION LEVEL READ COMMITTED"

// server is the connection, and the statements that a load sends.
type server struct {
	conn              *pgconn.PgConn
	table, errorTable string // Quoted.
	rejected          int64  // By the latest COPY.
	inDoubt           bool   // A commit got no answer.
}

func connect(ctx context.Context, job *Job, note func(string, ...any)) (s *server, err error) {
	s = &server{}
	if s.table, err = quoteName(job.Table); err == nil && job.ErrorTable != "" {
		s.errorTable, err = quoteName(job.ErrorTable)
	}
	if err != nil {
		return nil, err
	}
	s.conn, err = job.Target.Connect(ctx, func(n *pgconn.Notice) {
		s.rejected += reject.Counted(n.Message)
		note("%s", strings.TrimSpace(n.Message+". "+n.Detail))
	})
	if err != nil {
		return nil, err
	}
	// Rejects are counted by their warning.
	if _, err = s.exec(ctx, "SET client_min_messages = notice"); err == nil && s.conn.ParameterStatus("dialect") != "" {
		_, err = s.exec(ctx, "SET dialect = PG")
	}
	return s, err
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
	s.rejected = 0
	tag, err := s.conn.CopyFrom(ctx, data, statement)
	if err != nil {
		return 0, 0, s.lost(err)
	}
	return tag.RowsAffected(), s.rejected, nil
}

// table is what the rows are for.
type table struct {
	columns  []column
	inferred bool
	create   string // The statement that makes it, until that is committed.
}

type column struct {
	name     string
	isJSON   bool
	optional bool // It may be left out.
	numbered bool // It is an identity column.
}

// describe returns the table, or nil if there is none.
func (s *server) describe(ctx context.Context) (*table, error) {
	rows, err := s.exec(ctx, "SELECT attname, atttypid IN ("+fmt.Sprint(types.Of(types.JSON).OID(), ", ", types.Of(types.JSONB).OID())+
		"), NOT attnotnull OR atthasdef OR attidentity <> '', attidentity <> '' FROM pg_catalog.pg_attribute WHERE attrelid = pg_catalog.to_regclass("+
		literal(s.table)+") AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum")
	if len(rows) == 0 {
		return nil, err
	}
	t := &table{}
	for _, row := range rows {
		t.columns = append(t.columns, column{string(row[0]), string(row[1]) == "t", string(row[2]) == "t", string(row[3]) == "t"})
	}
	return t, nil
}

// isEmpty reports whether the table is known to have no rows.
func (s *server) isEmpty(ctx context.Context) (bool, error) {
	rows, err := s.exec(ctx, "SELECT 1 FROM "+s.table+" LIMIT 1")
	if sqlerr.Is(err, sqlerr.InsufficientPrivilege) {
		return false, nil
	}
	return len(rows) == 0, err
}
