package tpc

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCheckAllowsTiesAndNothingElse(t *testing.T) {
	db, err := openDuckDB(t.Context(),
		"CREATE TABLE t AS FROM (VALUES (1, 'a'), (2, 'b'), (2, 'c'), (3, 'd'), (3, 'e'), (3, 'f'), (NULL, 'g')) v(rank, name)")
	require.NoError(t, err)
	defer db.Close()
	for query, answers := range map[string]map[string]bool{
		"SELECT name FROM t ORDER BY rank LIMIT 4": {
			"abcd": true, "acbf": true, "bacd": false, "abbd": false, "abcg": false, "abde": false, "abc": false,
		},
		"SELECT name FROM t ORDER BY rank DESC LIMIT 2":       {"gf": true, "de": false},
		"SELECT name FROM (FROM t ORDER BY name LIMIT 3) u":   {"cab": true, "cad": false},
		"SELECT name FROM t WHERE rank / 2 = 1 ORDER BY name": {"bcdef": true, "bc": false, "cbdef": false},
	} {
		for answer, right := range answers {
			var got Rows
			for _, name := range strings.Split(answer, "") {
				got = append(got, []Value{{name + "  ", Text}})
			}
			err := db.Check(t.Context(), query, got)
			require.Equal(t, right, err == nil, "%s: %s: %v", query, answer, err)
		}
	}
}

func TestOnlyFloatsHaveATolerance(t *testing.T) {
	for _, c := range []struct {
		got  string
		want Value
		same bool
	}{
		{"1.50", Value{"1.5", Exact}, true},
		{"123456789012.01", Value{"123456789012.02", Exact}, false},
		{"0.3333333333333333", Value{"0.33333333333333337", Float}, true},
		{"0.3333", Value{"0.33333333333333337", Float}, false},
		{"0.15", Value{"0.14", Float}, true},
		{"0.16", Value{"0.14", Float}, false},
		{"01", Value{"1", Text}, false},
		{"", Value{}, false},
	} {
		require.Equal(t, c.same, sameValue(Value{c.got, Text}, c.want), "%v", c)
	}
}

func TestBothFormatsGiveTheSameAnswers(t *testing.T) {
	for suite, queries := range map[*Suite]int{TPCH: 22, TPCDS: 99} {
		t.Run(suite.Name, func(t *testing.T) {
			data, err := suite.Generate(t.Context(), 0.01, t.TempDir())
			require.NoError(t, err)
			require.Len(t, data.Queries, queries)
			native, err := data.OpenNative(t.Context())
			require.NoError(t, err)
			defer native.Close()
			parquet, err := data.OpenParquet(t.Context())
			require.NoError(t, err)
			defer parquet.Close()
			for _, q := range data.Queries {
				got, err := parquet.Query(t.Context(), q.SQL)
				require.NoError(t, err, q.Number)
				require.NoError(t, native.Check(t.Context(), q.SQL, got), q.Number)
			}
		})
	}
}
