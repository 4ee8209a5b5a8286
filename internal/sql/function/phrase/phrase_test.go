package phrase_test

import (
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/function/phrase"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var money = types.Decimal(9, 3, types.Declared)

func TestNumbersAreLaidOut(t *testing.T) {
	for _, c := range [][3]string{
		{"", "0.5", "       .500"},
		{"", "-123456.789", "-123456.789"},
		{"$$9.99", "0.069", " $0.07"},
		{"$$9.99", "1.345", " $1.34"},
		{"$$9.99", "1.355", " $1.36"},
		{"$$9.99", "1095", "******"},
		{"$(5).9(2)", "1", "   $1.00"},
		{"ZZ,ZZ9.99", "1095", " 1,095.00"},
		{"ZZ,ZZ9.99", "95", "    95.00"},
		{"ZZZ.ZZ", "0", "      "},
		{"ZZZ.ZZ", "0.03", "   .03"},
		{"999V99", "128.457", "12846"},
		{"99-999", "12345", "12-345"},
		{"99:99:99", "90807", "09:08:07"},
		{"+++9", "5", "  +5"},
		{"---,--9", "-1234", " -1,234"},
		{"---,--9", "-234", "   -234"},
		{"--$$9.99", "-4.5", "  -$4.50"},
		{"9999-", "-12", "0012-"},
		{"9999", "-12", "0012"},
		{"Z9.9%", "7.25", " 7.2%"},
		{"G9(7)D99", "1234.5", "0,001,234.50"},
		{"Z9BC", "5", " 5 USD"},
		{"9.99E99", "1095", "1.10E03"},
		{"-9.9E-9", "-0.0999", "-1.0E-1"},
		{"FN9", "-0.50", "-.5"},
	} {
		if c[0] == "" {
			c[0] = phrase.Default(money)
		}
		p, err := phrase.Compile(c[0], money)
		require.NoError(t, err)
		v, err := types.ParseText(money, c[1], nil)
		require.NoError(t, err)
		got, err := p.Append(nil, v, nil)
		require.NoError(t, err)
		require.Equal(t, c[2], string(got), "%s by %s", c[1], c[0])
	}
}

// FuzzPhrases holds that a number has its phrase's width, and that a date which is printed whole reads back.
func FuzzPhrases(f *testing.F) {
	for _, format := range []string{"", "--(I).9(F)", "G$$$9D99-", "+9.9E-99", "ZZV9", "X(3)", "YYYY-MM-DD", "E3,bDDbM4bY4", "YYYYDDDBHH:MI:SSDS(F)BTZ", "9(", "S("} {
		f.Add(format, int64(20248), "2025-06-09")
		f.Add(format, int64(-5), " $1,2.5e1- ")
	}
	f.Fuzz(func(t *testing.T, format string, n int64, text string) {
		for _, of := range []types.Type{money, types.ByteInt, types.Of(types.Int8), types.Of(types.Float8), types.Of(types.Text),
			types.Of(types.Date), types.Of(types.Time), types.Of(types.Timestamp), types.Of(types.Timestamptz)} {
			compiled, err := phrase.Compile(format, of)
			if err != nil {
				continue
			}
			v := types.NewInt(n)
			switch {
			case of.Is(types.Time):
				v = types.NewInt(int64(uint64(n) % 86400e6))
			case of.Is(types.Date):
				v = types.NewInt(int64(int32(n)))
			case of.IsString():
				v = types.NewString(text)
			}
			printed, err := compiled.Append(nil, v, time.UTC)
			switch p := compiled.(type) {
			case *phrase.Number:
				require.NoError(t, err)
				require.True(t, p.Width() == 0 || p.Width() == utf8.RuneCount(printed), "%q", printed)
				_, _ = p.Read(text)
			case *phrase.Time:
				_, _ = p.Read(text, time.UTC)
				if back, readErr := p.Read(string(printed), time.UTC); err == nil && readErr == nil && p.Pattern() != "" {
					again, err := p.Append(nil, back, time.UTC)
					require.NoError(t, err)
					require.Equal(t, string(printed), string(again))
				}
			}
		}
	})
}
