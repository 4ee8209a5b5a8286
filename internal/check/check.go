// Package check reads files of SQL without a server, and finds what Tarn would refuse or treat differently.
//
// It judges by the parser, and by the names of functions, types and dictionary views. It knows no user's
// tables, so it cannot find what depends on the type of a column.
package check

import (
	"errors"
	"io"
	"strings"

	"github.com/tarn-db/tarn/internal/bteq"
	"github.com/tarn-db/tarn/internal/bteq/script"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Verdict is what becomes of a statement, from best to worst.
type Verdict uint8

// The verdicts.
const (
	Runs     Verdict = iota
	Differs          // It runs, but not quite as it did.
	Missing          // It parses, but names something that Tarn lacks.
	Refused          // The parser refuses a part of it by name.
	Unparsed         // The parser does not know its syntax.
)

// Finding is one construct.
type Finding struct {
	Line    int
	Verdict Verdict
	Message string
	// function is the name that is missing, if that is what the finding says. Another file may define it.
	function string
}

// unit is a statement or a dot command.
type unit struct {
	file     string
	command  bool
	findings []Finding
}

// Checker gathers the findings of some files.
type Checker struct {
	dialect dialect.Dialect
	files   int
	units   []unit
	defined map[string]bool // The functions that the files create.
}

// New returns a checker of files in a dialect.
func New(d dialect.Dialect) *Checker { return &Checker{dialect: d, defined: map[string]bool{}} }

// addScript reads SQL and dot commands.
func (c *Checker) addScript(file, text string) error {
	c.files++
	for items := script.NewReader(c.dialect, strings.NewReader(text)); ; {
		item, err := items.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case item.Command:
			c.addCommand(file, item)
		default:
			c.addRequest(file, item.Text, item.Line)
		}
	}
}

func (c *Checker) addCommand(file string, item script.Item) {
	request, caution, err := bteq.CheckCommand(item.Text)
	u := unit{file: file, command: true}
	if err != nil {
		u.findings = append(u.findings, fault(err, "", item.Line))
	} else if caution != "" {
		u.findings = append(u.findings, Finding{Line: item.Line, Verdict: Differs, Message: caution})
	}
	if c.units = append(c.units, u); request != "" {
		c.addRequest(file, request, item.Line)
	}
}

func (c *Checker) addRequest(file, text string, line int) {
	_, request, err := parser.ParseUsing(c.dialect, text)
	if err != nil {
		c.units = append(c.units, unit{file: file, findings: []Finding{fault(err, text, line)}})
		return
	}
	statements, last := parser.SplitIn(c.dialect, request)
	if last != "" {
		statements = append(statements, last)
	}
	for _, statement := range statements {
		before, after, _ := strings.Cut(request, statement)
		line += strings.Count(before, "\n")
		c.units = append(c.units, unit{file: file, findings: c.judge(statement, line)})
		line, request = line+strings.Count(statement, "\n"), after
	}
}

func (c *Checker) judge(statement string, line int) []Finding {
	trees, err := parser.ParseIn(c.dialect, statement)
	if err != nil {
		return []Finding{fault(err, statement, line)}
	}
	in := inspection{Checker: c, text: statement, line: line}
	for _, tree := range trees {
		ast.Inspect(tree, in.visit)
	}
	return in.findings
}

// fault places an error in a text that starts at a line.
func fault(err error, text string, line int) Finding {
	e := sqlerr.From(err)
	f := Finding{Line: lineAt(text, line, e.Position), Verdict: Unparsed, Message: e.Message}
	if e.Code == sqlerr.FeatureNotSupported {
		f.Verdict = Refused
	} else if parser.MayHoldSecret(text) {
		f.Message = "a syntax error, in a statement that may hold a password"
	}
	return f
}

func lineAt(text string, line, position int) int {
	for _, r := range text {
		if position--; position <= 0 {
			break
		}
		if r == '\n' {
			line++
		}
	}
	return line
}
