package pgformat

import (
	"strconv"
	"testing"
	"time"
)

// FuzzModels holds that no model and no text makes either direction panic.
func FuzzModels(f *testing.F) {
	for _, model := range []string{"FMDay, DDth Month RRRR", "FXDD-MON-YY HH:MI:SSXFF9 A.M. TZH:TZM", `DS"T"TS`, "J", "S$9,990.09", "99V9PR", "0XX", "9.9EEEE", "RN"} {
		f.Add(model, "09-JUN-25 01:02:03.5 P.M. +01:00", int64(-12345))
	}
	f.Fuzz(func(_ *testing.T, model, text string, n int64) {
		if format, err := CompileModel(model, 6); err == nil {
			_, _ = format.ParseModel(text, 20000, time.UTC)
			_, _ = format.ParseModel(string(format.AppendTimestamp(nil, n%1e17, time.UTC)), 20000, nil)
		}
		if m, err := CompileNumberModel(model); err == nil {
			printed, _ := m.Append(nil, strconv.AppendFloat(nil, float64(n)/1000, 'f', -1, 64))
			m.Parse(string(printed))
			m.Parse(text)
		}
	})
}
