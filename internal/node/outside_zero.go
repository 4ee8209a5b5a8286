package node

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// refusingZeros returns a step that fails rather than give text with a zero byte, which Parquet can hold and Tarn cannot.
// The result is tested, and not the scans: their conditions then still reach the files, and most queries give far fewer values than they read.
func refusingZeros(s *step.Step) *step.Step {
	if !slices.ContainsFunc(s.Scans, func(scan step.Scan) bool { return scan.Outside != nil && scan.Outside.Format == "" }) {
		return s
	}
	var names, tested []string
	for i, t := range s.Result {
		name := fmt.Sprintf("given%d", i)
		if names = append(names, name); withoutZeros(name, t) != name {
			tested = append(tested, withoutZeros(name, t)+" AS "+name)
		}
	}
	if tested == nil {
		return s
	}
	refusing := *s
	refusing.SQL = fmt.Sprintf("SELECT * REPLACE (%s) FROM (%s) given(%s)", strings.Join(tested, ", "), s.SQL, strings.Join(names, ", "))
	return &refusing
}

// withoutZeros returns a value, which fails if it is text with a zero byte.
func withoutZeros(value string, t types.Type) string {
	if t.Element().Engine() != types.Of(types.Text).Engine() {
		return value
	}
	text := value
	if t.Array {
		text = "list_aggregate(" + value + ", 'string_agg', '')"
	}
	return fmt.Sprintf("CASE WHEN contains(%s, chr(0)) THEN %s ELSE %s END", text,
		refusal(sqlerr.CharacterNotInRepertoire, t, "a string has a zero byte, which text cannot hold; bytea can"), value)
}
