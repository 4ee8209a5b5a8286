package binder

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// changesData reports whether w holds a data-changing statement, which only the statement's own WITH may.
func (b *Binder) changesData(w *ast.With) bool {
	for _, def := range w.Tables {
		if def.Change != nil && w != b.outermost {
			panic(unsupported(def.Change, "a change inside any WITH but the one that starts the statement"))
		}
		if def.Change != nil {
			return true
		}
	}
	return false
}

// changePart binds a common table that changes data.
func (b *Binder) changePart(c *common, def ast.CommonTable, s *scope) {
	m := b.change(def.Change, s)
	c.names = renamed(m.Source.Names[len(m.Source.Names)-m.Returning:], ast.Alias{Name: def.Name.Name, Columns: def.Columns})
	b.addPart(c, m.Source, m)
}

// queryPart makes a part of a bound common table, so that all its readers see the same rows.
func (b *Binder) queryPart(c *common) {
	body := c.table.Body
	if c.table.Recursive {
		scan := b.commonScan(c)
		body = plan.Branch{Input: &plan.With{Tables: []*plan.CommonTable{c.table}, Input: scan}, Columns: scan.Columns}
	}
	b.addPart(c, &plan.Query{Branch: body, Names: c.names}, nil)
}

func (b *Binder) addPart(c *common, q *plan.Query, m *plan.Modify) {
	c.part = &plan.Part{ID: c.table.ID, Name: c.table.Name, Query: q, Change: m}
	b.parts = append(b.parts, c.part)
}

func (b *Binder) readPart(c *common, ref *ast.TableRef) (plan.Node, []field) {
	if len(c.names) == 0 {
		panic(unsupported(ref, "reading %q, which returns no columns,", c.part.Name).hint("A change needs RETURNING to be read."))
	}
	c.part.Read = true
	node := &plan.PartScan{Part: c.part}
	for i, t := range c.part.Types() {
		node.Columns = append(node.Columns, b.newColumn(c.names[i], t))
	}
	return node, fieldsOf(c.names, node.Columns)
}

// claimRows keeps two parts of a statement from changing one row.
func (b *Binder) claimRows(t *schema.Relation, at ast.Node) {
	for _, p := range b.parts {
		if m := p.Change; m != nil && m.Overwrites() && m.Target.Table.ID == t.ID {
			panic(unsupported(at, "more than one UPDATE, DELETE or MERGE of table %q in a statement", t.Name).
				hint("Use one MERGE, or several statements in a transaction."))
		}
	}
}
