package breadth

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tarn-db/tarn/bench/tpc"
)

// The interfaces. PostgreSQL stands in for Flight SQL and the console by its own protocol, and for tarn by psql.
const (
	simple   = "simple"
	extended = "extended"
	binary   = "binary" // The extended protocol, with binary results.
	copyOut  = "copy-out"
	copyIn   = "copy-in"
	flight   = "flight"
	console  = "console"
	shell    = "shell"
	load     = "load"
	restart  = "restart"
)

var (
	interfaces = []string{simple, extended, binary, copyOut, copyIn, flight, console, shell, load, restart}
	// At the small size, a query that names no interface goes through all of these.
	queryInterfaces = []string{simple, extended, copyOut, flight, console, shell}
)

type request struct {
	sql  string
	args [][]byte
	file string // Of rows to load.
}

// answer decodes a result that has arrived. That is the benchmark's work, and so is not timed.
type answer func() (tpc.Rows, error)

func noRows() (tpc.Rows, error) { return nil, nil }

// prepare does whatever an interface needs before a timed run.
func (s *side) prepare(ctx context.Context, via string) (err error) {
	switch {
	case via == restart:
		return errors.Join(s.close(), s.server.Stop(ctx))
	case s.isPeer:
	case via == flight && s.flight == nil:
		s.flight, err = openFlight(ctx, s.server.Ports())
	case via == console && s.console == nil:
		s.console, err = openConsole(ctx, s.server.Ports())
	}
	return err
}

func (s *side) ask(ctx context.Context, via string, r request) (answer, error) {
	if s.duck != nil {
		rows, err := s.duck.Query(ctx, r.sql)
		return func() (tpc.Rows, error) { return rows, nil }, err
	}
	switch {
	case via == extended, via == binary:
		return s.execute(ctx, r, via == binary)
	case via == copyOut:
		var out bytes.Buffer
		s.prepared = ""
		_, err := s.conn.CopyTo(ctx, &out, "COPY ("+r.sql+") TO STDOUT (FORMAT csv, HEADER)")
		return fromCSV(out.Bytes()), err
	case via == copyIn:
		return noRows, s.copyIn(ctx, r)
	case via == flight && !s.isPeer:
		return s.flight.ask(r.sql)
	case via == console && !s.isPeer:
		return s.console.ask(ctx, r.sql)
	case via == shell, via == load:
		return s.command(ctx, via, r)
	case via == restart:
		if err := s.server.Start(ctx); err != nil {
			return nil, err
		}
		if err := s.connect(ctx); err != nil {
			return nil, err
		}
	}
	s.prepared = ""
	results, last := s.conn.Exec(ctx, r.sql), answer(noRows)
	for results.NextResult() {
		last = receive(results.ResultReader())
	}
	return last, results.Close()
}

// execute prepares a text unless it was the last.
func (s *side) execute(ctx context.Context, r request, inBinary bool) (answer, error) {
	if s.prepared != r.sql {
		if _, err := s.conn.Prepare(ctx, "", r.sql, nil); err != nil {
			return nil, err
		}
		s.prepared = r.sql
	}
	var formats []int16
	if inBinary {
		formats = []int16{1}
	}
	result := s.conn.ExecPrepared(ctx, "", r.args, nil, formats)
	rows := receive(result)
	_, err := result.Close()
	return rows, err
}

// receive keeps a result's values end to end, which costs the client least.
func receive(result *pgconn.ResultReader) answer {
	var data []byte
	var lengths []int32
	var width int
	for result.NextRow() {
		width = len(result.Values())
		for _, value := range result.Values() {
			data, lengths = append(data, value...), append(lengths, int32(len(value)))
		}
	}
	return func() (rows tpc.Rows, _ error) {
		text, values := string(data), make([]tpc.Value, len(lengths))
		for i, length := range lengths {
			values[i], text = tpc.Value{Text: text[:length], Kind: tpc.Text}, text[length:]
			if (i+1)%width == 0 {
				rows = append(rows, values[i+1-width:i+1])
			}
		}
		return rows, nil
	}
}

func textRow(cells []string) []tpc.Value {
	row := make([]tpc.Value, len(cells))
	for i, cell := range cells {
		row[i] = tpc.Value{Text: cell, Kind: tpc.Text}
	}
	return row
}

// fromCSV reads rows under a header.
func fromCSV(text []byte) answer {
	return func() (rows tpc.Rows, _ error) {
		records, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
		for _, record := range records[min(1, len(records)):] {
			rows = append(rows, textRow(record))
		}
		return rows, err
	}
}

// writeInput keeps the output of a COPY in a file.
func (s *side) writeInput(ctx context.Context, sql string) (path string, _ error) {
	var out bytes.Buffer
	if _, err := s.conn.CopyTo(ctx, &out, sql); err != nil {
		return "", err
	}
	path = filepath.Join(s.scratch, "input.csv")
	return path, os.WriteFile(path, out.Bytes(), 0o600)
}

func (s *side) copyIn(ctx context.Context, r request) error {
	file, err := os.Open(r.file)
	if err != nil {
		return err
	}
	_, err = s.conn.CopyFrom(ctx, file, r.sql)
	return errors.Join(err, file.Close())
}

// command runs tarn or psql. The text of a load is its table's name.
func (s *side) command(ctx context.Context, via string, r request) (answer, error) {
	ports := s.server.Ports()
	var args []string
	switch {
	case s.isPeer && via == load:
		args = []string{"-X", "-c", `\copy ` + r.sql + " FROM '" + strings.ReplaceAll(r.file, "'", "''") + "' csv header", ports.URL}
	case s.isPeer:
		args = []string{"-Xq", "-v", "ON_ERROR_STOP=1", "--csv", "-f", "-", ports.URL}
	case via == load:
		args = []string{"load", ports.URL, r.file, r.sql}
	default:
		args, r.sql = []string{"sql", ports.URL, "--format", "csv", "--exact"}, noResultCache+";\n"+r.sql
	}
	var out, problems bytes.Buffer
	cmd := exec.CommandContext(ctx, ports.Program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(r.sql), &out, &problems
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("%w: %s", err, &problems)
	}
	return fromCSV(out.Bytes()), nil
}
