package check

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/binder"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sysviews"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// differentFunctions say how each one's results differ.
var differentFunctions = map[string]string{
	"hashrow":    "HASHROW gives Tarn's own values, not Teradata's",
	"hashbucket": "HASHBUCKET gives Tarn's own buckets",
	"hashamp":    "HASHAMP gives Tarn's own AMPs",
}

// inspection finds the constructs of one statement that has parsed.
type inspection struct {
	*Checker
	text     string
	line     int
	findings []Finding
}

func (in *inspection) note(at ast.Node, verdict Verdict, format string, args ...any) *Finding {
	f := Finding{Line: lineAt(in.text, in.line, at.Position()), Verdict: verdict, Message: fmt.Sprintf(format, args...)}
	i := slices.IndexFunc(in.findings, func(other Finding) bool { return other.Line == f.Line && other.Message == f.Message })
	if i < 0 {
		i, in.findings = len(in.findings), append(in.findings, f)
	}
	return &in.findings[i]
}

func (in *inspection) visit(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.CreateFunction:
		in.defined[n.Name.Last()] = true
	case *ast.CallProcedure: // The procedure is the user's own, and may be in no file.
		ast.Inspect(n.Call.Args, in.visit)
		return false
	case *ast.Call:
		in.call(n)
	case *ast.Cast:
		in.typeName(n.Type)
	case *ast.CreateTable:
		for _, column := range n.Columns {
			in.typeName(column.Type)
		}
	case *ast.CreateForeignTable:
		if slices.ContainsFunc(n.Columns, func(c ast.ColumnDef) bool { return c.NotNull }) {
			in.note(n, Differs, "NOT NULL is not kept on a foreign table")
		}
	case *ast.TableRef:
		if len(n.Parts) == 2 && n.Parts[0] == "dbc" && sysviews.Relation("dbc", n.Last()) == nil {
			in.note(n, Missing, "the dictionary has no view dbc.%s", n.Last())
		}
	case *ast.Explain:
		in.note(n, Differs, "EXPLAIN describes Tarn's own plan")
	case *ast.Option:
		if slices.Contains([]string{"perm", "permanent", "spool", "temporary"}, n.Name) && in.dialect.Teradata() {
			in.note(n, Differs, "%s sets no limit", strings.ToUpper(n.Name))
		}
	}
	return true
}

func (in *inspection) binder() *binder.Binder {
	b := dictionary.BuiltInBinder()
	b.Dialect = in.dialect
	return b
}

func (in *inspection) call(e *ast.Call) {
	name := e.Name.Last()
	if difference := differentFunctions[name]; difference != "" {
		in.note(e, Differs, "%s", difference)
	}
	if !in.binder().Knows(e) {
		in.note(e, Missing, "function %s is neither built in nor defined in these files", name).function = name
	}
}

func (in *inspection) typeName(name ast.TypeName) {
	if name.Name == "" || name.OfColumn || strings.HasSuffix(name.Name, "serial") {
		return
	}
	_, err := in.binder().Type(name)
	if e, ok := errors.AsType[*sqlerr.Error](err); ok {
		in.note(name, Missing, "%s", e.Message)
	}
}
