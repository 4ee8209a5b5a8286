package shell

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxStatementBytes is the most that the server accepts. It bounds a line too.
	maxStatementBytes = 64 << 20
	maxNestedScripts  = 16
	// endOfData is the line that ends the rows after COPY FROM STDIN.
	endOfData = `\.`
)

var errTooLong = fmt.Errorf("a statement or line is longer than %d MiB", maxStatementBytes>>20)

// source is where statements come from.
type source interface {
	// copyData returns the rows for a COPY FROM STDIN that the source has just supplied.
	copyData() (io.Reader, error)
}

// script is a source that is not a terminal.
type script struct {
	name  string // For errors; empty for a command-line argument.
	input *bufio.Reader
	line  int
}

// Run runs the statements and commands of an argument. COPY FROM STDIN reads standard input.
func (s *Shell) Run(ctx context.Context, text string) error {
	return s.runScript(ctx, &script{input: bufio.NewReader(strings.NewReader(text))})
}

// RunFile runs a file, or standard input for "-". The rows of a COPY FROM STDIN follow it in the file.
func (s *Shell) RunFile(ctx context.Context, path string) (err error) {
	if s.scripts == maxNestedScripts {
		return fmt.Errorf("files include each other more than %d deep", maxNestedScripts)
	}
	s.scripts++
	defer func() { s.scripts-- }()
	file, name := os.Stdin, "stdin"
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return err
		}
		defer file.Close()
		name = path
	}
	return s.runScript(ctx, &script{name: name, input: bufio.NewReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))})
}

func (s *Shell) runScript(ctx context.Context, src *script) error {
	var pending assembler
	for ended := false; !ended; {
		var statements []statement
		line, err := src.readLine()
		switch ended = errors.Is(err, io.EOF); {
		case ended:
			statements = pending.finish()
		case err != nil:
			return locate(err, src.name, src.line)
		case len(pending.text)+len(line) > maxStatementBytes:
			return locate(errTooLong, src.name, pending.line)
		default:
			pending.dialect = s.dialect()
			statements = pending.add(string(line), src.line)
		}
		for _, st := range statements {
			if err := s.dispatch(ctx, st, src); err != nil {
				return locate(err, src.name, st.line)
			}
		}
	}
	return nil
}

func (s *Shell) dispatch(ctx context.Context, st statement, src source) error {
	if !st.isCommand() {
		return s.execute(ctx, st.text, src)
	}
	if err := s.runCommand(ctx, st.text, src); err != nil {
		return err
	}
	return s.stdout.Flush()
}

// readLine returns the next line with its ending, or io.EOF and nothing.
func (src *script) readLine() (line []byte, err error) {
	src.line++
	for {
		part, err := src.input.ReadSlice('\n')
		switch line = append(line, part...); {
		case len(line) > maxStatementBytes:
			return nil, errTooLong
		case errors.Is(err, io.EOF) && len(line) > 0:
			return line, nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return line, err
		}
	}
}

func (src *script) copyData() (io.Reader, error) {
	if src.name == "" {
		return os.Stdin, nil
	}
	return &inlineData{script: src}, nil
}

// inlineData reads a script's lines up to endOfData, or to the script's end.
type inlineData struct {
	script *script
	unread []byte
	err    error
}

// Read fills p, because each read becomes a message to the server.
func (d *inlineData) Read(p []byte) (n int, _ error) {
	for n < len(p) && d.err == nil {
		if len(d.unread) == 0 {
			d.unread, d.err = d.script.readLine()
			if len(d.unread) <= len(endOfData+"\r\n") && strings.TrimRight(string(d.unread), "\r\n") == endOfData {
				d.unread, d.err = nil, io.EOF
			}
		}
		copied := copy(p[n:], d.unread)
		n, d.unread = n+copied, d.unread[copied:]
	}
	return n, d.err
}
