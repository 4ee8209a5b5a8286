package shell

import (
	"bytes"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
)

// statement is SQL or a backslash command, and the line where it starts.
type statement struct {
	text string
	line int
}

func (s statement) isCommand() bool { return strings.HasPrefix(s.text, `\`) }

// assembler gathers lines into statements. It rereads earlier lines only when a statement
// ends or a quote may close, so a long statement costs time in proportion to its length.
type assembler struct {
	dialect dialect.Dialect

	text []byte // The unfinished statement.
	line int    // Where it starts.
	// No quote or comment is open at offset settled in text. One is at its end, if open is set.
	settled int
	open    bool
}

func (a *assembler) isEmpty() bool { return len(a.text) == 0 }

// add takes a line with its ending, and returns the statements that it completes.
func (a *assembler) add(line string, number int) (complete []statement) {
	if command := (statement{strings.TrimSpace(line), number}); !a.open && command.isCommand() {
		return []statement{command}
	}
	notBegun := a.isEmpty() || bytes.HasPrefix(a.text, []byte("/*"))
	if a.text = append(a.text, line...); a.open && !strings.ContainsAny(line, "'\"$/`") {
		return nil
	}
	if notBegun {
		a.line = number
	} else if !a.scan() {
		return nil
	}
	texts, rest := parser.SplitIn(a.dialect, string(a.text))
	for _, text := range texts {
		complete = append(complete, statement{text, a.line})
		a.line = number
	}
	if command := (statement{strings.TrimSpace(rest), number}); command.isCommand() {
		complete, rest = append(complete, command), ""
	}
	a.text, a.settled = append(a.text[:0], rest...), 0
	a.scan()
	return complete
}

// scan reads the text that is not settled, and reports whether a statement ends in it.
func (a *assembler) scan() bool {
	// The first x stands for the text before. The last ends a statement unless something is open.
	texts, rest := parser.SplitIn(a.dialect, "x "+string(a.text[a.settled:])+"\nx;")
	if a.open = rest != ""; a.open {
		return len(texts) > 0
	}
	a.settled = len(a.text)
	return len(texts) > 1
}

// finish returns the last statement of a script, which needs no semicolon.
func (a *assembler) finish() []statement {
	if a.isEmpty() {
		return nil
	}
	return []statement{{strings.TrimRight(string(a.text), " \t\r\n"), a.line}}
}

// dialect returns that in which the server will read the next statement.
func (s *Shell) dialect() dialect.Dialect {
	d, _ := dialect.Named(s.conn.ParameterStatus("dialect"))
	return d
}

// inPostgres returns a query of the shell's own in a form that means the same in the session's dialect.
func (s *Shell) inPostgres(query string) string {
	if s.dialect() == dialect.Postgres {
		return query
	}
	return parser.EncloseAlways(dialect.Postgres, query)
}
