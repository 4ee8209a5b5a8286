package ddl

import (
	"slices"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

func (r *run) truncate(s *ast.Truncate) error {
	var tables []*schema.Relation
	listed := map[schema.ID]bool{}
	add := func(table *schema.Relation) {
		if !listed[table.ID] {
			listed[table.ID], tables = true, append(tables, table)
		}
	}
	for _, name := range s.Tables {
		table, err := r.tableToEmpty(name)
		if err != nil {
			return err
		}
		add(table)
	}
	for i := 0; i < len(tables); i++ {
		references, err := r.referencesTo(tables[i])
		if err != nil {
			return err
		}
		for _, ref := range references {
			if ref.key.NotEnforced || listed[ref.child.ID] {
				continue
			} else if !s.Cascade {
				return sqlerr.New(sqlerr.FeatureNotSupported, "cannot truncate table %q, to which table %q refers", tables[i].Name, ref.child.Name).
					WithHint("Truncate both in one statement, or add CASCADE.")
			}
			if !r.scope.Rights.Has(ref.child.Guard, schema.Truncate) {
				return ref.child.Denied(schema.Truncate)
			}
			r.notify(sqlerr.New(sqlerr.SuccessfulCompletion, "truncate cascades to table %q", ref.child.Name))
			add(ref.child)
		}
	}
	for _, table := range tables {
		if table.Materialized != nil {
			return sqlerr.New(sqlerr.WrongObjectType, "%q is not a table", table.Name)
		}
		if err := keepHistory(table); err != nil {
			return err
		}
		if s.RestartIdentity && slices.ContainsFunc(table.Columns, func(c schema.Column) bool { return c.Owns != nil }) {
			if err := r.needOwner(table); err != nil {
				return err
			}
		}
		err := r.empty(table)
		if err == nil && s.RestartIdentity {
			err = r.restartOwnedSequences(table)
		}
		if err != nil {
			return err
		}
	}
	for _, table := range tables {
		if err := r.rebuildJoinIndexes(table.ID, nil); err != nil {
			return err
		}
	}
	return nil
}

// empty removes a table's rows. Storing the definition again makes every writer
// with an older snapshot conflict, so that none can change a row that is gone.
func (r *run) empty(table *schema.Relation) error {
	table = editable(table)
	uproot(table)
	if _, err := r.plant(table); err != nil {
		return err
	}
	if err := r.record(table); err != nil || table.InBFS() {
		return err
	}
	return r.Tables.Truncate(r.ctx, r.tx, table)
}

// tablesToMaintain returns the tables named or, if none is, all that the role may maintain in its database.
func (r *run) tablesToMaintain(names []ast.Name, verb string) (tables []*schema.Relation, err error) {
	if len(names) == 0 {
		return r.allTables()
	}
	for _, name := range names {
		switch relation, err := r.findAny(name, "relation", false); {
		case err != nil:
			return nil, err
		case !relation.IsTable():
			r.notify(sqlerr.New(sqlerr.Warning, "skipping %s %q, which has no rows to %s", kindOf(relation), relation.Name, verb))
		case !r.scope.Rights.Has(relation.Guard, schema.Maintain):
			return nil, at(name, relation.Denied(schema.Maintain))
		default:
			tables = append(tables, relation)
		}
	}
	return tables, nil
}

func (r *run) allTables() (tables []*schema.Relation, err error) {
	var reachable bool
	err = r.Catalog.EachIn(r.tx, r.scope.Database.ID, func(home *catalog.Schema) error {
		reachable = !home.Temporary || r.isTemporarySchema(home.Name)
		return nil
	}, func(relation *schema.Relation) error {
		if reachable && relation.IsTable() && r.scope.Rights.Has(relation.Guard, schema.Maintain) {
			tables = append(tables, relation)
		}
		return nil
	})
	return tables, err
}

func (r *run) analyze(s *ast.Analyze) error {
	tables, err := r.tablesToMaintain(s.Tables, "analyze")
	for i := 0; err == nil && i < len(tables); i++ {
		for _, name := range s.Columns {
			if _, missing := findColumn(tables[i], name); missing != nil {
				return missing
			}
		}
		if !s.Drop {
			err = r.analyzeIn(r.tx, tables[i].ID)
		}
	}
	return err
}

func (r *run) analyzeIn(tx *txn.Txn, id schema.ID) error {
	if err := r.Catalog.LockRelation(r.ctx, tx, id, txn.Shared); err != nil {
		return err
	}
	table, err := r.Catalog.RelationByID(tx, id)
	if table == nil {
		return err
	}
	if table.InBFS() {
		return r.Trees.Analyze(r.ctx, tx, table)
	}
	return r.Tables.Analyze(r.ctx, tx, table)
}

// vacuum works in transactions of its own. The session's stands aside, or it would keep what they replace from expiring.
func (r *run) vacuum(s *ast.Vacuum) error {
	if err := r.refuseInBlock("VACUUM"); err != nil {
		return err
	}
	tables, err := r.tablesToMaintain(s.Tables, "vacuum")
	if err != nil {
		return err
	}
	return r.tx.StandAside(func() (err error) {
		for i := 0; err == nil && i < len(tables); i++ {
			if err = r.Tables.Vacuum(r.ctx, tables[i], s.Full); err == nil && s.Analyze {
				err = r.tx.Manager().Update(r.ctx, func(tx *txn.Txn) error { return r.analyzeIn(tx, tables[i].ID) })
			}
		}
		if err == nil && len(s.Tables) == 0 && r.scope.Rights.Superuser {
			err = r.Tables.Tidy(r.ctx)
		}
		return err
	})
}
