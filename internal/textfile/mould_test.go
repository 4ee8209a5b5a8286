package textfile

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/copyio"
)

// usualValues has, for each of some columns, values that settle its profile.
var usualValues = [][]string{
	{"7", "120", "-45", "0"},
	{"123456789012", "1", ""},
	{"123456789012345678", "5"},
	{"1.50", "-20.25", "3", "0.04"},
	{"1234567.12345678", "0.1234567890123", "12345678901.5"},
	{"1.234", "12"},
	{"2024-01-31", "1999-12-01", ""},
	{"2024-01-31 10:00:00Z"},
	{"true", "false"},
	{""},
	{"x", "some longer text", `"a, b"`, "é"},
}

var oddValues = []string{
	"", "-", "-0", "007", "-07", "00", "+1", "1.", ".5", "-.5", "1.5", "1.255", "1.2.3", "1e3", "1234", "12345678", "123456789", "1234567890123456",
	"12345678901.12345678", "12345678901234567890", "0.12345678901234567", " 1", "1 ", "1:", "1/", "1\xb1", "NA", "NaN", `"1"`, `"1,5"`,
	"2024-02-29", "2023-02-29", "1900-02-29", "2000-02-29", "2024-04-31", "2024-13-01", "2024-00-10", "2024-01-00", "0000-01-01", "2024-01-1", "2024-01-0:",
	"2024-0:-01", "2024/01/31", "2024.01-31", "2024-01-311", "2024-01-31 10:00", "01/02/2024", "x", "a\tb", "a\rb", "a\nb", "a\x00b", `a"b`, `""`, `"a""b"`,
	`"a\"`, `"a\",b"`, `"a"b`, ` "a,b"`, "\"a\nb\"", `"`, "1,2",
}

func surveyed(t *testing.T, l *Layout, data string, moulded bool) (found []findings) {
	err := copyio.Each(t.Context(), copyio.NewInput(strings.NewReader(data), "f", 1), l.Cutter(), func(_ *struct{}, b copyio.Block, turn *copyio.Turn) error {
		block := l.surveyCSV(b, turn, moulded)
		err := turn.Wait()
		if err == nil {
			found = append(found, block)
		}
		return err
	})
	require.NoError(t, err)
	return found
}

// TestMouldsChangeNoProfile puts each odd value late in each kind of column, in rows of several punctuations.
func TestMouldsChangeNoProfile(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	punctuations := []Layout{
		{Delimiter: ",", Quote: `"`}, {Delimiter: ",", Quote: `"`, Escape: `\`}, {Delimiter: "\t"}, {Delimiter: ";", Quote: `"`, CR: true},
		{Delimiter: " ", Quote: `"`, Trim: true, Null: "NA"},
	}
	for _, l := range punctuations {
		for _, usual := range usualValues {
			for _, odd := range oddValues {
				columns := make([][]string, 1+random.IntN(3))
				for i := range columns {
					columns[i] = usualValues[random.IntN(len(usualValues))]
				}
				at, newline := random.IntN(len(columns)), []string{"\n", "\r\n"}[random.IntN(2)]
				if columns[at] = usual; l.CR {
					newline = "\r"
				}
				var data strings.Builder
				for row := range 2*settledValues + 60 {
					cells := make([]string, len(columns))
					for i, values := range columns {
						cells[i] = values[random.IntN(len(values))]
					}
					switch row {
					case 2 * settledValues:
						cells[at] = odd
					case 2*settledValues + 30: // Its line is noted, and so shows a miscount.
						cells[random.IntN(len(cells))] = " late"
					}
					data.WriteString(strings.Join(cells, l.Delimiter) + newline)
				}
				l.Form, l.Fields, l.Required = CSV, make([]Field, len(columns)), len(columns)
				text := data.String()[:data.Len()-random.IntN(4)]
				require.Equal(t, surveyed(t, &l, text, false), surveyed(t, &l, text, true), "%q in column %d of %q, with %+v", odd, at, columns, l)
			}
		}
	}
}

func TestUsualRowsFitMoulds(t *testing.T) {
	l := &Layout{Form: CSV, Delimiter: ",", Quote: `"`, Fields: make([]Field, 5)}
	const row = "1234567890,-17.25,2024-12-31,in person,\"slowly, then\"\r\n"
	data := strings.Repeat(row, 2*settledValues)
	var moulds []mould
	for _, p := range surveyed(t, l, data, true)[0].profiles {
		moulds = append(moulds, p.mould())
	}
	for _, first := range []string{row, ",,,,\n", "0,3,2024-02-29,\"\",x\n"} {
		s := l.newSplitter(first+data, 1)
		require.True(t, s.passMouldedRow(moulds), first)
		require.Equal(t, len(first), s.Pos)
	}
}

func TestISODateWords(t *testing.T) {
	p := profile{barred: anyhow &^ asMoment, traits: withoutZone, typed: settledValues}
	for _, year := range []int{0, 1, 1900, 1996, 2000, 2023, 9999} {
		for rest := range 10_000 {
			text := fmt.Sprintf("%04d-%02d-%02d", year, rest/100, rest%100)
			_, _, _, ok := copyio.ISODate(copyio.WordAt(text, 0), text[8], text[9])
			require.Equal(t, p.fitting(text) > 0, ok, text)
		}
	}
}
