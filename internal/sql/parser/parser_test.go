package parser_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// TestGrammar runs testdata. The commands "expr" and "parse" take one case a line, and
// "script" takes its whole input as one. Run with -rewrite to regenerate the output.
func TestGrammar(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		if strings.Contains(path, "fuzz") {
			return
		}
		datadriven.RunTest(t, path, func(_ *testing.T, d *datadriven.TestData) string {
			if d.Cmd == "script" {
				return outcome(d.Cmd, d.Input)
			}
			var out strings.Builder
			for sql := range strings.SplitSeq(d.Input, "\n") {
				out.WriteString(outcome(d.Cmd, sql))
			}
			return out.String()
		})
	})
}

func outcome(command, sql string) string {
	var tree any
	var err error
	if command == "expr" {
		tree, err = parser.ParseExpr(sql)
	} else {
		tree, err = parser.Parse(sql)
	}
	if err == nil {
		return show(reflect.ValueOf(tree)) + "\n"
	}
	e := sqlerr.From(err)
	rest := []rune(sql)[e.Position-1:]
	return strings.TrimSpace(fmt.Sprintf("%s at «%s»: %s. %s", e.Code, string(rest[:min(len(rest), 12)]), e.Message, e.Hint)) + "\n"
}

// show prints a tree without its positions and zero fields.
func show(v reflect.Value) string {
	switch node := v.Interface().(type) {
	case nil:
		return "_"
	case ast.Ident:
		return node.Name
	case ast.Name:
		return strings.Join(node.Parts, ".")
	case ast.ColumnRef:
		return show(reflect.ValueOf(node.Name))
	case ast.Literal:
		return [...]string{"NULL", node.Text, node.Text, fmt.Sprintf("%q", node.Text)}[node.Kind]
	case ast.Operator:
		if node.Left == nil {
			return fmt.Sprintf("(%s %s)", node.Op, show(reflect.ValueOf(node.Right)))
		}
		return fmt.Sprintf("(%s %s %s)", show(reflect.ValueOf(node.Left)), node.Op, show(reflect.ValueOf(node.Right)))
	}
	var parts []string
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return show(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			parts = append(parts, show(v.Index(i)))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case reflect.Struct:
		for field, value := range v.Fields() {
			switch {
			case field.Name == "Pos" || value.IsZero():
			case value.Kind() == reflect.Bool:
				parts = append(parts, field.Name)
			case field.Name == "Name" || field.Name == "Expr" || field.Name == "Body":
				parts = append(parts, show(value))
			default:
				parts = append(parts, field.Name+"="+show(value))
			}
		}
		if body := strings.Join(parts, " "); len(parts) == 1 && wrappers[v.Type().Name()] {
			return body
		}
		return v.Type().Name() + "{" + strings.Join(parts, " ") + "}"
	}
	return fmt.Sprint(v)
}

// wrappers are the nodes that show leaves out when they hold one thing.
var wrappers = map[string]bool{"SelectItem": true, "OrderItem": true, "TypeName": true, "Alias": true, "TableRef": true, "Query": true}

func TestPositionsCountCharacters(t *testing.T) {
	e, err := parser.ParseExpr(`'größe' /* é */ || -"ü"::text NOT LIKE f(x)`)
	require.NoError(t, err)
	like := e.(*ast.Operator)
	concat := like.Left.(*ast.Operator)
	minus := concat.Right.(*ast.Operator)
	cast := minus.Right.(*ast.Cast)
	var positions []int
	for _, node := range []ast.Node{concat.Left, concat, minus, cast.Operand, cast, cast.Type, like, like.Right} {
		positions = append(positions, node.Position())
	}
	require.Equal(t, []int{1, 17, 20, 21, 24, 26, 31, 40}, positions)
}

