package ddl

import (
	"maps"

	"github.com/tarn-db/tarn/internal/external/authorization"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

// OutsideSession is what a [Session] must also be for there to be datalakes.
type OutsideSession interface {
	// RunOutside carries out a statement about what is in a datalake, and checks a datalake that has just been stored.
	// It returns no tag for any other statement.
	RunOutside(ast.Definition) (tag string, err error)
}

// outside returns no tag, and no error, for a statement that has nothing to do with a datalake.
func (r *run) outside(statement ast.Definition) (tag string, err error) {
	session, ok := r.session.(OutsideSession)
	if !ok {
		return "", nil
	}
	if s, defines := statement.(*ast.DefineDatalake); defines {
		if stored, err := r.defineDatalake(s); !stored || err != nil {
			return "CREATE DATALAKE", err
		}
	}
	return session.RunOutside(statement)
}

func (r *run) defineDatalake(s *ast.DefineDatalake) (stored bool, _ error) {
	if s.Alter {
		old, err := r.find(s.Name, string(ast.DatalakeObject), false)
		if err != nil {
			return false, err
		} else if old.Datalake == nil {
			return false, wrongKind(s.Name, ast.DatalakeObject)
		}
		changed := editable(old)
		if changed.Datalake, err = r.datalakeOf(*old.Datalake, s); err != nil {
			return false, err
		}
		return true, r.Catalog.UpdateRelation(r.ctx, r.tx, changed)
	}
	if s.Name.Last() == r.scope.Database.Name {
		return false, sqlerr.New(sqlerr.DuplicateObject, "a datalake cannot have the name of its database").At(s.Name.Position())
	}
	home, err := r.serverSchema()
	if err != nil {
		return false, err
	}
	if old, err := r.Catalog.Relation(r.tx, home.ID, s.Name.Last()); err != nil {
		return false, err
	} else if old != nil && s.IfNotExists {
		return false, r.skipIf(true, relationExists(old.Name, s.Name))
	}
	return true, r.createOrReplace(s.Name, ast.DatalakeObject, s.Replace, func(fresh *schema.Relation) (err error) {
		fresh.Datalake, err = r.datalakeOf(schema.Datalake{Format: s.Format.Name}, s)
		return err
	})
}

// datalakeOf returns what a statement makes of a definition.
func (r *run) datalakeOf(d schema.Datalake, s *ast.DefineDatalake) (_ *schema.Datalake, err error) {
	options := map[string]string{}
	maps.Copy(options, d.Options)
	for _, o := range s.Dropped {
		if _, set := options[o.Name]; !set {
			return nil, sqlerr.New(sqlerr.UndefinedObject, "the datalake has no option %s", o.Name).At(o.Position())
		}
		delete(options, o.Name)
	}
	for _, o := range s.Options {
		options[o.Name] = o.Value
	}
	// A superuser who changes one option does not thereby vouch for the others.
	d.Options, d.ByAdmin = options, r.scope.Rights.Superuser && (d.ByAdmin || !s.Alter)
	if d.Catalog, err = r.securityOf(d.Catalog, s.Catalog); err != nil {
		return nil, err
	}
	d.Storage, err = r.securityOf(d.Storage, s.Storage)
	return &d, err
}

func (r *run) securityOf(old *schema.Security, stated *ast.ExternalSecurity) (*schema.Security, error) {
	if stated == nil {
		return old, nil
	}
	found, err := authorization.Find(r.scope, stated.Parts)
	if err != nil {
		return nil, at(stated.Name, err)
	} else if found.Temporary {
		return nil, sqlerr.Unsupported("a temporary authorization for a datalake").At(stated.Position())
	}
	return &schema.Security{Authorization: found.ID, Invoker: stated.Invoker}, r.lock(found, txn.Shared)
}
