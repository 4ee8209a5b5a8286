package hudi

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/types"
)

func TestProperties(t *testing.T) {
	require.Equal(t, properties{"a": "x:y=z", "b c": "é\t", "long": "one two", "bare": ""},
		parseProperties("#a=comment\\\r\n a = x\\:y=z\r\nb\\ c:\\u00e9\\t\nlong one \\\n   two\nbare"))
}

func FuzzProperties(f *testing.F) {
	f.Add("a=b\\\n\\u00")
	f.Fuzz(func(t *testing.T, text string) {
		var escaped strings.Builder
		for _, unit := range utf16.Encode([]rune(text)) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
		require.Equal(t, string([]rune(text)), parseProperties(text + "\n\nlast=" + escaped.String())["last"])
	})
}

func FuzzColumns(f *testing.F) {
	f.Add(`{"fields":[{"name":"a","type":["null",{"type":"fixed","name":"n.f","logicalType":"decimal","precision":9}]},{"name":"b","type":"n.f"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		columns, _ := avroColumns(text)
		for _, c := range columns {
			require.NotEqual(t, types.Unknown, c.Type.Kind)
		}
	})
}
