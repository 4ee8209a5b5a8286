package jsontext

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

func TestErrors(t *testing.T) {
	const valid = ""
	code := func(err error) sqlerr.Code {
		if err == nil {
			return valid
		}
		return sqlerr.From(err).Code
	}
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for text, want := range map[string][2]sqlerr.Code{ // As json, and as jsonb.
		``:                   {"22P02", "22P02"},
		`[1,]`:               {"22P02", "22P02"},
		`{"a" 1}`:            {"22P02", "22P02"},
		`01`:                 {"22P02", "22P02"},
		`"\x"`:               {"22P02", "22P02"},
		"\"\n\"":             {"22P02", "22P02"},
		`"\u0000"`:           {valid, "22P05"},
		`"\udc00"`:           {valid, "22P02"},
		`1e99999999999`:      {valid, "22003"},
		nested(MaxDepth):     {valid, valid},
		nested(MaxDepth + 1): {"54001", "54001"},
	} {
		_, err := Normalize(text)
		require.Equal(t, want, [2]sqlerr.Code{code(Validate(text)), code(err)}, text)
	}
	require.Equal(t, `Expected "," or "]" at character 6, but found "2]".`, sqlerr.From(Validate(`["é" 2]`)).Detail)
}

func TestOrder(t *testing.T) {
	ascending := []string{
		`[]`, `null`, `""`, `"a"`, `"a\n"`, `"b"`, `-10`, `-1.55`, `-1.5`, `-1`, `-0.5`, `0`, `0.05`, `0.5`, `2`, `10`,
		`false`, `true`, `[null]`, `[[]]`, `[1, 2]`, `{}`, `{"aa": 2}`, `{"b": 1}`, `{"a": 1, "b": 1}`,
	}
	for i, a := range ascending {
		for _, b := range ascending[i+1:] {
			require.Negative(t, Compare(a, b), "%s < %s", a, b)
		}
	}
	require.Zero(t, Compare(`{"a": [10.50, 0.0]}`, `{"a": [10.5, 0]}`))
}

// FuzzDocument holds the scanner to encoding/json's grammar, and the normal form to the document's meaning.
func FuzzDocument(f *testing.F) {
	for _, seed := range []string{
		` {"b": [1e2, -0.0, {"a": null}], "a": "\u00e9\ud83d\ude00\"", "b": [true, "]", 1.5E-3]} `, `[[], {}, ""]`, `{"a":`, `"\`, `]`, `tru`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// None of these may panic, whatever the text.
		Step(text, "-1")
		Contains(text, text)
		Compare(text, "1")
		_, _ = Pretty(text)
		_, _ = StripNulls(text, true)
		_, _ = Edit(text, []string{"0", "a"}, ReplaceOrAdd, "1")

		err := Validate(text)
		if sqlerr.Is(err, sqlerr.StatementTooComplex) || !utf8.ValidString(text) {
			return
		}
		require.Equal(t, json.Valid([]byte(text)), err == nil)
		normal, err := Normalize(text)
		if err != nil {
			return
		}
		var before, after any
		if json.Unmarshal([]byte(text), &before) == nil {
			require.NoError(t, json.Unmarshal([]byte(normal), &after))
			require.Equal(t, before, after)
		}
		pretty, err := Pretty(normal)
		require.NoError(t, err)
		again, err := Normalize(pretty)
		require.NoError(t, err)
		require.Equal(t, normal, again)
		require.True(t, Contains(normal, normal))
		if KindOf(normal) == Array {
			require.Equal(t, normal, join(Array, slices.Collect(Elements(normal))))
			require.Equal(t, Len(normal), Len(text))
		}
	})
}
