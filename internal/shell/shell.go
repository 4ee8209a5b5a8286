// Package shell is the client behind tarn sql: it reads statements and backslash
// commands from a terminal or a script, sends them over the PostgreSQL protocol
// one at a time, and prints their results.
//
// Results stream, so memory does not grow with their size. What the server sends
// is never trusted to drive a terminal. A script stops at its first error, which
// names the file and line; a terminal session reports the error and goes on.
// A [Shell] belongs to one goroutine.
package shell

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/term"
)

// ErrQuit is returned when the input says \q.
var ErrQuit = errors.New("quit")

var errInterrupted = errors.New("interrupted, though the statement had completed")

// Options say how results are printed.
type Options struct {
	Format Format
	// Exact leaves alone the CSV cells that a spreadsheet would run as formulas.
	Exact  bool
	Timing bool
}

// Shell is one connection, and the process's standard streams.
type Shell struct {
	options Options
	target  Target
	conn    *pgconn.PgConn

	stdout *bufio.Writer
	// out leads to stdout, and log to standard error. Each write to them holds whole characters.
	out, log io.Writer
	// scripts counts the files that are being run, one inside another.
	scripts int
}

// Open connects to a server.
func Open(ctx context.Context, target Target, options Options) (*Shell, error) {
	s := &Shell{options: options, stdout: bufio.NewWriterSize(os.Stdout, 64<<10), log: harmlessWriter{os.Stderr}}
	if s.out = s.stdout; isTerminal(os.Stdout) {
		s.out = harmlessWriter{s.stdout}
	}
	return s, s.connect(ctx, target)
}

// Close ends the connection.
func (s *Shell) Close() {
	if !s.conn.IsClosed() && s.conn.TxStatus() != 'I' {
		fmt.Fprintln(s.log, "The transaction was not committed, and is rolled back.")
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	s.conn.Close(ctx)
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// Query returns the text of a statement's rows, and prints nothing. NULL is an empty string.
func (s *Shell) Query(ctx context.Context, sql string, args ...string) ([][]string, error) {
	result := s.conn.ExecParams(ctx, sql, textParams(args), nil, nil, nil).Read()
	rows := make([][]string, len(result.Rows))
	for i, row := range result.Rows {
		for _, cell := range row {
			rows[i] = append(rows[i], string(cell))
		}
	}
	return rows, explain(result.Err, sql)
}

// execute runs one statement. A COPY FROM STDIN takes its rows from src.
func (s *Shell) execute(ctx context.Context, sql string, src source) error {
	if strings.ContainsRune(sql, 0) {
		return errors.New("the statement contains a zero byte, which SQL text cannot hold")
	}
	statement := parseCopy(sql)
	switch {
	case statement == nil:
		return s.request(ctx, sql, s.printResults)
	case statement.In:
		data, err := src.copyData()
		if err != nil {
			return err
		}
		return s.copyIn(ctx, sql, data)
	}
	return s.request(ctx, sql, func(ctx context.Context, sql string) error {
		_, err := s.conn.CopyTo(ctx, s.out, sql)
		return err
	})
}

// request times one exchange with the server, which an interrupt cancels.
func (s *Shell) request(ctx context.Context, sql string, exchange func(context.Context, string) error) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	began := time.Now()
	err := exchange(ctx, sql)
	switch {
	case err != nil:
	case ctx.Err() != nil:
		err = errInterrupted
	case s.options.Timing:
		s.status("Time: %.1f ms", time.Since(began).Seconds()*1000)
	}
	if flushed := s.stdout.Flush(); flushed != nil {
		return flushed
	}
	if err != nil && s.conn.IsClosed() {
		return fmt.Errorf("the connection is lost: %w", explain(err, sql))
	}
	return explain(err, sql)
}

func (s *Shell) printResults(ctx context.Context, sql string) error {
	results := s.conn.Exec(ctx, sql)
	for results.NextResult() {
		if err := s.printResult(ctx, results.ResultReader()); err != nil {
			_ = results.Close() // It repeats the server's error, or follows from ours.
			return err
		}
	}
	return results.Close()
}

func (s *Shell) printResult(ctx context.Context, result *pgconn.ResultReader) error {
	var rows printer
	if columns := result.FieldDescriptions(); len(columns) > 0 {
		rows = s.newPrinter(columns)
	}
	// After an interrupt, the rows that are already on their way are dropped.
	for rows != nil && ctx.Err() == nil && result.NextRow() {
		if err := rows.row(result.Values()); err != nil {
			_ = s.conn.CancelRequest(ctx) // It only shortens the wait for rows that nobody will see.
			return err
		}
	}
	tag, err := result.Close()
	if err != nil || ctx.Err() != nil {
		return err
	}
	if rows != nil {
		err = rows.end()
	}
	if rows == nil || tag.Insert() || tag.Update() || tag.Delete() {
		s.status("%s", tag)
	}
	return err
}

// status prints a line that is about a result. It stays out of the output that programs read.
func (s *Shell) status(format string, args ...any) {
	w := s.out
	if s.options.Format != Table {
		s.stdout.Flush() // An error is kept for the next flush.
		w = s.log
	}
	fmt.Fprintf(w, format+"\n", args...)
}
