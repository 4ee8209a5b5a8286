package dictionary

import (
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Named returns a schema's relation, or nil if it is hidden or absent.
func (d *Dictionary) Named(schemaID schema.ID, name string) *schema.Relation {
	return tracked(d, func(d *Dictionary, m member) *schema.Relation {
		if home := d.anySchema(m.schema); home != nil {
			if r := d.named(home, m.name); r != nil {
				return d.relation(r.ID)
			}
		}
		return nil
	}, member{schemaID, name})
}

// Bearing returns the relations that have a name, or an index or constraint with it, and are not hidden.
func (d *Dictionary) Bearing(name string) []*schema.Relation {
	d.dependOnAll()
	return d.shown(d.currentOutlook().names.having(name))
}

// Holder returns the relation that has an id, or a part with it; nil if that is hidden or absent.
func (d *Dictionary) Holder(id schema.ID) *schema.Relation {
	d.dependOnAll()
	return d.holder(id)
}

// SearchPath returns the schemas in which a bare name is sought, in order.
func (d *Dictionary) SearchPath() []*catalog.Schema {
	d.dependOnStatement()
	return d.searchPath()
}

func (d *Dictionary) holder(id schema.ID) *schema.Relation {
	if r := d.relation(id); r != nil || id < firstUserID {
		return r
	}
	// Nothing mentions a part, so if the id is one's, its holder alone has it as a term.
	for first := range d.currentOutlook().ids.having(id) {
		if r := d.relation(first); r != nil && slices.Contains(partsOf(r), id) {
			return r
		}
		break
	}
	return nil
}

// shown returns those of some relations that the role sees.
func (d *Dictionary) shown(ids iter.Seq[schema.ID]) (relations []*schema.Relation) {
	for id := range ids {
		if r := d.relation(id); r != nil {
			relations = append(relations, r)
		}
	}
	return relations
}

// candidates returns the relations whose rows can have a value in a key, and false if it takes a search of them all.
func (d *Dictionary) candidates(kind keyKind, value types.Value, prefix bool) (_ []*schema.Relation, known bool) {
	switch {
	case kind == nameKey && prefix:
		return d.startingWith(value.Str())
	case kind == nameKey:
		return d.shown(d.currentOutlook().names.having(value.Str())), true
	case kind == mentionKey:
		if r := d.holder(schema.ID(value.Int())); r != nil {
			others := slices.DeleteFunc(d.shown(d.currentOutlook().ids.having(r.ID)), func(other *schema.Relation) bool { return other == r })
			return append(others, r), true
		}
	}
	return nil, false
}

// startingWith takes an underscore for any character. It gives up if that leads to much of the catalog.
func (d *Dictionary) startingWith(start string) (_ []*schema.Relation, known bool) {
	const fewNames = 1000
	names, effort := d.currentOutlook().names, fewNames+d.outlook.relations.Len()/4
	var ids []schema.ID
	var follow func(fixed, rest string)
	follow = func(fixed, rest string) {
		literal, rest, wild := strings.Cut(rest, "_")
		fixed += literal
		if !wild {
			for id := range names.from(fixed, func(name string) bool { effort--; return effort > 0 && strings.HasPrefix(name, fixed) }) {
				ids = append(ids, id)
			}
			return
		}
		for next := names.first(fixed + "\x00"); effort > 0 && next != "" && strings.HasPrefix(next, fixed); effort-- {
			_, size := utf8.DecodeRuneInString(next[len(fixed):])
			longer := next[:len(fixed)+size]
			follow(longer, rest)
			next = names.first(longer + "\xff")
		}
	}
	if follow("", start); effort <= 0 {
		return nil, false
	}
	slices.Sort(ids)
	return d.shown(slices.Values(slices.Compact(ids))), true
}
