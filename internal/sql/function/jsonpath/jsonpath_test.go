package jsonpath

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types/jsontext"
)

// FuzzPath checks that any path fails cleanly or gives jsonb. What paths mean is checked against PostgreSQL under test/.
func FuzzPath(f *testing.F) {
	for _, seed := range []string{
		`$.a[*] ? (@ > $n && !(@ == 3) || exists(@.b))`, `strict $.a[0 to last - 1, .5].type()`, `-$.**.size() % 2. / 3e1`,
		`$.* ? (@ like_regex "^\\w\u00e9" flag "iq" || @ starts with $"n")`, `($."a" < null) is unknown`, `$.a.abs()`, `$[`,
	} {
		f.Add(seed, `{"a": [1, -2.50, {"b": null}, [true]], "s": "xé"}`)
	}
	f.Fuzz(func(t *testing.T, text, doc string) {
		if !utf8.ValidString(text) || !utf8.ValidString(doc) {
			return
		}
		path, err := Compile(text)
		if err != nil {
			require.Contains(t, []sqlerr.Code{"42601", "0A000", "2201B", "54000", "54001"}, sqlerr.From(err).Code)
			return
		}
		if doc, err = jsontext.Normalize(doc); err != nil {
			return
		}
		items, err := path.Query(doc, `{"n": 1}`)
		for _, item := range items {
			normal, err := jsontext.Normalize(item)
			require.NoError(t, err)
			require.Equal(t, normal, item)
		}
		if err != nil {
			require.NotEqual(t, sqlerr.InternalError, sqlerr.From(err).Code)
			return
		}
		found, err := path.Exists(doc, `{"n": 1}`)
		require.NoError(t, err)
		require.Equal(t, len(items) > 0, found)
	})
}

func TestWorkIsBounded(t *testing.T) {
	path, err := Compile("$" + strings.Repeat("[0, 0]", 60) + ".a")
	require.NoError(t, err)
	_, err = path.Query("1", "{}")
	require.Equal(t, sqlerr.ProgramLimitExceeded, sqlerr.From(err).Code)
}

func TestWhatIsMissingIsRefused(t *testing.T) {
	for _, text := range []string{`$.keyvalue()`, `$.datetime("HH24")`, `$.**{2}`, `$."\x41"`} {
		_, err := Compile(text)
		require.Equal(t, sqlerr.FeatureNotSupported, sqlerr.From(err).Code, text)
	}
}
