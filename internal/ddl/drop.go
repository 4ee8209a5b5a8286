package ddl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

// maxListed is how many objects a message names.
const maxListed = 100

func (r *run) drop(s *ast.Drop) error {
	switch s.Kind {
	case ast.DatabaseObject:
		for _, name := range s.Names {
			if err := r.dropDatabase(s, name); err != nil {
				return err
			}
		}
		return nil
	case ast.SchemaObject:
		return r.dropSchemas(s)
	case ast.IndexObject:
		return r.dropIndexes(s)
	case ast.JoinIndexObject:
		return r.dropJoinIndexes(s)
	}
	var targets []*schema.Relation
	for _, name := range s.Names {
		target, err := r.find(name, string(s.Kind), s.IfExists)
		switch {
		case err != nil:
			return err
		case target == nil:
			continue
		case !s.Kind.Includes(kindOf(target)):
			return wrongKind(name, s.Kind).WithHint("Use DROP %s.", strings.ToUpper(string(kindOf(target))))
		}
		if err := refuseIdentityDrop(target); err != nil {
			return at(name, err)
		}
		if err := r.dropOwnInstance(target); err != nil {
			return err
		}
		targets = append(targets, target)
	}
	all, named, err := r.lockWithDependants(targets)
	if err != nil || len(all) == 0 {
		return err
	}
	subject := fmt.Sprintf("these %ss", s.Kind)
	if named == 1 {
		subject = r.describe(all[0])
	}
	if err := r.allowDrop(s.Cascade, subject, all, named); err != nil {
		return err
	}
	return r.dropRelations(all)
}

// isHolder reports whether a dependant is a table, of which only a policy, a default or a check depends.
func isHolder(dependant *schema.Relation) bool {
	return dependant.IsTable() && dependant.Materialized == nil && dependant.InstanceOf == 0
}

// lockWithDependants locks relations and all that is built on them, and so must go with them. It returns them
// all, once each, and how many at the front are the ones given. Each of the others follows one that it is built on.
func (r *run) lockWithDependants(relations []*schema.Relation) (all []*schema.Relation, given int, err error) {
	seen := map[schema.ID]bool{}
	add := func(relation *schema.Relation) (fresh bool) {
		if fresh = !seen[relation.ID]; fresh {
			seen[relation.ID], all = true, append(all, relation)
		}
		return fresh
	}
	var descend func(*schema.Relation) error
	descend = func(relation *schema.Relation) error {
		if err := r.lock(relation, txn.Exclusive); err != nil {
			return err
		}
		dependants, err := r.Catalog.Dependants(r.tx, relation.ID)
		for i := 0; err == nil && i < len(dependants); i++ {
			if !isHolder(dependants[i]) && add(dependants[i]) {
				err = descend(dependants[i])
			}
		}
		return err
	}
	for _, relation := range relations {
		add(relation)
	}
	given = len(all)
	for i := 0; err == nil && i < given; i++ {
		err = descend(all[i])
	}
	return all, given, err
}

func byID(relations []*schema.Relation) map[schema.ID]*schema.Relation {
	found := make(map[schema.ID]*schema.Relation, len(relations))
	for _, relation := range relations {
		found[relation.ID] = relation
	}
	return found
}

// isAmong matches the mentions of some relations.
func isAmong(relations []*schema.Relation) func(schema.ViewSource) bool {
	among := byID(relations)
	return func(source schema.ViewSource) bool { return among[source.Relation] != nil }
}

// holdersOf returns the tables that stay though a policy, a default or a check of theirs uses something that goes.
func (r *run) holdersOf(going []*schema.Relation) (holders []*schema.Relation, err error) {
	seen := byID(going)
	for i := 0; err == nil && i < len(going); i++ {
		var dependants []*schema.Relation
		dependants, err = r.Catalog.Dependants(r.tx, going[i].ID)
		for _, table := range dependants {
			if isHolder(table) && seen[table.ID] == nil {
				seen[table.ID], holders = table, append(holders, table)
			}
		}
	}
	return holders, err
}

