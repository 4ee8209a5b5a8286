package parser

import (
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
)

var readableMarkers = strings.NewReplacer("\xfd", "#", "\xfe", "#.#", "\xff", "?")

func TestShape(t *testing.T) {
	for _, c := range []struct {
		sql, shape string
		lifted     []Lifted
	}{
		{"select a1 from t2 where b=12", "select a1 from t2 where b=#", []Lifted{{27, "12", true}}},
		{"'é', 'it''s', .5", "?, ?, #.#", []Lifted{{1, "é", false}, {6, "it's", false}, {15, ".5", true}}},
		{"a + -3 -4, -5::int", "a + -# -#, -#::int", []Lifted{{5, "-3", true}, {9, "4", true}, {13, "5", true}}},
		{`"a'1" = $1 /* 2 */ -- '3`, `"a'1" = $1 /* 2 */ -- '3`, nil},
		{"date'1'", "date?", []Lifted{{5, "1", false}}},
	} {
		shape, lifted, ok := Shape(dialect.Postgres, nil, nil, c.sql)
		require.True(t, ok, c.sql)
		require.Equal(t, c.shape, readableMarkers.Replace(string(shape)))
		require.Equal(t, c.lifted, lifted)
	}
	for _, sql := range []string{
		"e'a'", "U&'a'", "$$a$$", "'a'\n'b'", "'a", `"a`, "/* a", "1e5", "0x1f", "1_000", "1..2", "$1a", "\xfd", "a\x00",
		strings.Repeat(" ", MaxShapeBytes+1),
	} {
		_, _, ok := Shape(dialect.Postgres, nil, nil, sql)
		require.False(t, ok, sql)
	}
}

const keyedUpdate = "UPDATE accounts SET balance = balance + -317, note = 'paid' WHERE id = 48213;"

func TestShapeAllocatesNothing(t *testing.T) {
	shape, lifted, _ := Shape(dialect.Postgres, nil, nil, keyedUpdate)
	require.Zero(t, testing.AllocsPerRun(10, func() { Shape(dialect.Postgres, shape[:0], lifted[:0], keyedUpdate) }))
}

func BenchmarkShape(b *testing.B) {
	shape, lifted, _ := Shape(dialect.Postgres, nil, nil, keyedUpdate)
	for b.Loop() {
		Shape(dialect.Postgres, shape[:0], lifted[:0], keyedUpdate)
	}
}

// FuzzShape checks that other values in a text's shape lex to the same tokens but for those
// values, and that a literal of the tree at a lifted position has the lifted text.
func FuzzShape(f *testing.F) {
	for _, sql := range []string{
		keyedUpdate, "select -1, - 2, -(3), - -4, a -5, (-6)::int, 7. - .8, a@-9, t.and -1", "select 'é' 'a''b', date'1' -- 2\n, \"3\"",
		"select $1.5, a[1:-2], x.y /* '/* 1 */ */ from t where a between -1 and -2 limit 3", "select 1::numeric(4, -2), e'1', u&'2'",
	} {
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		shape, lifted, ok := Shape(dialect.Postgres, nil, nil, sql)
		if !ok {
			return
		}
		require.NoError(t, checkText(sql))
		other := string(shape)
		for marker, value := range map[string]string{"\xfd": "70", "\xfe": ".25", "\xff": "'--''/*'"} {
			other = strings.ReplaceAll(other, marker, value)
		}
		otherShape, _, ok := Shape(dialect.Postgres, nil, nil, other)
		require.True(t, ok, other)
		require.Equal(t, shape, otherShape)

		tokens, values := lex(sql)
		otherTokens, _ := lex(other)
		require.Equal(t, tokens, otherTokens)
		require.Len(t, lifted, len(values))
		texts := map[int]string{}
		for i, l := range lifted {
			if texts[l.Position] = l.Text; l.Number && l.Text[0] == '-' {
				l.Position, l.Text = l.Position+1, l.Text[1:]
			}
			require.Equal(t, values[i], l)
		}
		statements, _ := Parse(sql)
		eachLiteral(reflect.ValueOf(statements), func(l ast.Literal) {
			if text, ok := texts[l.Position()]; ok {
				require.Equal(t, text, l.Text)
			}
		})
	})
}

// lex returns a text's tokens without their places or the values of literals, and those values.
func lex(sql string) (tokens []token, values []Lifted) {
	l := lexer{text: sql}
	for {
		var t token
		if l.scan(&t); t.kind == endToken {
			return tokens, values
		}
		if t.kind == numberToken || t.kind == stringToken {
			values, t.text = append(values, Lifted{int(t.pos), t.text, t.kind == numberToken}), ""
		}
		t.pos, t.start, t.end = 0, 0, 0
		tokens = append(tokens, t)
	}
}

func eachLiteral(v reflect.Value, visit func(ast.Literal)) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		eachLiteral(v.Elem(), visit)
	case reflect.Slice:
		for i := range v.Len() {
			eachLiteral(v.Index(i), visit)
		}
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[ast.Literal]() {
			visit(v.Interface().(ast.Literal))
		}
		for _, field := range v.Fields() {
			eachLiteral(field, visit)
		}
	}
}
