package session

import (
	"context"
	"errors"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// needsInstance stops a statement that is about to write to a table whose rows are each session's own, before the session has any.
type needsInstance struct{ table *schema.Relation }

func (e needsInstance) Error() string {
	return "the session has no instance of global temporary table " + e.table.Name
}

func (s *Session) route(ctx context.Context, st statement) (result *Result, err error) {
	err = s.withInstances(ctx, func() (err error) {
		result, err = s.routeOnce(ctx, st)
		return err
	})
	return result, err
}

// withInstances runs a statement, again after each instance that it proves to need.
func (s *Session) withInstances(ctx context.Context, statement func() error) error {
	for {
		start, ended := s.transaction().Savepoint(), s.ended
		err := statement()
		if err == nil {
			return nil
		}
		need, stopped := errors.AsType[needsInstance](err)
		if !stopped || s.ended != ended {
			return err
		}
		s.current.RollbackTo(start)
		s.ranDDL = true // Its plans are now its own.
		_, err = s.attempt(ctx, nil, func(r *run) (*Result, error) {
			return done(""), s.engine.ddl.Instantiate(ctx, definer{r}, need.table.ID)
		})
		if err != nil {
			return err
		}
	}
}

// instanceOf returns what a relation stands for in this session.
func (r *run) instanceOf(found *schema.Relation) (*schema.Relation, error) {
	if found == nil || !found.PerSession {
		return found, nil
	}
	instance, err := r.scopeIn(r.tx).Find([]string{catalog.TempSchemaAlias, found.InstanceName()})
	if instance == nil {
		return found, err
	}
	return instance, nil
}
