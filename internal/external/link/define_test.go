package link

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/schema"
)

var links = []struct{ written, spelled, mode string }{
	{"Postgres://DB.example.com/a%20b%40c", "postgresql://db.example.com:5432/a%20b%40c", "verify-full"},
	{"mariadb://localhost", "mysql://localhost:3306", "disable"},
	{"tarn://[::1]:1/tarn", "tarn://[::1]:1/tarn", "disable"},
	{"kafka://127.0.0.1, b.example.com:9093", "kafka://127.0.0.1:9092,b.example.com:9093", "verify-full"},
}

func TestLinksAndTheirDefaults(t *testing.T) {
	for _, l := range links {
		var s schema.Server
		require.NoError(t, parseLink(&s, l.written))
		require.Equal(t, l.spelled, Spell(&s))
		require.Equal(t, l.mode, SSLMode(&s), l.written)
	}
}

func FuzzALinkIsSpelledAsItParses(f *testing.F) {
	for _, l := range links {
		f.Add(l.written)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var first, second schema.Server
		if parseLink(&first, text) == nil {
			require.NoError(t, parseLink(&second, Spell(&first)))
			require.Equal(t, first, second)
		}
	})
}