// describeAttachments names those policies, defaults and checks.
func (r *run) describeAttachments(going []*schema.Relation) (names []string, err error) {
	holders, err := r.holdersOf(going)
	goes := isAmong(going)
	for _, table := range holders {
		names = append(append(names, r.describeCalls(table, goes)...), r.describePolicies(table, goes)...)
	}
	return names, err
}

func (r *run) dropAttachments(going []*schema.Relation) error {
	holders, err := r.holdersOf(going)
	goes := isAmong(going)
	for i := 0; err == nil && i < len(holders); i++ {
		var table *schema.Relation
		if err = r.dropPolicies(holders[i], goes); err == nil {
			table, err = r.Catalog.RelationByID(r.tx, holders[i].ID)
		}
		if err == nil {
			table = editable(table)
			withoutCalls(table, goes)
			err = r.Catalog.UpdateRelation(r.ctx, r.tx, table)
		}
	}
	return err
}

// allowCascade refuses to drop the dependants of subject, or gives notice that they go. The others are described already.
func (r *run) allowCascade(cascade bool, subject string, dependants []*schema.Relation, others ...string) error {
	return r.allowCascadeFrom(cascade, subject, nil, dependants, others)
}

// allowCascadeFrom is allowCascade for a subject that is some relations.
func (r *run) allowCascadeFrom(cascade bool, subject string, named, dependants []*schema.Relation, others []string) error {
	names := append(r.describeAll(dependants), others...)
	switch {
	case len(names) == 0:
	case !cascade:
		earlier := byID(named)
		for i := range names {
			base := subject
			if i < len(dependants) {
				sources := dependants[i].Sources()
				if k := slices.IndexFunc(sources, func(s schema.ViewSource) bool { return earlier[s.Relation] != nil }); k >= 0 && !isHolder(dependants[i]) {
					base = r.describe(earlier[sources[k].Relation])
				}
				earlier[dependants[i].ID] = dependants[i]
			}
			names[i] += " depends on " + base
		}
		return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop %s while other objects depend on it", subject).
			WithDetail("%s", lines(names, "%s")).WithHint("Add CASCADE to drop them too.")
	case len(names) == 1:
		r.notify(sqlerr.New(sqlerr.SuccessfulCompletion, "drop cascades to %s", names[0]))
	default:
		r.notify(sqlerr.New(sqlerr.SuccessfulCompletion, "drop cascades to %d other objects", len(names)).
			WithDetail("%s", lines(names, "drop cascades to %s")))
	}
	return nil
}

func (r *run) describeAll(relations []*schema.Relation) (names []string) {
	for _, relation := range relations {
		names = append(names, r.describe(relation))
	}
	return names
}

// list formats one line for each relation.
func (r *run) list(relations []*schema.Relation, format string) string {
	return lines(r.describeAll(relations), format)
}

func lines(names []string, format string) string {
	var all []string
	for _, name := range names[:min(len(names), maxListed)] {
		all = append(all, fmt.Sprintf(format, name))
	}
	if len(names) > maxListed {
		all = append(all, fmt.Sprintf("and %d more", len(names)-maxListed))
	}
	return strings.Join(all, "\n")
}

// referencesInto returns the foreign keys that other tables have to any of these.
func (r *run) referencesInto(relations []*schema.Relation) (outside []reference, err error) {
	inside := byID(relations)
	for _, relation := range relations {
		references, err := r.referencesTo(relation)
		if err != nil {
			return nil, err
		}
		outside = append(outside, slices.DeleteFunc(references, func(ref reference) bool { return inside[ref.child.ID] != nil })...)
	}
	return outside, nil
}

// allowDrop is allowCascade for relations that are to go, of which the first were named.
func (r *run) allowDrop(cascade bool, subject string, all []*schema.Relation, named int) error {
	references, err := r.referencesInto(all)
	if err != nil {
		return err
	}
	users, err := r.sequenceDependants(all)
	if err != nil {
		return err
	}
	attached, err := r.describeAttachments(all)
	if err != nil {
		return err
	}
	return r.allowCascadeFrom(cascade, subject, all[:named], all[named:], slices.Concat(r.describeReferences(references), users, attached))
}

