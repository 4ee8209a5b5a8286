package advice

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

func (a *adviser) quote(name string) string { return parser.QuoteIdentIn(a.binder.Dialect, name) }

// columnName is empty if the column has been dropped, or is a hidden one.
func (a *adviser) columnName(f field) string {
	t := a.Relation(f.Table)
	if at := t.IndexOfField(f.ID); at >= 0 {
		return t.Columns[at].Name
	}
	return ""
}

// unused returns a name that is not taken, and is much like the one that is wanted.
func unused(wanted string, taken func(string) bool) string {
	const room = schema.MaxNameLength - len("_1000")
	wanted = strings.ToValidUTF8(wanted[:min(len(wanted), room)], "")
	name := wanted
	for n := 2; taken(name); n++ {
		name = wanted + "_" + strconv.Itoa(n)
	}
	return name
}

// queryOf returns the query of an index, and the names of its keys. It reports false if a column is gone.
func (a *adviser) queryOf(s *shape) (query string, keys []string, whole bool) {
	whole = true
	alias := func(table schema.ID) string { return "t" + strconv.Itoa(slices.Index(s.Tables, table)+1) }
	reference := func(f field) string {
		name := a.columnName(f)
		if whole = whole && name != ""; len(s.Tables) == 1 {
			return a.quote(name)
		}
		return alias(f.Table) + "." + a.quote(name)
	}
	var names, items, groups, tables, joins []string
	list := func(t term, wanted string) {
		item, name := t.spell(reference), wanted
		if taken := func(name string) bool { return slices.Contains(names, name) }; !t.isField() || taken(name) {
			name = unused(wanted, taken)
			item += " AS " + a.quote(name)
		}
		names, items = append(names, name), append(items, item)
	}
	for i, t := range slices.Concat(s.Keys, s.Values) {
		if groups = append(groups, strconv.Itoa(i+1)); t.isField() {
			list(t, a.columnName(t.Fields[0]))
		} else {
			list(t, "computed")
		}
	}
	for _, t := range s.Measures {
		function, argument, _ := strings.Cut(t.Text, "(")
		switch {
		case function == "count" && slices.ContainsFunc(s.Measures, func(m term) bool { return m.Text == "sum("+argument && slices.Equal(m.Fields, t.Fields) }):
			// An index counts whatever it sums.
		case t.Fields == nil:
			list(t, function+"_rows")
		default:
			list(t, function+"_"+a.columnName(t.Fields[0]))
		}
	}
	for _, id := range s.Tables {
		t := a.Relation(id)
		if tables = append(tables, a.quote(a.SchemaName(t))+"."+a.quote(t.Name)); len(s.Tables) > 1 {
			tables[len(tables)-1] += " " + alias(id)
		}
	}
	for _, t := range s.Joins {
		joins = append(joins, t.spell(reference))
	}
	if !s.isGrouped() {
		groups = nil
	}
	query = clause("SELECT ", items, ", ") + clause(" FROM ", tables, ", ") + clause(" WHERE ", joins, " AND ") + clause(" GROUP BY ", groups, ", ")
	return query, names[:len(s.Keys)], whole
}

func clause(start string, items []string, separator string) string {
	if len(items) == 0 {
		return ""
	}
	return start + strings.Join(items, separator)
}

// describe names a proposal after its largest table, and apart from the earlier ones.
func (a *adviser) describe(p *Proposal, earlier []*Proposal) {
	s := p.shape
	largest := a.Relation(slices.MaxFunc(s.Tables, func(x, y schema.ID) int { return cmp.Compare(a.statistics[x].Rows, a.statistics[y].Rows) }))
	for _, id := range s.Tables {
		p.Tables = append(p.Tables, a.Relation(id).Name)
	}
	query, keys, _ := a.queryOf(s)
	wanted := largest.Name
	micros := storeMicros
	switch {
	case s.isGrouped():
		p.Kind, micros, wanted = "aggregate", groupMicros, wanted+"_totals"
	case len(s.Tables) > 1:
		p.Kind = "multi-table"
	default:
		p.Kind = "single-table"
	}
	p.Upkeep = float64(micros+joinMicros*(len(s.Tables)-1)) / 1e6
	p.Schema = a.SchemaName(largest)
	p.Name = unused(wanted+clause("_by_", keys, "_"), func(name string) bool {
		return a.Taken(largest.Schema, name) || slices.ContainsFunc(earlier, func(other *Proposal) bool { return other.Name == name })
	})
	p.DDL = fmt.Sprintf("CREATE JOIN INDEX %s.%s AS %s", a.quote(p.Schema), a.quote(p.Name), query)
	for i, key := range keys {
		keys[i] = a.quote(key)
	}
	if len(keys) > 0 {
		p.DDL += " PRIMARY INDEX (" + strings.Join(keys, ", ") + ")"
	}
}
