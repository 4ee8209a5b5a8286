// Package explain tells a plan as numbered steps in plain words.
//
// Lines are broken between phrases and never by their length, so that whoever searches the text
// for a name or a term such as single-AMP finds it on one line. Nothing here can fail.
package explain

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/planner"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Writer collects the steps of one statement, in the order that they run.
type Writer struct {
	Env                   *types.Env
	Estimates, Times, SQL bool // What to tell beside the steps themselves.
	Discreet              bool // Tell no figure that depends on the rows of a table.

	steps  []*step
	spools int
	parts  map[*plan.Part]string // The spool of each.
}

type step struct {
	number int
	lines  []string
	spool  string // That which holds its rows, if any does.
}

func (s *step) say(format string, args ...any) {
	s.lines = append(s.lines, fmt.Sprintf(format, args...))
}

// rows names the step's rows as another's input.
func (s *step) rows() string {
	if s.spool != "" {
		return s.spool
	}
	return fmt.Sprintf("step %d", s.number)
}

func (w *Writer) begin(format string, args ...any) *step {
	s := &step{number: len(w.steps) + 1}
	s.say(format, args...)
	w.steps = append(w.steps, s)
	return s
}

func (w *Writer) last() *step { return w.steps[len(w.steps)-1] }

func (w *Writer) newSpool() string {
	w.spools++
	return fmt.Sprintf("Spool %d", w.spools)
}

// Keep says that the rows of the last step are those of a part.
func (w *Writer) Keep(p *plan.Part) {
	s := w.last()
	switch {
	case s.spool == "":
		s.spool = w.newSpool()
		s.say("The rows go into %s, which is built locally%s.", s.spool, prefixed(", as ", p.Name))
	case p.Name != "":
		s.say("%s is kept as %s.", s.spool, p.Name)
	}
	w.name(p, s.spool)
}

func (w *Writer) name(p *plan.Part, spool string) {
	if w.parts == nil {
		w.parts = map[*plan.Part]string{}
	}
	w.parts[p] = spool
}

// Lines returns the text. If returnsRows, it ends by saying that the last step's go to the client.
func (w *Writer) Lines(returnsRows bool) (lines []string) {
	width := len(fmt.Sprint(len(w.steps)))
	for _, s := range w.steps {
		lines = append(lines, fmt.Sprintf("%*d) %s", width, s.number, s.lines[0]))
		for _, line := range s.lines[1:] {
			lines = append(lines, strings.Repeat(" ", width+2)+line)
		}
	}
	if returnsRows {
		return append(lines, fmt.Sprintf("-> The rows of %s are sent to the client.", w.last().rows()))
	}
	return append(lines, "-> No rows are sent to the client.")
}

// printer names columns by their tables if the plan has more than one.
func (w *Writer) printer(root plan.Node) plan.Printer {
	names, stored, tables := map[*plan.Column]string{}, map[*plan.Column]string{}, map[string]bool{}
	plan.EachScan(root, func(scan *plan.Scan) {
		name, columns := cmp.Or(scan.Alias, scan.Table.Name), scan.Columns
		if tables[name] = true; scan.Paths != nil {
			columns = slices.Concat(columns, scan.Paths.Row) // A key that only an access tests is not among the scan's.
		}
		for _, c := range columns {
			names[c] = name + "." + c.Name
		}
		if scan.Table.JoinIndex != nil && scan.Paths != nil { // The query knows them by their tables' names.
			for i, c := range scan.Paths.Row {
				stored[c] = scan.Table.Columns[i].Name
				names[c] = name + "." + stored[c]
			}
		}
	})
	if len(tables) < 2 {
		names = stored
	}
	return plan.Printer{Env: w.Env, Names: names}
}

// longestName bounds what spellOut writes, as each projection may use the one before twice.
const longestName = 200

// spellOut names each computed column by its expression, for steps that do not tell of the projection that made it.
func spellOut(p plan.Printer, root plan.Node) {
	var projections []*plan.Project
	plan.Walk(root, func(n plan.Node) {
		if project, ok := n.(*plan.Project); ok {
			projections = append(projections, project)
		}
	})
	for _, project := range slices.Backward(projections) {
		for i, e := range project.Exprs {
			if _, constant := e.(*plan.Const); constant || !isQuiet(e) {
				continue
			}
			text := p.Expr(e)
			if _, plain := e.(*plan.Column); !plain {
				text = "(" + text + ")"
			}
			if len(text) <= longestName {
				p.Names[project.Columns[i]] = text
			}
		}
	}
}

func (w *Writer) expect(s *step, e planner.Estimate, each string) {
	if w.Estimates && !w.Discreet {
		rows := int64(math.Round(e.Rows))
		if e.Rows > 0 {
			rows = max(rows, 1)
		}
		s.say("We expect %s%s, with %s confidence.", counted(rows, "row"), each, e.Confidence)
	}
}

// in returns the end of a sentence that says how long something took.
func (w *Writer) in(took time.Duration) string {
	if !w.Times {
		return ""
	}
	return fmt.Sprintf(" in %.3f ms", took.Seconds()*1000)
}

func counted(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

// listed joins items as a sentence does.
func listed(items []string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
}

func each[T any](items []T, text func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return texts
}
