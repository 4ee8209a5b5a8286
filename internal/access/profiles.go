package access

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

func noProfile(name string, at ast.Node) *sqlerr.Error {
	return sqlerr.New(sqlerr.UndefinedObject, "profile %q does not exist", name).At(at.Position())
}

// lockProfile returns nil if there is no such profile.
func (a *Statement) lockProfile(name string, mode txn.LockMode) (*catalog.Profile, error) {
	p, err := a.Catalog.Profile(a.Txn, name)
	if p == nil {
		return nil, err
	}
	return p, a.Catalog.LockProfile(a.Ctx, a.Txn, p.ID, mode)
}

// profileFor returns the profile that a user's option names, or 0 for NULL.
func (a *Statement) profileFor(o ast.Option) (schema.ID, error) {
	if o.Bare {
		return 0, nil
	}
	p, err := a.lockProfile(o.Value, txn.Shared)
	if p == nil || err != nil {
		return 0, cmp.Or(err, error(noProfile(o.Value, o)))
	}
	return p.ID, nil
}

var errProfiles = denied("change profiles").WithDetail("It needs a superuser.")

func (a *Statement) defineProfile(s *ast.DefineRole) error {
	if !a.Rights.Superuser {
		return errProfiles
	}
	if s.Name.Special != "" {
		return sqlerr.New(sqlerr.ReservedName, "the profile name %q is reserved", s.Name.Special).At(s.Name.Position())
	}
	p := &catalog.Profile{Name: s.Name.Name}
	if !s.Create {
		found, err := a.lockProfile(p.Name, txn.Shared)
		if found == nil || err != nil {
			return cmp.Or(err, error(noProfile(p.Name, s.Name)))
		}
		*p = *found
	}
	if err := cmp.Or(RefuseRepeats(s.Options), a.ChangeDefaults(&p.Defaults, &s.Defaults)); err != nil {
		return err
	}
	for _, o := range s.Options {
		var err error
		switch o.Name {
		case "minchar":
			p.MinPassword, err = count(o, maxPassword)
		case "expire":
			const century = 36500
			p.PasswordDays, err = count(o, century)
		default:
			err = a.commonOption(&p.Defaults, o)
		}
		if err != nil {
			return sqlerr.From(err).At(o.Position())
		}
	}
	return a.Catalog.PutProfile(a.Ctx, a.Txn, p)
}

func count(o ast.Option, most int) (int, error) {
	if o.Value == "null" {
		return 0, nil
	}
	n, err := strconv.Atoi(o.Value)
	if err != nil || n < 0 || n > most {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "%s takes a whole number from 0 to %d", strings.ToUpper(o.Name), most)
	}
	return n, nil
}

// dropProfile leaves its users without one.
func (a *Statement) dropProfile(name ast.RoleName, ifExists bool) error {
	if !a.Rights.Superuser {
		return errProfiles
	}
	p, err := a.lockProfile(name.Name, txn.Exclusive)
	if err != nil {
		return err
	} else if p == nil {
		return a.Skip(ifExists, noProfile(name.Name, name))
	}
	roles, err := a.Catalog.Roles(a.Txn)
	for i := 0; err == nil && i < len(roles); i++ {
		if user := *roles[i]; user.Profile == p.ID {
			user.Profile = 0
			err = a.Catalog.PutRole(a.Ctx, a.Txn, &user)
		}
	}
	if err != nil {
		return err
	}
	return a.Catalog.DropProfile(a.Ctx, a.Txn, p)
}
