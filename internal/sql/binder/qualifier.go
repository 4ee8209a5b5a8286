package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// This file tells apart the tables of one name in different schemas, as in stage.sale.id = shop.sale.id.

// home says which relation is behind an entry of FROM that has no alias.
type home struct {
	binder   *Binder
	written  []string
	relation schema.ID // Zero if it is not known.
	implied  bool      // FROM does not list it.
}

// housed gives the one table of visible its home.
func (b *Binder) housed(visible names, ref *ast.TableRef, relation schema.ID) names {
	if ref.Alias.Name == "" {
		visible.tables[0].home = home{binder: b, written: ref.Parts, relation: relation}
	}
	return visible
}

func (b *Binder) inStoredView() bool { return b.view != nil && !b.view.defining }

// answers reports whether a qualifier names t.
func (t *table) answers(qualifier []string) bool {
	h := &t.home
	switch shared := min(len(h.written), len(qualifier)); {
	case t.name != qualifier[len(qualifier)-1]:
		return false
	case shared > 1:
		return slices.Equal(h.written[len(h.written)-shared:], qualifier[len(qualifier)-shared:])
	case len(qualifier) == 1, h.relation == 0:
		return true
	}
	catalog := Names(h.binder.Catalog)
	if h.binder.inStoredView() {
		catalog = h.binder.Catalog.NamesFor(h.binder.rights().Role)
	}
	meant, err := catalog.Relation(qualifier)
	return err == nil && meant != nil && meant.ID == h.relation
}

// clashes reports whether no qualifier could tell two entries apart.
func (t *table) clashes(other *table) bool {
	a, b := t.home.relation, other.home.relation
	return t.name != "" && t.name == other.name && (a == b || a == 0 || b == 0)
}

// answering returns the entry of one FROM that a qualifier names, or nil.
func (n names) answering(qualifier []string, at ast.Node) (found *table) {
	for i := range n.tables {
		switch t := &n.tables[i]; {
		case !t.answers(qualifier):
		case found == nil:
			found = t
		case found.home.relation != 0 && t.home.relation != 0 && (found.home.implied || !t.home.implied):
			panic(errorAt(at, sqlerr.AmbiguousAlias, "table name %q is ambiguous", t.name).hint("Qualify it with its schema, or give each table an alias."))
		}
	}
	return found
}

func (s *scope) isAnswered(qualifier []string) bool {
	return s != nil && (slices.ContainsFunc(s.tables, func(t table) bool { return t.answers(qualifier) }) || s.parent.isAnswered(qualifier))
}
