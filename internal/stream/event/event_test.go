package event

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/jsontext"
)

var columns = map[string]types.Type{
	`"n"`: types.Decimal(9, 2, types.Declared), `"day"`: types.Of(types.Date), `"at"`: types.Of(types.Timestamptz), `"clock"`: types.Of(types.Time),
	`"data"`: types.Of(types.Bytea), `"doc"`: types.Of(types.JSON), `"days"`: types.Of(types.Date).ArrayOf(),
}

func newReader(debezium bool) *Reader {
	return &Reader{Debezium: debezium, TimeUnit: "ms", TypeOf: func(key string) (types.Type, bool) {
		t, found := columns[key]
		return t, found
	}}
}

// decoded has Debezium's images without a schema, and what each means; "" if it is refused.
var decoded = map[string]string{
	`{"n": {"scale": 2, "value": "z8c="}}`: `{"n":-12345e-2}`,
	`{"n": "12.5", "other": 1}`:            `{"n":"12.5"}`,
	`{"n": "MDk="}`:                        "",
	`{"at": -1, "clock": 45296007}`:        `{"at":"1969-12-31 23:59:59.999Z","clock":"12:34:56.007000000"}`,
	`{"at": 9223372036825200000}`:          `{"at":"infinity"}`,
	`{"at": 9000000000000000000}`:          "",
	`{"days": [0, null], "day": "x"}`:      `{"days":["1970-01-01",null],"day":"x"}`,
	`{"day": 1.5}`:                         "",
	`{"data": "AP8=", "doc": "[1]"}`:       `{"data":"\\x00ff","doc":[1]}`,
	`{"doc": "1, \"n\": 5"}`:               "",
}

func TestDebeziumsValues(t *testing.T) {
	for image, want := range decoded {
		e, err := newReader(true).Read(`{"op": "c", "after": ` + image + "}")
		require.Equal(t, want == "", err != nil, "%s: %v", image, err)
		require.Equal(t, want, e.After)
	}
}

func FuzzRead(f *testing.F) {
	for image := range decoded {
		f.Add(`{"op": "u", "op_type": "U", "before": ` + image + `, "after": ` + image + "}")
		f.Add(`{"schema": {"fields": [{"field": "after", "fields": [{"field": "at", "name": "io.debezium.time.NanoTimestamp"}]}]}, "payload": {"op": "c", "after": ` + image + "}}")
	}
	f.Fuzz(func(t *testing.T, message string) {
		for _, debezium := range []bool{false, true} {
			e, err := newReader(debezium).Read(message)
			for _, image := range []string{e.Before, e.After} {
				if err == nil && image != "" {
					require.NoError(t, jsontext.Validate(image))
				}
			}
		}
	})
}
