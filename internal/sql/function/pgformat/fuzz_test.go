package pgformat

import (
	"strconv"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

func requireOutputOrRefusal(t *testing.T, output []byte, err error) {
	if err != nil {
		require.NotEqual(t, sqlerr.InternalError, sqlerr.From(err).Code, "%v", err)
	}
	require.True(t, utf8.Valid(output), "%q", output)
}

func FuzzTemplates(f *testing.F) {
	f.Add(`FXFMDDth "of" Month Y,YYY BC HH:MI:SS.FF3 a.m. TZ OF`, "1st of May 2,024 AD 01:02:03.456 p.m. PST -05:30", int64(1e15))
	f.Add("IYYY-IW-ID IDDD CC J RM WW W", "2024-05-3", int64(-1e9))
	f.Add("FMS9G990D099th", "-1,234.5", int64(-123456))
	f.Add("9.99EEEE", "", int64(9999))
	f.Add("RN", "mcmxcix", int64(1999))
	f.Fuzz(func(t *testing.T, template, text string, n int64) {
		if !utf8.ValidString(template) {
			return
		}
		times := CompileTime(template)
		requireOutputOrRefusal(t, times.AppendTimestamp(nil, n/64, time.UTC), nil)
		output, err := times.AppendInterval(nil, chrono.Span{Months: int32(n >> 32), Days: int32(n), Micros: n})
		requireOutputOrRefusal(t, output, err)
		_, err = times.ParseTimestamp(text, time.UTC)
		requireOutputOrRefusal(t, nil, err)

		numbers, err := CompileNumber(template)
		if requireOutputOrRefusal(t, nil, err); err != nil {
			return
		}
		output, err = numbers.AppendExact(nil, []byte(strconv.FormatInt(n, 10)+".995"))
		requireOutputOrRefusal(t, output, err)
		output, err = numbers.AppendFloat(nil, 1000/float64(n), 15)
		requireOutputOrRefusal(t, output, err)
		_, err = numbers.Parse(text)
		requireOutputOrRefusal(t, nil, err)
	})
}

func TestTimestampsSurviveCompleteTemplates(t *testing.T) {
	zone, err := chrono.LoadZone("Asia/Kathmandu")
	require.NoError(t, err)
	rapid.Check(t, func(r *rapid.T) {
		instant := rapid.Int64Range(0, chrono.DateOf(9999, 1, 1)*chrono.Day).Draw(r, "instant")
		for _, template := range []string{
			"YYYYMMDDHH24MISSUSTZHTZM", "Day, FMDDth Month Y,YYY AD HH12:MI:SS.FF6 a.m. OF", "IYYY-IW-ID SSSS.US OF", "J HH24 MI SS US OF", "YYYY DDD SSSS US OF",
		} {
			f := CompileTime(template)
			again, err := f.ParseTimestamp(string(f.AppendTimestamp(nil, instant, zone)), time.UTC)
			require.NoError(r, err)
			require.Equal(r, instant, again, template)
		}
	})
}
