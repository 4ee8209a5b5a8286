package shell

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/mattn/go-runewidth"
)

// excerptReach is how many characters of a long line are shown on each side of an error's position.
const excerptReach = 60

// serverError is an error or notice from the server, with the statement that it is about, if any.
type serverError struct {
	*pgconn.PgError
	sql string
}

// explain attaches the statement to an error from the server. Other errors pass through.
func explain(err error, sql string) error {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return &serverError{e, sql}
	}
	return err
}

// Describe words an error from the server, and shows its place in sql.
func Describe(e *pgconn.PgError, sql string) string { return (&serverError{e, sql}).Error() }

func (e *serverError) Error() string {
	var b strings.Builder
	if b.WriteString(e.Severity); e.Severity != "NOTICE" {
		b.WriteString(" " + e.Code)
	}
	b.WriteString(": " + e.Message)
	if line, before, after := e.position(); line > 0 {
		left := fmt.Sprintf("LINE %d: %s", line, excerpt(before, len(before)-excerptReach, len(before)))
		fmt.Fprintf(&b, "\n%s%s\n%*s^", left, excerpt(after, 0, excerptReach), runewidth.StringWidth(left), "")
	}
	for _, part := range [][2]string{{"DETAIL", e.Detail}, {"HINT", e.Hint}, {"CONTEXT", e.Where}} {
		if part[1] != "" {
			fmt.Fprintf(&b, "\n%s: %s", part[0], part[1])
		}
	}
	return Harmless(b.String())
}

// position returns the statement's line that the error points into, cut at that point; or line 0.
func (e *serverError) position() (line int, before, after []rune) {
	text, at := []rune(e.sql), int(e.Position)-1
	if e.sql == "" || at < 0 || at > len(text) {
		return 0, nil, nil
	}
	head := string(text[:at])
	tail, _, _ := strings.Cut(string(text[at:]), "\n")
	return strings.Count(head, "\n") + 1, []rune(head[strings.LastIndexByte(head, '\n')+1:]), []rune(strings.TrimSuffix(tail, "\r"))
}

// excerpt shows as much of text[from:to] as exists, and marks where more is left out.
func excerpt(text []rune, from, to int) string {
	shown := visible(strings.ReplaceAll(string(text[max(from, 0):min(to, len(text))]), "\t", " "))
	if from > 0 {
		shown = "..." + shown
	}
	if to < len(text) {
		shown += "..."
	}
	return shown
}

// scriptError is an error at a line of a file.
type scriptError struct {
	file string
	line int
	err  error
}

func (e *scriptError) Error() string { return fmt.Sprintf("%s:%d: %v", e.file, e.line, e.err) }
func (e *scriptError) Unwrap() error { return e.err }

// locate names the place of an error in the statement that starts at line, unless an inner file has.
func locate(err error, file string, line int) error {
	if _, located := errors.AsType[*scriptError](err); located || err == nil || file == "" {
		return err
	}
	if e, ok := errors.AsType[*serverError](err); ok {
		within, _, _ := e.position()
		line += max(within-1, 0)
	}
	return &scriptError{file, line, err}
}
