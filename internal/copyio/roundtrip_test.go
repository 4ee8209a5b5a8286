package copyio

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var punctuations = []string{
	"", "(header, delimiter '|')", "(format csv)", "(format csv, header, null 'NULL')", "(format binary)",
	`(format csv, delimiter '-', quote '''', escape '\')`, "(format csv, delimiter ' ', encoding 'gb18030')",
}

func encode(o *Options, columns []schema.Column, rows ...[]types.Value) ([]byte, error) {
	e := NewEncoder(o, columns, env)
	data := e.AppendHeader(nil)
	for _, row := range rows {
		data = e.AppendRow(data, row)
	}
	return e.AppendTrailer(data), e.Err()
}

func TestEncode(t *testing.T) {
	columns := columnsOf(t, `n int, "a,b" text`)
	rows := [][]types.Value{{types.NewInt(1), types.NewString("é\t\"\\\n")}, {types.Null, types.NewString("")}}
	for options, want := range map[string]string{
		"":                               "1\té\\t\"\\\\\\n\n\\N\t\n",
		"csv header":                     "n,\"a,b\"\n1,\"é\t\"\"\\\n\"\n,\"\"\n",
		`csv escape '\' force quote n`:   "\"1\",\"é\t\\\"\\\\\n\"\n,\"\"\n",
		"encoding 'latin1' null 'none' ": "1\t\xe9\\t\"\\\\\\n\nnone\t\n",
		"binary": binarySignature + "\x00\x00\x00\x00\x00\x00\x00\x00" +
			"\x00\x02\x00\x00\x00\x04\x00\x00\x00\x01\x00\x00\x00\x06é\t\"\\\n" + "\x00\x02\xff\xff\xff\xff\x00\x00\x00\x00" + "\xff\xff",
	} {
		data, err := encode(mustOptions(t, options, false, columns), columns, rows...)
		require.NoError(t, err)
		require.Equal(t, want, string(data), options)
	}
	_, err := encode(mustOptions(t, "encoding 'koi8r'", false, columns), columns, rows...)
	require.EqualError(t, err, `encoding KOI8R has no character "é"`)
}

func TestRoundTrip(t *testing.T) {
	spellings := map[string]string{
		"text":          `[a,"'\\. |\n\r\t\x01Né-]{0,12}|\\\.|\\N|NULL`,
		"char(3)":       `[aé ]{0,3}`,
		"smallint":      `-?[0-2]?[0-9]{1,4}`,
		"bigint":        `-?[0-8]?[0-9]{1,18}`,
		"numeric(6,2)":  `-?[0-9]{1,4}\.[0-9]{0,2}`,
		"numeric(30,4)": `-?[0-9]{1,26}\.[0-9]{4}`,
		"float8":        `-?[0-9]\.[0-9]{1,9}e-?[0-9]{1,2}|NaN`,
		"date":          `[12][0-9]{3}-0[1-9]-1[0-9]|infinity`,
		"timestamptz":   `20[0-9]{2}-1[0-2]-0[1-9] 1[0-9]:30:00\.[0-9]{1,6}\+02`,
		"bytea":         `\\x([0-9a-f]{2}){0,4}`,
		"bool":          `t|f`,
	}
	names := rapid.SampledFrom(slices.Sorted(maps.Keys(spellings)))
	rapid.Check(t, func(r *rapid.T) {
		typeNames := rapid.SliceOfN(names, 1, 4).Draw(r, "types")
		var columns []schema.Column
		for i, name := range typeNames {
			columns = append(columns, columnsOf(t, fmt.Sprintf("c%d %s", i, name))...)
		}
		rows := make([][]types.Value, rapid.IntRange(0, 8).Draw(r, "rows"))
		for i := range rows {
			rows[i] = make([]types.Value, len(columns))
			for j, c := range columns {
				if rapid.IntRange(0, 4).Draw(r, "null") < 4 {
					var err error
					rows[i][j], err = types.ParseText(c.Type, rapid.StringMatching(spellings[typeNames[j]]).Draw(r, "value"), env)
					require.NoError(r, err)
				}
			}
		}
		for _, options := range punctuations {
			o := mustOptions(t, options, true, columns)
			data, err := encode(o, columns, rows...)
			require.NoError(r, err)
			got, err := load(bytes.NewReader(data), o, columns, rapid.IntRange(1, 200).Draw(r, "block"))
			require.NoError(r, err, "%s %q", options, data)
			require.Len(r, got, len(rows), "%s %q", options, data)
			for i, row := range rows {
				_, values, _ := strings.Cut(got[i], ": ")
				require.Equal(r, showRow(columns, row), values, "%s %q", options, data)
			}
		}
	})
}

