package worker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/tarn-db/tarn/internal/node/pool"
	"github.com/tarn-db/tarn/internal/node/pool/pooltest"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// The engine's wording is not a stable interface, so each rule is held to a query that provokes it.
func TestEngineErrorsAreReworded(t *testing.T) {
	p := pooltest.New(t, memory)
	datadriven.RunTest(t, "testdata/errors", func(_ *testing.T, d *datadriven.TestData) string {
		var out strings.Builder
		for query := range strings.SplitSeq(d.Input, "\n") {
			if _, err := p.Rows(&pool.Task{SQL: "SELECT " + query}); err == nil {
				out.WriteString("ok\n")
			} else {
				e := sqlerr.From(err)
				fmt.Fprintln(&out, strings.TrimSpace(fmt.Sprintf("%s %s  %s", e.Code, e.Message, e.Detail)))
			}
		}
		return out.String()
	})
}
