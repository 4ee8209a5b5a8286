// Package demo is a tour of Tarn, given through the wire like any client's work.
//
// The tour is the list [parts]; a feature joins it with an entry there. It owns
// schema demo, whose tables it replaces, so it can run again on the same data.
// Its data is the same on every run, and it stops at the first error.
package demo

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/tarn-db/tarn/internal/shell"
)

// part is one stop of the tour. It may rely on the parts before it.
type part struct {
	title string
	play  func(context.Context, *stage) error
}

var parts = []part{
	{"Two years of a small retailer, made by SQL", makeRetail},
	{"A star join", showing(starJoin)},
	{"A window: each quarter against the one before", showing(quarterlyGrowth)},
	{"A rollup", showing(rollup)},
	{"Pruning: sales is ordered by day, so a week reads one object", showing(pruning)},
	{"A transaction, and time travel to before it", travelInTime},
	{"UNDROP", showing(undrop...)},
	{"A row table: lookups by key, and a macro that changes both stores in one transaction", showing(rowTable...)},
	{"A join index: a lookup in the lake that reads no object", showing(joinIndex...)},
}

// stage is what a part plays on.
type stage struct {
	shell *shell.Shell
	out   io.Writer
}

// Run gives the tour. The shell prints the results, so out must lead to the same place.
func Run(ctx context.Context, sh *shell.Shell, out io.Writer) error {
	for i, p := range parts {
		fmt.Fprintf(out, "\n== %d. %s\n", i+1, p.title)
		if err := p.play(ctx, &stage{sh, out}); err != nil {
			return fmt.Errorf("part %d of the demo: %w", i+1, err)
		}
	}
	return nil
}

// show prints each statement, and then its result and timing.
func (s *stage) show(ctx context.Context, statements ...string) error {
	for _, sql := range statements {
		fmt.Fprintf(s.out, "\n=> %s;\n", strings.ReplaceAll(sql, "\n", "\n   "))
		if err := s.shell.Run(ctx, sql); err != nil {
			return err
		}
	}
	return nil
}

func showing(statements ...string) func(context.Context, *stage) error {
	return func(ctx context.Context, s *stage) error { return s.show(ctx, statements...) }
}

// prepare runs statements without showing them.
func (s *stage) prepare(ctx context.Context, statements ...string) error {
	for _, sql := range statements {
		if _, err := s.shell.Query(ctx, sql); err != nil {
			return err
		}
	}
	return nil
}