func TestLimits(t *testing.T) {
	nested := func(prefix, open, middle, closing string) func(int) string {
		return func(n int) string { return prefix + strings.Repeat(open, n) + middle + strings.Repeat(closing, n) }
	}
	for _, c := range []struct {
		allowed int
		build   func(n int) string
	}{
		{400, nested("select ", "(", "1", ")")},
		{400, nested("select ", "(1 + ", "1", ")")},
		{400, nested("select ", "f(", "1", ")")},
		{400, nested("select ", "a[", "1", "]")},
		{400, nested("select ", "not ", "a", "")},
		{200, nested("select ", "+-", "a", "")},
		{400, nested("select ", "case when a then ", "1", " end")},
		{400, nested("select ", "(select ", "1", ")")},
		{400, nested("", "(", "select 1", " union select 2)")},
		{400, nested("select * from ", "(", "select 1", ")")},
		{200, nested("select * from ", "(", "a", " join b on true)")},
		{400, nested("select * from a", " join b", "", " on true")},
		{400, nested("", "with a as (", "select 1", ") select 1")},
		{400, nested("select 1 group by ", "grouping sets (", "a", ")")},
		{10_000, nested("select a", " + a", "", "")},
		{10_000, nested("select a", " or a = 1", "", "")},
		{10_000, nested("select a", "::int", "", "")},
		{10_000, nested("select a", "[1]", "", "")},
		{10_000, nested("select a", " is null", "", "")},
		{10_000, nested("select a + 1 from t", " union select a + 1 from t, u", "", "")},
		{10_000, nested("select 1", " intersect values (1)", "", "")},
		{10_000, nested("select * from t", " join t on a = b", "", "")},
		{10_000, nested("select * from t", ", t", "", "")},
		{10_000, nested("with a as (select 1)", ", a as (select 1 from a)", " select 1", "")},
		{100, nested("select ", "(", "a", strings.Repeat(" + a", 100)+")")}, // Chains within chains add up.
	} {
		_, err := parser.Parse(c.build(c.allowed))
		require.NoError(t, err, c.build(2))
		_, err = parser.Parse(c.build(2*c.allowed + 1))
		require.True(t, sqlerr.Is(err, sqlerr.StatementTooComplex), "%s: %v", c.build(2), err)
	}

	for _, wide := range []string{
		"select a in (1 + 1" + strings.Repeat(", 1 + 1", 50_000) + ")",
		"values (1 + 1)" + strings.Repeat(", (1 + 1)", 50_000),
		strings.Repeat("update t set a = 1 from u;", 20_000),
	} {
		_, err := parser.Parse(wide)
		require.NoError(t, err)
	}
	for _, huge := range []string{strings.Repeat(" ", 64<<20+1), strings.Repeat(";", 10_000_001)} {
		_, err := parser.Parse(huge)
		require.True(t, sqlerr.Is(err, sqlerr.ProgramLimitExceeded), err)
	}
}

func TestBadEncoding(t *testing.T) {
	for _, sql := range []string{"select 'é\xff'", "select 'é\x00'", "select 'é\xc3"} {
		_, err := parser.Parse(sql)
		require.True(t, sqlerr.Is(err, sqlerr.CharacterNotInRepertoire), err)
		require.Equal(t, 10, sqlerr.From(err).Position)
	}
}

func TestQuoteIdent(t *testing.T) {
	for name, want := range map[string]string{
		"sale_2": "sale_2", "year": "year", "Sale": `"Sale"`, "select": `"select"`, "time": `"time"`,
		"2x": `"2x"`, `a"b`: `"a""b"`, "é": `"é"`, "a b": `"a b"`,
	} {
		require.Equal(t, want, parser.QuoteIdent(name))
		e, err := parser.ParseExpr(want)
		require.NoError(t, err)
		require.Equal(t, []string{name}, e.(*ast.ColumnRef).Parts)
	}
}

func TestSplit(t *testing.T) {
	for text, want := range map[string][]string{ // The statements, and then the rest.
		"":                                    {""},
		" ;; -- a;\n /* ; */":                 {""},
		"select 1;\nselect 2 ; sel":           {"select 1", "select 2", "sel"},
		`select ';', ";", $a$;$a$, e'\';'; `:  {`select ';', ";", $a$;$a$, e'\';'`, ""},
		"select 1x, e'\\u0'; select 'a;\n":    {`select 1x, e'\u0'`, "select 'a;\n"},
		"replace macro m as (a; (b);); (c; d": {"replace macro m as (a; (b);)", "(c", "d"},
		"create macro m as (a;":               {"create macro m as (a;"},
		"select 1; /* /* */ ;":                {"select 1", "/* /* */ ;"},
	} {
		statements, rest := parser.Split(text)
		require.Equal(t, want, append(statements, rest), text)
	}
}

func BenchmarkKeyedRequest(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		if _, err := parser.Parse("SELECT balance, owner FROM accounts WHERE id = 48213 AND branch = 7"); err != nil {
			b.Fatal(err)
		}
	}
}