// FuzzDecode checks that any input gives rows or a user's error, whatever the size of a block.
func FuzzDecode(f *testing.F) {
	var tables [][]schema.Column
	for _, definitions := range []string{"a text", "a int, b text", "a varchar(3), b numeric(4,2) not null, c date", ""} {
		tables = append(tables, columnsOf(f, definitions))
	}
	for i, options := range punctuations {
		data, err := encode(mustOptions(f, options, true, tables[1]), tables[1], []types.Value{types.NewInt(-1), types.NewString("a\"\n\\")})
		require.NoError(f, err)
		f.Add(string(data), uint8(i), uint8(1), uint8(3))
		for j, input := range []string{"\xff\xfea\x00\r\x00", "sep=;\r\na;b\r\n1;x\r\n\\.\r\n", "title\n\na|b|c\nx|1.5|2024-01-31\n||\n", "\n\n"} {
			f.Add(input, uint8(i), uint8(j), uint8(j))
		}
	}
	f.Fuzz(func(t *testing.T, input string, punctuation, table, blockSize uint8) {
		columns := tables[int(table)%len(tables)]
		o := mustOptions(t, punctuations[int(punctuation)%len(punctuations)], true, columns)
		rows, err := load(strings.NewReader(input), o, columns, BlockBytes)
		require.False(t, sqlerr.Is(err, sqlerr.InternalError), err)
		require.True(t, utf8.ValidString(outcome(rows, err)))
		cutRows, cutErr := load(strings.NewReader(input), o, columns, int(blockSize)+1)
		if err == nil {
			require.NoError(t, cutErr)
			require.Equal(t, rows, cutRows)
		} else {
			require.EqualError(t, cutErr, err.Error()) // A hint may look past its row.
		}
	})
}

// FuzzShortcuts holds the shortcuts to the meaning that types.ParseText gives a field.
func FuzzShortcuts(f *testing.F) {
	for _, text := range []string{
		"0", "-0", "-", "007", "9999", "32768", "-32768", "999999999", "2147483648", "9223372036854775808", "18446744073709551617",
		"1.", ".5", "-.", "99.99", "99.995", "100", "1.2.3", "1e1", " 1", "ab ", "abc  ", "éé", "abcd", "2024-02-29", "2023-02-29 10:00:00+01",
	} {
		f.Add(text)
	}
	columns := columnsOf(f, `a smallint, a int, a bigint, a numeric(4,2), a numeric(2,2), a numeric(18,0), a numeric(18,9),
		a char(3), a varchar(3), a text, a date, a timestamp, a timestamptz`)
	o := mustOptions(f, "", true, columns[:1])
	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsAny(text, "\t\r\n\\") || strings.HasPrefix(text, "\ufeff") || !utf8.ValidString(text) {
			return
		}
		for i, c := range columns {
			rows, err := load(strings.NewReader(text+"\n"), o, columns[i:i+1], BlockBytes)
			if want, wantErr := types.ParseText(c.Type, text, env); wantErr != nil {
				require.True(t, sqlerr.Is(err, sqlerr.From(wantErr).Code), "%s: %v", c.Type, err)
			} else {
				require.Equal(t, []string{"1: " + showRow(columns[i:], []types.Value{want})}, rows, c.Type)
			}
		}
	})
}
