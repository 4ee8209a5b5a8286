package check

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/binder"
	"github.com/tarn-db/tarn/internal/sql/operator"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sysviews"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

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
	if how := difference(node); how != "" && in.dialect.Teradata() {
		in.note(node, Differs, "%s", how)
	}
	switch n := node.(type) {
	case *ast.CreateFunction:
		in.defined[n.Name.Last()] = true
		in.body(n)
	case *ast.CallProcedure: // The procedure is the user's own, and may be in no file.
		ast.Inspect(n.Call.Args, in.visit)
		return false
	case *ast.Call:
		in.call(n)
	case *ast.AnalyticCall:
		if err := operator.Check(n); err != nil {
			in.note(n, Refused, "%s", sqlerr.From(err).Message)
		}
	case *ast.Cast:
		in.typeName(n.Type)
	case *ast.CreateTable:
		for _, column := range n.Columns {
			in.typeName(column.Type)
		}
	case *ast.TableRef:
		if len(n.Parts) == 2 && n.Parts[0] == "dbc" && sysviews.Relation("dbc", n.Last()) == nil {
			in.note(n, Missing, "the dictionary has no view dbc.%s", n.Last())
		}
	}
	return true
}

// body inspects that of a routine, which the tree holds as text.
func (in *inspection) body(f *ast.CreateFunction) {
	_, text := parser.Disclose(f.Body)
	inner := inspection{Checker: in.Checker, text: text, line: lineAt(in.text, in.line, int(f.BodyPos))}
	if before, _, found := strings.Cut(in.text, text); found {
		inner.line = in.line + strings.Count(before, "\n")
	}
	var tree any
	var err error
	if stored := parser.Keep(in.dialect, f.Body); f.Language == "" {
		tree, err = parser.ParseFunctionBody(stored)
	} else {
		tree, err = parser.ParseRoutine(f.Language, stored)
	}
	if err != nil {
		inner.findings = append(inner.findings, fault(err, text, inner.line))
	} else {
		ast.Inspect(tree, inner.visit)
	}
	in.findings = append(in.findings, inner.findings...)
}

func (in *inspection) binder() *binder.Binder {
	b := dictionary.BuiltInBinder()
	b.Dialect = in.dialect
	return b
}

func (in *inspection) call(e *ast.Call) {
	if name := e.Name.Last(); !in.binder().Knows(e) {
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
