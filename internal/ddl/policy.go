package ddl

import (
	"maps"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// MaxPolicies is how many policies a table may have.
const MaxPolicies = 256

func policyNamed(table *schema.Relation, name string) int {
	return slices.IndexFunc(table.Policies, func(p schema.Policy) bool { return p.Name == name })
}

func noPolicy(table *schema.Relation, name ast.Ident) *sqlerr.Error {
	return sqlerr.New(sqlerr.UndefinedObject, "policy %q for table %q does not exist", name.Name, table.Name).At(name.Position())
}

func policyExists(table *schema.Relation, name ast.Ident) error {
	if policyNamed(table, name.Name) < 0 {
		return nil
	}
	return sqlerr.New(sqlerr.DuplicateObject, "policy %q for table %q already exists", name.Name, table.Name).At(name.Position())
}

func (r *run) definePolicy(s *ast.DefinePolicy) error {
	table, err := r.lockTable(s.Table)
	if err != nil {
		return err
	} else if table.Materialized != nil {
		return wrongKind(s.Table, ast.TableObject)
	}
	changed := *table
	changed.Policies = slices.Clone(table.Policies)
	if s.Create {
		p, err := r.newPolicy(table, s)
		if err != nil {
			return err
		}
		changed.Policies = append(changed.Policies, p)
	}
	i := policyNamed(&changed, s.Name.Name)
	if i < 0 {
		return noPolicy(table, s.Name)
	}
	if err := r.editPolicy(table, &changed.Policies[i], s); err != nil {
		return err
	}
	return r.Catalog.UpdateRelation(r.ctx, r.tx, &changed)
}

func (r *run) newPolicy(table *schema.Relation, s *ast.DefinePolicy) (p schema.Policy, err error) {
	if err := policyExists(table, s.Name); err != nil {
		return p, err
	} else if len(table.Policies) >= MaxPolicies {
		return p, sqlerr.New(sqlerr.ProgramLimitExceeded, "a table can have at most %d policies", MaxPolicies).At(s.Position())
	}
	p = schema.Policy{Name: s.Name.Name, Restrictive: s.Restrictive, Roles: []schema.ID{schema.Public}, Commands: schema.PrivilegeNamed(s.Command)}
	if s.Command == "" {
		p.Commands = schema.Select | schema.Insert | schema.Update | schema.Delete
	}
	p.ID, err = r.Catalog.NewID()
	return p, err
}

func (r *run) editPolicy(table *schema.Relation, p *schema.Policy, s *ast.DefinePolicy) (err error) {
	switch {
	case s.RenameTo != nil:
		p.Name = s.RenameTo.Name
		return policyExists(table, *s.RenameTo)
	case s.Using != nil && p.Commands == schema.Insert:
		return sqlerr.New(sqlerr.SyntaxError, "a policy for INSERT takes only WITH CHECK").At(s.Using.Expr.Position())
	case s.Check != nil && p.Commands&(schema.Insert|schema.Update) == 0:
		return sqlerr.New(sqlerr.SyntaxError, "a policy for SELECT or DELETE takes only USING").At(s.Check.Expr.Position())
	}
	if s.Roles != nil {
		if p.Roles, err = r.access().Grantees(s.Roles); slices.Contains(p.Roles, schema.Public) {
			p.Roles = []schema.ID{schema.Public}
		}
	}
	if err == nil && s.Using != nil {
		p.Using, err = r.policyCondition(table, s.Using)
	}
	if err == nil && s.Check != nil {
		p.Check, err = r.policyCondition(table, s.Check)
	}
	return err
}

func (r *run) policyCondition(table *schema.Relation, written *ast.StoredExpr) (*schema.Condition, error) {
	c, err := r.session.BindPolicy(r.session.FixMoments(written.Text, table, types.Type{}), table)
	if err != nil {
		return nil, at(written.Expr, err)
	}
	for _, source := range c.Sources {
		if read, err := r.Catalog.RelationByID(r.tx, source.Relation); err != nil {
			return nil, err
		} else if read != nil && read.Temporary && !table.Temporary {
			return nil, sqlerr.Unsupported("a temporary relation in a policy of a permanent table").At(written.Expr.Position())
		}
	}
	return c, nil
}

func (r *run) dropPolicy(s *ast.DropPolicy) error {
	if found, err := r.find(s.Table, "relation", s.IfExists); found == nil {
		return err
	}
	table, err := r.lockTable(s.Table)
	if err != nil {
		return err
	}
	i := policyNamed(table, s.Name.Name)
	if i < 0 {
		return r.skipIf(s.IfExists, noPolicy(table, s.Name))
	}
	changed := *table
	changed.Policies = slices.Delete(slices.Clone(table.Policies), i, i+1)
	return r.Catalog.UpdateRelation(r.ctx, r.tx, &changed)
}

func policyReads(p schema.Policy, uses func(schema.ViewSource) bool) bool {
	return slices.ContainsFunc((&schema.Relation{Policies: []schema.Policy{p}}).Sources(), uses)
}

// policyUses reports whether a policy names a column of its own table for which matches is true.
func policyUses(table *schema.Relation, p schema.Policy, matches func(schema.FieldID) bool) bool {
	for _, c := range []*schema.Condition{p.Using, p.Check} {
		if c != nil && slices.ContainsFunc(slices.Collect(maps.Values(c.Columns)), matches) {
			return true
		}
	}
	return policyReads(p, func(source schema.ViewSource) bool {
		return source.Relation == table.ID && slices.ContainsFunc(source.Columns, func(c schema.SourceColumn) bool { return c.Used && matches(c.ID) })
	})
}

// policiesOn describes the policies for which policyUses holds.
func policiesOn(table *schema.Relation, matches func(schema.FieldID) bool) (names []string) {
	for _, p := range table.Policies {
		if policyUses(table, p, matches) {
			names = append(names, "policy "+parser.QuoteIdent(p.Name))
		}
	}
	return names
}

// describePolicies describes those of a table's policies that read a source for which uses is true.
func (r *run) describePolicies(table *schema.Relation, uses func(schema.ViewSource) bool) (names []string) {
	for _, p := range table.Policies {
		if policyReads(p, uses) {
			names = append(names, "a policy on "+r.describe(table))
		}
	}
	return names
}

// dropPolicies removes those policies. One that is restrictive stays, and admits
// no row: otherwise the owner of what it read could show rows by dropping that.
func (r *run) dropPolicies(table *schema.Relation, uses func(schema.ViewSource) bool) error {
	table, err := r.lockByID(table.ID)
	if table == nil {
		return err
	}
	changed, never := *table, &schema.Condition{Expression: schema.Expression{SQL: "false"}, Table: table.Name}
	changed.Policies = nil
	for _, p := range table.Policies {
		if policyReads(p, uses) {
			if !p.Restrictive {
				continue
			}
			if p.Using, p.Check = never, nil; p.Commands == schema.Insert {
				p.Using, p.Check = nil, never
			}
			r.notify(sqlerr.New(sqlerr.Warning, "a restrictive policy on %s now admits no row", r.describe(table)))
		}
		changed.Policies = append(changed.Policies, p)
	}
	return r.Catalog.UpdateRelation(r.ctx, r.tx, &changed)
}

// policiesWithout takes some roles out of policies, and leaves out those that then have none.
func policiesWithout(policies []schema.Policy, gone func(schema.ID) bool) (kept []schema.Policy) {
	for _, p := range policies {
		if p.Roles = slices.DeleteFunc(slices.Clone(p.Roles), gone); len(p.Roles) > 0 {
			kept = append(kept, p)
		}
	}
	return kept
}
