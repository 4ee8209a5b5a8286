package computegroup

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/external/authorization"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	defaultTrinoCatalog = "tarn"
	longestTrinoOption  = 1024
)

// trinoOptions are those of a Trino profile.
func (c *Statement) trinoOptions() options[catalog.ComputeProfile] {
	known := options[catalog.ComputeProfile]{
		"instance_type": func(_ *catalog.ComputeProfile, o ast.Option) error {
			if !isTrino(o) {
				return errChangeOfKind()
			}
			return nil
		},
		"endpoint": func(p *catalog.ComputeProfile, o ast.Option) (err error) {
			p.Trino.Endpoint, err = reach.CleanEndpoint(o.Value)
			if err != nil || !strings.HasPrefix(p.Trino.Endpoint, "http") || len(o.Value) > longestTrinoOption {
				return takes(o, "the http or https URL of a Trino coordinator, with no user, password or query")
			}
			p.Trino.ByAdmin, p.Trino.Definer = c.Rights.Superuser, c.Rights.Role
			return nil
		},
		"authorization": func(p *catalog.ComputeProfile, o ast.Option) error {
			if p.Trino.Authorization, p.Trino.Definer = 0, c.Rights.Role; o.Bare {
				return nil
			}
			found, err := authorization.Find(c.Scope, o.List)
			if err == nil {
				p.Trino.Authorization = found.ID
			}
			return err
		},
		"catalog": func(p *catalog.ComputeProfile, o ast.Option) error {
			if p.Trino.Catalog = o.Value; o.Value == "" || len(o.Value) > longestTrinoOption {
				return takes(o, "the name of the catalog in Trino that reads this server's tables")
			}
			return nil
		},
		"catalog_user": func(p *catalog.ComputeProfile, o ast.Option) error {
			if p.Trino.CatalogUser = 0; o.Bare {
				return nil
			}
			role, err := c.Catalog.Role(c.Txn, o.Value)
			if role != nil {
				p.Trino.CatalogUser = role.ID
			} else if err == nil {
				err = sqlerr.New(sqlerr.UndefinedObject, "role %q does not exist", o.Value)
			}
			return err
		},
	}
	for _, name := range []string{"start_time", "end_time", "initially_suspended"} {
		known[name] = profileOptions[name]
	}
	return known
}

func isTrino(o ast.Option) bool {
	return o.Name == "instance_type" && strings.EqualFold(o.Value, "trino")
}

func errChangeOfKind() error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "a compute profile cannot change to or from INSTANCE TYPE = TRINO").WithHint("Drop it, and create another.")
}

// applyProfileOptions gives a profile of either kind the options of a statement.
func (c *Statement) applyProfileOptions(p *catalog.ComputeProfile, s *ast.DefineCompute) error {
	switch at := slices.IndexFunc(s.Options, isTrino); {
	case p.Trino != nil:
		p.Trino = new(*p.Trino) // The catalog shares the old one.
	case at < 0:
		return profileOptions.apply(p, ast.ComputeProfileObject, s.Options)
	case !s.Create:
		return sqlerr.Placed(errChangeOfKind(), s.Options[at].Position())
	default:
		p.Trino, p.Analytic, p.OwnType = &catalog.TrinoCluster{Catalog: defaultTrinoCatalog}, false, true
	}
	before := *p.Trino
	if err := c.trinoOptions().apply(p, "Trino profile", s.Options); err != nil {
		return err
	}
	switch t := p.Trino; {
	case t.Endpoint == "":
		return sqlerr.New(sqlerr.InvalidParameterValue, "a Trino profile needs an ENDPOINT").At(s.Profile.Position())
	case t.Endpoint != before.Endpoint || t.Authorization != before.Authorization || t.Definer != before.Definer || t.ByAdmin != before.ByAdmin:
		return sqlerr.Placed(c.Session.CheckTrino(t), s.Profile.Position())
	}
	return nil
}
