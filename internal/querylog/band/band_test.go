package band

import (
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

func TestLimitsCountCharacters(t *testing.T) {
	pair := func(name, value int) string {
		return strings.Repeat("é", name) + "=" + strings.Repeat("é", value) + ";"
	}
	_, err := Parse(pair(maxName, maxValue))
	require.NoError(t, err)
	for _, text := range []string{pair(maxName+1, 1), pair(1, maxValue+1), strings.Repeat(" ", maxBand+1)} {
		_, err := Parse(text)
		require.True(t, sqlerr.Is(err, sqlerr.ProgramLimitExceeded), "%v", err)
	}
}

func TestUpdatesCannotPassTheLimit(t *testing.T) {
	var b Band
	for i := range 7 {
		var err error
		b, err = b.Updated(Band{{strconv.Itoa(i), strings.Repeat("v", maxValue)}})
		require.NoError(t, err)
	}
	_, err := b.Updated(Band{{"0", "short"}, {"7", strings.Repeat("v", maxValue)}, {"8", strings.Repeat("v", maxValue)}})
	require.ErrorIs(t, err, errTooLong)
	require.Len(t, b[0].Value, maxValue, "a band never changes")
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"", "a=1;", " a = 1 ; B=;c=é", ";", "a;", "=1;", "a=1;A=2;", "a==;", "password=x;"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		b, err := Parse(text)
		if err != nil {
			require.NotEqual(t, sqlerr.InternalError, sqlerr.From(err).Code)
			return
		}
		require.LessOrEqual(t, utf8.RuneCountInString(b.String()), maxBand)
		again, err := Parse(b.String())
		require.NoError(t, err)
		require.Equal(t, b, again)
		same, err := b.Updated(b)
		require.NoError(t, err)
		require.Equal(t, b, same)
		for _, p := range b {
			value, found := b.Value(p.Name)
			require.True(t, found)
			require.Equal(t, p.Value, value)
		}
	})
}
