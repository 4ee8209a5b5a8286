// Package script cuts the text of a BTEQ script, or of any file of SQL, into dot commands and requests.
package script

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
)

// maxRequestBytes is the most that the server accepts. It bounds a line too.
const maxRequestBytes = 64 << 20

var (
	commandStart = regexp.MustCompile(`^\s*(\.[A-Za-z]|=\s*\d*\s*;?\s*$)`)
	// controlStart is a command that must not be lost in a request which lacks its semicolon.
	controlStart = regexp.MustCompile(`(?i)^\s*\.(if|quit|exit|goto|logoff|export|import)(\s|;|$)`)
	// mayEnd finds a semicolon that only a comment could follow.
	mayEnd = regexp.MustCompile(`;\s*($|--|/\*)|\*/\s*$`)
	// goesOn finds a command that is continued on the next line.
	goesOn = regexp.MustCompile(`(?i)^\s*\.(set\s+)?errorlevel\b.*,\s*$`)
	// thenRequest finds an IF whose action is a request, which may go on over more lines.
	thenRequest  = regexp.MustCompile(`(?i)^\s*\.if\b.*?\bthen\s+` + requestVerb)
	requestStart = regexp.MustCompile(`(?i)^\s*` + requestVerb)
)

const requestVerb = `(sel|select|ins|insert|upd|update|del|delete|merge|ct|create|replace|drop|alter|rename|comment|show|help|` +
	`call|exec|execute|collect|grant|revoke|database|with|lock|locking|using|bt|et|begin|end|commit|rollback|abort)\b`

// StartsRequest tells SQL from a command after THEN, where the dot is optional.
func StartsRequest(text string) bool { return requestStart.MatchString(text) }

// Item is a dot command, or the statements that are sent as one request.
type Item struct {
	Text    string
	Line    int
	Command bool
	// Unfinished says that a request has no closing semicolon.
	Unfinished bool
}

// Reader yields the items of one file.
type Reader struct {
	dialect dialect.Dialect
	lines   *bufio.Scanner
	line    int
	unread  bool
}

// NewReader reads UTF-8, or what a byte order mark names.
func NewReader(d dialect.Dialect, r io.Reader) *Reader {
	lines := bufio.NewScanner(decoded(r))
	lines.Buffer(nil, maxRequestBytes)
	return &Reader{dialect: d, lines: lines}
}

func (r *Reader) nextLine() (line string, ok bool) {
	if !r.unread {
		if !r.lines.Scan() {
			return "", false
		}
		r.line++
	}
	r.unread = false
	return r.lines.Text(), true
}

// Next returns the next item, or io.EOF. A request ends with a line that ends with a semicolon.
func (r *Reader) Next() (Item, error) {
	var pending bytes.Buffer
	var item Item
	for {
		line, ok := r.nextLine()
		switch {
		case !ok && errors.Is(r.lines.Err(), bufio.ErrTooLong), pending.Len()+len(line) > maxRequestBytes:
			return item, fmt.Errorf("line %d: a request is longer than %d MiB", r.line, maxRequestBytes>>20)
		case !ok && r.lines.Err() != nil:
			return item, r.lines.Err()
		case !ok && r.isBlank(pending.String()):
			return item, io.EOF
		case !ok, pending.Len() > 0 && controlStart.MatchString(line) && r.isClosed(pending.String()):
			r.unread, item.Text, item.Unfinished = ok, strings.TrimSpace(pending.String()), true
			return item, nil
		case pending.Len() > 0:
		case commandStart.MatchString(line) && !thenRequest.MatchString(line):
			return r.command(line), nil
		default:
			item = Item{Line: r.line, Command: commandStart.MatchString(line)}
		}
		onlyComments := pending.Len() == 0
		pending.WriteString(line + "\n")
		if !onlyComments && !mayEnd.MatchString(line) {
			continue
		}
		switch statements, rest := parser.SplitIn(r.dialect, pending.String()); {
		case rest != "":
		case statements == nil:
			pending.Reset()
		default:
			item.Text = strings.TrimSpace(pending.String())
			return item, nil
		}
	}
}

func (r *Reader) command(line string) Item {
	item := Item{Text: line, Line: r.line, Command: true}
	// A comment that opens after a command may close on a later line.
	for goesOn.MatchString(item.Text) || strings.LastIndex(item.Text, " /* ") > strings.LastIndex(item.Text, "*/") && len(item.Text) < 1<<16 {
		more, ok := r.nextLine()
		if !ok {
			break
		}
		item.Text += " " + more
	}
	item.Text = strings.TrimSpace(item.Text)
	return item
}

func (r *Reader) isBlank(text string) bool {
	statements, rest := parser.SplitIn(r.dialect, text)
	return statements == nil && rest == ""
}

// isClosed reports whether no quote, comment or body is open at the end of a text.
func (r *Reader) isClosed(text string) bool {
	_, rest := parser.SplitIn(r.dialect, text+"x;")
	return rest == ""
}

// ReadFile returns the whole of a file that is one request.
func ReadFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(decoded(file), maxRequestBytes+1)) // The server refuses one that is too long.
	return string(text), err
}

func decoded(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Skip passes over some lines.
func (r *Reader) Skip(lines int) {
	for more := true; more && lines > 0; lines-- {
		_, more = r.nextLine()
	}
}
