package check

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/shell"
)

// commonest is how many kinds of finding the summary lists.
const commonest = 10

var labels = [...]string{Differs: "differs", Missing: "missing", Refused: "refused", Unparsed: "not understood"}

// tally counts units by their worst verdict.
type tally [Unparsed + 1]int

func (t tally) total() (n int) {
	for _, count := range t {
		n += count
	}
	return n
}

// share never rounds up, so that 100% means all.
func (t tally) share(count int) string {
	return fmt.Sprintf("%d (%.1f%%)", count, float64(1000*count/t.total())/10)
}

// Report prints each finding and then the totals. It reports whether everything would run.
func (c *Checker) Report(out io.Writer) (runs bool, err error) {
	if len(c.units) == 0 {
		return false, fmt.Errorf("found no SQL; in a folder, only files that end in %s are read", strings.Join(append(sqlExtensions, shellExtensions...), " "))
	}
	var text strings.Builder
	var statements, commands tally
	kinds, runs := map[string]int{}, true
	for _, u := range c.units {
		worst := Runs
		for _, f := range u.findings {
			if !c.defined[f.function] {
				kind := labels[f.Verdict] + ": " + f.Message
				fmt.Fprintf(&text, "%s:%d: %s\n", u.file, f.Line, kind)
				kinds[kind]++
				worst = max(worst, f.Verdict)
			}
		}
		if runs = runs && worst <= Differs; u.command {
			commands[worst]++
		} else {
			statements[worst]++
		}
	}
	listCommonest(&text, kinds)
	fmt.Fprintf(&text, "Files: %d\n", c.files)
	statements.print(&text, "Statements")
	commands.print(&text, "Dot commands")
	_, err = io.WriteString(out, shell.Harmless(text.String()))
	return runs, err
}

func listCommonest(out io.Writer, kinds map[string]int) {
	sorted := slices.SortedFunc(maps.Keys(kinds), func(a, b string) int { return cmp.Or(kinds[b]-kinds[a], strings.Compare(a, b)) })
	if len(sorted) > 0 && kinds[sorted[0]] > 1 {
		fmt.Fprintln(out, "\nMost frequent:")
		for _, kind := range sorted[:min(len(sorted), commonest)] {
			fmt.Fprintf(out, "%7d  %s\n", kinds[kind], kind)
		}
	}
	if len(sorted) > 0 {
		fmt.Fprintln(out)
	}
}

func (t tally) print(out io.Writer, title string) {
	if t.total() == 0 {
		return
	}
	fmt.Fprintf(out, "%s: %d\n  parse: %s\n  run as they are: %s\n", title, t.total(), t.share(t[Runs]+t[Differs]+t[Missing]), t.share(t[Runs]))
	for verdict, meaning := range [...]string{Differs: "run with a difference", Missing: "name something missing", Refused: "are refused", Unparsed: "are not understood"} {
		if meaning != "" && t[verdict] > 0 {
			fmt.Fprintf(out, "  %s: %s\n", meaning, t.share(t[verdict]))
		}
	}
}
