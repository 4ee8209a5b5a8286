package types_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// testCase is one line of a directive in testdata:
//
//	text|binary|zone [type=name] [modifiers=(n,...)] [fields=(from,to)] [array] [differs]
//
// The line is input, between ‹ and › where blanks matter. It is read as the type and printed as text
// or binary, or loaded as a zone. What is recorded is PostgreSQL's answer, unless the directive differs.
type testCase struct {
	command, input string
	typ            types.Type
	fields         []string
	differs        bool
}

const testZone = "America/New_York"

func testEnv(t require.TestingT) *types.Env {
	zone, err := types.LoadZone(testZone)
	require.NoError(t, err)
	return &types.Env{Zone: zone, Now: time.Date(2024, 3, 1, 2, 3, 4, 5000, time.UTC)}
}

func runCases(t *testing.T, run func(t *testing.T, c testCase) (outcome string, ran bool)) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			c := testCase{command: d.Cmd, differs: d.HasArg("differs")}
			name, modifiers := "text", []int(nil)
			d.MaybeScanArgs(t, "type", &name)
			d.MaybeScanArgs(t, "modifiers", &modifiers)
			d.MaybeScanArgs(t, "fields", &c.fields)
			var err error
			c.typ, err = types.Named(name, modifiers)
			require.NoError(t, err)
			c.typ.Array = d.HasArg("array")

			var out strings.Builder
			for line := range strings.SplitSeq(d.Input, "\n") {
				c.input = strings.Trim(line, "‹›")
				outcome, ran := run(t, c)
				if !ran {
					return d.Expected
				}
				fmt.Fprintf(&out, "%s  =>  %s\n", line, outcome)
			}
			return out.String()
		})
	})
}

func shown(text []byte) string {
	if len(text) == 0 || strings.TrimSpace(string(text)) != string(text) {
		return strconv.Quote(string(text))
	}
	return string(text)
}

// zoneProbe is an instant that shows a zone's offset.
const zoneProbe = "2024-07-01 12:00:00+00"

func TestCases(t *testing.T) {
	env := testEnv(t)
	runCases(t, func(t *testing.T, c testCase) (string, bool) {
		outcome, err := c.run(t, env)
		if err == nil {
			return outcome, true
		}
		failure := sqlerr.From(err)
		if c.differs {
			return strings.Join(strings.Fields(fmt.Sprintf("error %s: %s. %s %s", failure.Code, failure.Message, failure.Detail, failure.Hint)), " "), true
		}
		return "error " + string(failure.Code), true
	})
}

func (c testCase) run(t *testing.T, env *types.Env) (string, error) {
	if c.command == "zone" {
		zone, err := types.LoadZone(c.input)
		if err != nil {
			return "", err
		}
		again, err := types.LoadZone(zone.String())
		require.NoError(t, err)
		require.Equal(t, zone.String(), again.String())
		instant := types.Of(types.Timestamptz)
		v, err := types.ParseText(instant, zoneProbe, env)
		return fmt.Sprintf("%s, %s", zone, types.AppendText(nil, instant, v, &types.Env{Zone: again})), err
	}
	v, err := types.ParseText(c.typ, c.input, env)
	if c.fields != nil {
		v, err = types.ParseIntervalFields(c.input, c.fields[0], c.fields[1])
	}
	switch {
	case err != nil:
		return "", err
	case c.command == "binary":
		return fmt.Sprintf("%x", types.AppendBinary(nil, c.typ, v)), nil
	}
	return shown(types.AppendText(nil, c.typ, v, env)), nil
}
