package explain

import "strings"

// Rules names, under the last step, the planner's rules that changed its query.
func (w *Writer) Rules(names []string) {
	// Whether a rule pays depends on the rows of its tables.
	if len(names) > 0 && len(w.steps) > 0 && !w.Discreet {
		w.steps[len(w.steps)-1].say("planner rules: %s", strings.Join(names, ", "))
	}
}