// dropRelations drops relations that are locked, with their indexes and all in other tables that uses them.
func (r *run) dropRelations(relations []*schema.Relation) error {
	if err := r.dropAttachments(relations); err != nil {
		return err
	}
	references, err := r.referencesInto(relations)
	for i := 0; err == nil && i < len(references); i++ {
		err = r.editChild(references[i], func(child *schema.Relation) { withoutForeignKey(child, references[i].key.Name) })
	}
	for i := 0; err == nil && i < len(relations); i++ {
		err = r.dropRelation(relations[i].ID)
	}
	return err
}

func (r *run) dropRelation(id schema.ID) error {
	relation, err := r.Catalog.RelationByID(r.tx, id)
	if relation == nil { // It went with another.
		return err
	}
	if err := r.unlinkJoinIndex(relation); err != nil {
		return err
	}
	if err := r.follow(relation, bare(relation)); err != nil {
		return err
	}
	return r.Catalog.DropRelation(r.ctx, r.tx, id)
}

// lockSchemas locks schemas, and returns what is in them and what is built on that, locked too.
func (r *run) lockSchemas(schemas []*catalog.Schema) ([]*schema.Relation, error) {
	var members []*schema.Relation
	for _, s := range schemas {
		if err := r.Catalog.LockSchema(r.ctx, r.tx, s.ID, txn.Exclusive); err != nil {
			return nil, err
		}
		relations, err := r.Catalog.Relations(r.tx, s.ID)
		if err != nil {
			return nil, err
		}
		members = append(members, slices.DeleteFunc(relations, isPart)...)
	}
	all, _, err := r.lockWithDependants(members)
	return all, err
}

// isPart reports whether a relation belongs to a table, and goes with it.
func isPart(relation *schema.Relation) bool {
	return relation.IndexOn != 0 || relation.Sequence != nil && relation.Sequence.Owner != 0
}

func (r *run) removeSchemas(schemas []*catalog.Schema, relations []*schema.Relation) error {
	err := r.dropRelations(relations)
	for i := 0; err == nil && i < len(schemas); i++ {
		err = r.Catalog.DropSchema(r.ctx, r.tx, schemas[i])
	}
	return err
}

func (r *run) dropSchemas(s *ast.Drop) error {
	var schemas []*catalog.Schema
	for _, name := range s.Names {
		if found, err := r.findPermanentSchema(name, s.IfExists); err != nil {
			return err
		} else if found != nil {
			schemas = append(schemas, found)
		}
	}
	relations, err := r.lockSchemas(schemas)
	if err != nil {
		return err
	}
	subject := "these schemas"
	if len(schemas) == 1 {
		subject = "schema " + parser.QuoteIdent(schemas[0].Name)
	}
	if err := r.allowDrop(s.Cascade, subject, relations, 0); err != nil {
		return err
	}
	return r.removeSchemas(schemas, relations)
}

// discardSchemas drops schemas whose tables can never be undropped, so it keeps them no longer than readers need.
func (r *run) discardSchemas(schemas []*catalog.Schema) error {
	relations, err := r.lockSchemas(schemas)
	if err != nil {
		return err
	}
	for _, relation := range relations {
		if relation.Retention > 0 {
			table := editable(relation)
			table.Retention = 0
			if err := r.Catalog.UpdateRelation(r.ctx, r.tx, table); err != nil {
				return err
			}
		}
	}
	return r.removeSchemas(schemas, relations)
}

// usesColumns matches the mentions of a table that use any column for which matches is true.
func usesColumns(table schema.ID, matches func(schema.FieldID) bool) func(schema.ViewSource) bool {
	return func(source schema.ViewSource) bool {
		return source.Relation == table &&
			slices.ContainsFunc(source.Columns, func(c schema.SourceColumn) bool { return c.Used && matches(c.ID) })
	}
}

// viewsUsing returns the dependants that have such a mention. Some may be holders.
func (r *run) viewsUsing(table schema.ID, matches func(schema.FieldID) bool) ([]*schema.Relation, error) {
	views, err := r.Catalog.Dependants(r.tx, table)
	return slices.DeleteFunc(views, func(v *schema.Relation) bool { return !slices.ContainsFunc(v.Sources(), usesColumns(table, matches)) }), err
}
