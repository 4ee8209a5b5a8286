package ddl

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

func (r *run) createAuthorization(s *ast.CreateAuthorization) error {
	return r.createOrReplace(s.Name, ast.AuthorizationObject, s.Replace, func(fresh *schema.Relation) (err error) {
		fresh.Authorization, err = r.Authorizations.Define(s, r.scope.Rights)
		return err
	})
}
