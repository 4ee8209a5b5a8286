package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// retrieve says what a scan of BFS reads, and how many AMPs take part.
func retrieve(scan *plan.Scan) string {
	if scan.Table.System {
		return "a dictionary retrieve from " + tableOf(scan)
	}
	reach := reachOf(scan)
	article := "a"
	if reach == "all-AMPs" {
		article = "an"
	}
	return fmt.Sprintf("%s %s retrieve from %s%s", article, reach, partitionsOf(scan), tableOf(scan))
}

func tableOf(scan *plan.Scan) string {
	switch {
	case scan.Table.JoinIndex != nil:
		return "join index " + scan.Table.Name
	case scan.Alias != "" && scan.Alias != scan.Table.Name:
		return scan.Table.Name + " (" + scan.Alias + ")"
	}
	return scan.Table.Name
}

func reachOf(scan *plan.Scan) string {
	a := scan.Access
	switch {
	case scan.Table.InBFS() && scan.Table.Distribution.Kind == "replication":
		return "single-AMP"
	case a == nil || len(a.Index.Hashed) == 0 || slices.Max(a.Index.Hashed) >= len(a.Matches):
		return "all-AMPs"
	case slices.ContainsFunc(a.Index.Hashed, func(key int) bool { return a.Matches[key].Any }):
		return "group-AMPs"
	case a.Index.Index == scan.Table.Primary, a.Index.Kind == schema.SingleTableJoin && !a.Fetch:
		return "single-AMP"
	case a.Unique():
		return "two-AMP"
	}
	return "group-AMPs" // One AMP has the entries, and their rows lie anywhere.
}

func partitionsOf(scan *plan.Scan) string {
	if scan.Paths == nil || scan.Paths.Partitions == nil || !scan.Table.InBFS() {
		return ""
	}
	a, all := scan.Access, int64(scan.Paths.Partitions.Count())
	surviving := all
	switch {
	case a == nil:
	case a.Index.Index != scan.Table.Primary:
		return ""
	case a.Matches[0].Value != nil:
		ids, known := a.Matches[0].Value.(*plan.Const)
		if !known {
			return fmt.Sprintf("some partitions of %d, chosen as it runs, in ", all)
		}
		surviving = int64(len(ids.Value.Elements()))
	}
	return someOf(surviving, all) + " in "
}

func someOf(partitions, all int64) string {
	if partitions == 1 {
		return fmt.Sprintf("a single partition of %d", all)
	}
	return fmt.Sprintf("%d partitions of %d", partitions, all)
}

// sayPath continues the sentence of retrieve, up to its last comma.
func sayPath(s *step, p plan.Printer, scan *plan.Scan) {
	a := scan.Access
	if a == nil || a.Index.Index == scan.Table.Primary && !a.Keyed() && !a.Ordered {
		s.say("by way of an all-rows scan,")
		return
	}
	if scan.Table.System {
		s.say("by way of a lookup where %s,", keyConditions(p, scan)[0])
		return
	}
	s.say("by way of %s%s,", indexName(scan.Table, a.Index.Index), prefixed(", where ", strings.Join(keyConditions(p, scan), " and ")))
	switch {
	case a.Reverse:
		s.say("in the reverse of its order, which spares a sort,")
	case a.Ordered:
		s.say("in its order, which spares a sort,")
	}
	switch {
	case a.Fetch:
		s.say("and then by the id of each row,")
	case a.Index.Index != scan.Table.Primary:
		s.say("which covers the query, so that the table is not read,")
	}
}

func indexName(t *schema.Relation, index *schema.Index) string {
	var kind string
	if index.Where != nil {
		kind = "sparse "
	}
	if index.Unique {
		kind += "unique "
	}
	switch {
	case index == t.Primary:
		return "the " + kind + "primary index"
	case index.Kind == schema.SingleTableJoin:
		return "the " + kind + "join index " + index.Name
	}
	return "the " + kind + "secondary index" + prefixed(" ", index.Name)
}

func keyConditions(p plan.Printer, scan *plan.Scan) (conditions []string) {
	a := scan.Access
	for i, m := range a.Matches {
		if a.Index.Keys[i].Partition {
			continue
		}
		key, value := p.Expr(a.Index.Exprs[i]), p.Expr(m.Value)
		switch {
		case m.Pattern == "~~":
			conditions = append(conditions, key+" like "+value)
		case m.Pattern != "":
			conditions = append(conditions, key+" "+m.Pattern+" "+value)
		case m.Any:
			conditions = append(conditions, amongPhrase(key, value))
		case m.Null && value == "null":
			conditions = append(conditions, key+" is null")
		case m.Null:
			conditions = append(conditions, key+" is not distinct from "+value)
		default:
			conditions = append(conditions, key+" = "+value)
		}
	}
	for i, bound := range [...]*plan.Bound{a.Low, a.High} {
		if bound == nil {
			continue
		}
		op := [...]string{">", "<"}[i]
		if bound.Inclusive {
			op += "="
		}
		conditions = append(conditions, p.Expr(a.Index.Exprs[len(a.Matches)])+" "+op+" "+p.Expr(bound.Value))
	}
	return conditions
}

func amongPhrase(key, array string) string { return key + " = any (" + array + ")" }

// residual drops the conditions that only repeat an access.
func residual(p plan.Printer, scan *plan.Scan, conditions []plan.Expr) []plan.Expr {
	if scan.Access == nil {
		return conditions
	}
	keyed := keyConditions(p, scan)
	return slices.DeleteFunc(slices.Clone(conditions), func(e plan.Expr) bool {
		if list, ok := e.(*plan.Form); ok && list.Op == plan.In {
			return slices.Contains(keyed, amongPhrase(p.Expr(list.Args[0]), p.Expr(&plan.Form{Op: plan.Array, Args: list.Args[1:]})))
		}
		return slices.Contains(keyed, p.Expr(e))
	})
}

func residualPhrase(p plan.Printer, conditions []plan.Expr) string {
	if len(conditions) == 0 {
		return "with no residual conditions"
	}
	return "with the residual condition " + p.All(conditions)
}
