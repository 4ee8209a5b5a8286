package access

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/txn"
)

// CommentOnRole sets the comment on a role that the current role may alter.
func (a *Statement) CommentOnRole(name ast.Ident, text string) error {
	role, err := a.Role(ast.RoleName{Ident: name})
	if err == nil {
		err = a.needToManage(role, "comment on")
	}
	if err != nil {
		return err
	}
	changed := *role
	changed.Comment = text
	return a.Catalog.PutRole(a.Ctx, a.Txn, &changed)
}

// CommentOnProfile sets the comment on a profile.
func (a *Statement) CommentOnProfile(name ast.Ident, text string) error {
	if !a.Rights.Superuser {
		return errProfiles
	}
	profile, err := a.lockProfile(name.Name, txn.Shared)
	if err != nil {
		return err
	} else if profile == nil {
		return noProfile(name.Name, name)
	}
	changed := *profile
	changed.Comment = text
	return a.Catalog.PutProfile(a.Ctx, a.Txn, &changed)
}
