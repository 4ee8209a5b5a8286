package shell

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
)

// parseCopy returns nil unless sql is a valid COPY, which needs an exchange of its own.
func parseCopy(sql string) *ast.Copy {
	if !strings.EqualFold(sql[:min(len(sql), len("copy"))], "copy") {
		return nil
	}
	statements, err := parser.Parse(sql)
	if err != nil || len(statements) != 1 {
		return nil // The server words the error.
	}
	statement, _ := statements[0].(*ast.Copy)
	return statement
}

func (s *Shell) copyIn(ctx context.Context, sql string, data io.Reader) error {
	return s.request(ctx, sql, func(ctx context.Context, sql string) error {
		tag, err := s.conn.CopyFrom(ctx, data, sql)
		if err == nil {
			s.status("%s", tag)
		}
		return err
	})
}

var (
	copyToken = regexp.MustCompile(`'[^']*'|"[^"]*"|[()]|[^\s()'"]+`)
	// fileName matches a name in quotes, or one that runs to the next blank.
	fileName = regexp.MustCompile(`^\s*('(?:[^']|'')*'|"[^"]*"|[^\s'"]+)`)
)

// cutCopyFile turns the argument of \copy into a COPY statement, and the file that it names, as written.
func cutCopyFile(argument string) (sql, file string, in bool, _ error) {
	depth := 0
	for _, at := range copyToken.FindAllStringIndex(argument, -1) {
		switch word := strings.ToLower(argument[at[0]:at[1]]); {
		case word == "(":
			depth++
		case word == ")":
			depth--
		case depth == 0 && (word == "from" || word == "to"):
			head, tail := argument[:at[1]], argument[at[1]:]
			name, stream := fileName.FindStringSubmatch(tail), " STDOUT"
			if name == nil {
				break
			}
			if in = word == "from"; in {
				stream = " STDIN"
			}
			return "COPY " + head + stream + tail[len(name[0]):], name[1], in, nil
		}
	}
	return "", "", false, errors.New(`\copy takes a table or (query), FROM or TO, a file, and then COPY's options`)
}

// copyFile is \copy: COPY with a file on this machine.
func (s *Shell) copyFile(ctx context.Context, argument string, src source) error {
	sql, file, in, err := cutCopyFile(argument)
	if err != nil {
		return err
	}
	switch strings.ToLower(file) {
	case "stdin", "stdout":
		return s.execute(ctx, sql, src)
	case "program":
		return errors.New(`\copy does not run programs: pipe their output to tarn sql -c "COPY ... FROM STDIN"`)
	}
	if !in {
		return s.copyToFile(ctx, sql, localPath(file))
	}
	data, err := os.Open(localPath(file))
	if err != nil {
		return err
	}
	defer data.Close()
	return s.copyIn(ctx, sql, data)
}

// copyToFile leaves the file's old content alone if the statement fails before its first row.
func (s *Shell) copyToFile(ctx context.Context, sql, path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	defer file.Close()
	target := &replacedFile{file: file}
	err = s.request(ctx, sql, func(ctx context.Context, sql string) error {
		buffered := bufio.NewWriterSize(target, 64<<10)
		tag, err := s.conn.CopyTo(ctx, buffered, sql)
		if err != nil {
			return err
		}
		if err := errors.Join(target.begin(), buffered.Flush(), file.Close()); err != nil {
			return err
		}
		s.status("%s", tag)
		return nil
	})
	if err != nil && target.begun && !errors.Is(err, errInterrupted) {
		return fmt.Errorf("%w\n%s is incomplete", err, path)
	}
	return err
}

// replacedFile empties a file when the first bytes for it arrive.
type replacedFile struct {
	file  *os.File
	begun bool
}

func (f *replacedFile) begin() error {
	if f.begun {
		return nil
	}
	f.begun = true
	if info, err := f.file.Stat(); err != nil || !info.Mode().IsRegular() {
		return err
	}
	return f.file.Truncate(0)
}

func (f *replacedFile) Write(p []byte) (int, error) {
	if err := f.begin(); err != nil {
		return 0, err
	}
	return f.file.Write(p)
}
