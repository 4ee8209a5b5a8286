package explain

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// Lock adds a step for a LOCKING modifier that is not left to a [plan.Lock].
func (w *Writer) Lock(l ast.TableLock) {
	what := l.Kind + " " + strings.Join(l.Name.Parts, ".")
	if l.Kind == "row" {
		what = "every table that the statement reads"
	}
	switch {
	case l.Mode == "access":
		w.begin("The primary takes no lock for access: the statement reads a snapshot, and waits for nobody.")
	case l.NoWait:
		w.begin("The primary locks %s for %s, without waiting.", what, l.Mode)
	default:
		w.begin("The primary locks %s for %s.", what, l.Mode)
	}
}

// Otherwise adds the step that decides whether the insert of an upsert runs.
func (w *Writer) Otherwise() {
	w.begin("If step %d changed a row, the statement ends here.", w.last().number)
}

// Create adds the step of CREATE TABLE AS.
func (w *Writer) Create(s *ast.CreateTable) {
	if s.NoData {
		w.begin("The primary creates table %s from the columns of %s, and runs no other step.", s.Name.Last(), w.last().rows())
	} else {
		w.begin("The primary creates table %s, and inserts the rows of %s into it.", s.Name.Last(), w.last().rows())
	}
}

// Change adds the step that applies the rows of the last one. The outcome is nil unless it has run.
func (w *Writer) Change(m *plan.Modify, outcome *Outcome) {
	t, store := m.Target.Table, "OFS"
	if t.InBFS() {
		store = "BFS"
	}
	verb := [...]string{
		plan.Insert: "inserts the rows of %s into", plan.Update: "updates the rows of %s in",
		plan.Delete: "deletes the rows of %s from", plan.Merge: "merges the rows of %s into",
	}[m.Action]
	if t.Foreign != nil {
		if s := w.begin("The primary "+verb+" %s, which is foreign, and outside the transaction.", w.last().rows(), t.Name); outcome != nil {
			w.sayOutcome(s, *outcome)
		}
		return
	}
	s := w.begin("The primary "+verb+" %s, which is in %s.", w.last().rows(), t.Name, store)
	var indexes []*plan.Index
	if m.Target.Paths != nil {
		indexes = m.Target.Paths.Indexes
	}
	if c := m.Conflict; c != nil {
		action := "is skipped"
		if c.Set != nil {
			action = "updates the row that has it"
		}
		arbiters := each(c.Arbiters, func(i int) string { return indexName(t, indexes[i].Index) })
		s.say("A row whose key is taken%s %s.", prefixed(" in ", strings.Join(arbiters, " or ")), action)
	}
	sayLocks(s, m, indexes)
	for _, name := range maintained(m, indexes) {
		s.say("It maintains %s.", name)
	}
	for _, key := range m.Target.Parents {
		s.say("It tests the foreign key %s, and locks the key that it finds in %s for share.", key.Name, key.ParentTable.Name)
	}
	for _, key := range m.Target.Children {
		s.say("It upholds the foreign key %s of %s.", key.Name, key.ChildTable.Name)
	}
	if outcome != nil {
		s.say("It changed %s%s.", counted(outcome.Rows, "row"), w.in(outcome.Took))
	}
}

func sayLocks(s *step, m *plan.Modify, indexes []*plan.Index) {
	switch {
	case m.Action != plan.Insert:
		s.say("It locks each row for write, or the whole table if they prove to be many.")
	case slices.ContainsFunc(indexes, func(x *plan.Index) bool { return x.Unique }):
		s.say("It locks each unique key for write, or the whole table if they prove to be many.")
	default:
		s.say("It locks no row.")
	}
}

// maintained names the indexes, other than the table's own rows, whose entries a change can touch.
func maintained(m *plan.Modify, indexes []*plan.Index) (names []string) {
	t := m.Target.Table
	changes := func(place int) bool { return m.Action != plan.Update || slices.Contains(m.Assigned, place) }
	touches := func(x *plan.Index) bool {
		reads := func(e plan.Expr) bool {
			return e != nil && plan.Contains(e, func(part plan.Expr) bool {
				column, ok := part.(*plan.Column)
				return ok && changes(slices.Index(m.Target.Paths.Row, column))
			})
		}
		for _, field := range x.Include {
			if changes(t.IndexOfField(field)) {
				return true
			}
		}
		return reads(x.Condition) || slices.ContainsFunc(x.Exprs, reads)
	}
	moves := t.InBFS() && touches(indexes[0]) // Every entry holds the id of its row.
	for _, x := range indexes {
		if x.Index != t.Primary && (moves || touches(x)) {
			names = append(names, indexName(t, x.Index))
		}
	}
	for _, u := range m.Target.Upkeep {
		name := "the join index " + u.Index.Relation.Name + ", as the transaction commits"
		if (m.Action != plan.Update || slices.ContainsFunc(u.Places, changes)) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
