package access

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/auth"
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// maxPassword is in bytes.
const maxPassword = 1024

func isBuiltIn(name string) bool { return strings.HasPrefix(name, "pg_") }

func checkRoleName(name ast.Ident) error {
	if isBuiltIn(name.Name) || slices.Contains([]string{"", "public", "none"}, name.Name) {
		return sqlerr.New(sqlerr.ReservedName, "the role name %q is reserved", name.Name).At(name.Position())
	}
	return nil
}

func (a *Statement) defineRole(s *ast.DefineRole) error {
	self, err := a.self()
	if err != nil {
		return err
	}
	role, err := a.roleToDefine(s, self)
	if err != nil {
		return err
	}
	if err := cmp.Or(RefuseRepeats(s.Options), a.ChangeDefaults(&role.Defaults, &s.Defaults)); err != nil {
		return err
	}
	// The profile comes first, since it has rules for the password.
	for _, profiles := range []bool{true, false} {
		for _, o := range s.Options {
			if (o.Name == "profile") == profiles {
				if err := a.setOption(role, o, s, self); err != nil {
					return sqlerr.From(err).At(o.Position())
				}
			}
		}
	}
	if s.RenameTo != nil {
		if role.ID == a.Rights.Role || role.ID == a.Session.SessionRole() {
			return sqlerr.Unsupported("renaming the session's own role")
		}
		if err := checkRoleName(*s.RenameTo); err != nil {
			return err
		}
		role.Name = s.RenameTo.Name
	}
	if err := a.Catalog.PutRole(a.Ctx, a.Txn, role); err != nil || !s.Create {
		return err
	}
	return a.firstMemberships(role, s)
}

// roleToDefine returns a new role, or a copy of one that the current role may change as the statement does.
func (a *Statement) roleToDefine(s *ast.DefineRole, self *catalog.Role) (*catalog.Role, error) {
	if s.Create {
		if !a.Rights.Superuser && !self.CreateRole {
			return nil, denied("create role %q", s.Name.Name).WithDetail("It needs the CREATEROLE attribute.")
		}
		return &catalog.Role{Name: s.Name.Name}, checkRoleName(s.Name.Ident)
	}
	role, err := a.Role(s.Name)
	if err != nil {
		return nil, err
	}
	personal := role.ID == self.ID && s.RenameTo == nil && s.Defaults.Limit == nil &&
		!slices.ContainsFunc(s.Options, func(o ast.Option) bool { return o.Name != "password" && o.Name != "compute group" })
	if !personal {
		err = a.needToManage(role, "alter")
	}
	return new(*role), err
}

// needToManage fails unless the current role may alter or drop another.
func (a *Statement) needToManage(role *catalog.Role, verb string) error {
	if isBuiltIn(role.Name) {
		return sqlerr.New(sqlerr.ReservedName, "role %q is built in", role.Name)
	}
	self, err := a.self()
	if err != nil || a.Rights.Superuser {
		return err
	}
	administers, err := a.administers(role)
	if err == nil && (!self.CreateRole || !administers) {
		err = denied("%s role %q", verb, role.Name).WithDetail("It needs a superuser, or CREATEROLE and the ADMIN option on a role that is no superuser.")
	}
	return err
}

// RefuseRepeats fails if an option is given twice.
func RefuseRepeats(options []ast.Option) error {
	for i, o := range options {
		if slices.ContainsFunc(options[:i], func(earlier ast.Option) bool { return earlier.Name == o.Name }) {
			return sqlerr.New(sqlerr.SyntaxError, "the option %s is given more than once", strings.ToUpper(o.Name)).At(o.Position())
		}
	}
	return nil
}

func (a *Statement) setOption(role *catalog.Role, o ast.Option, s *ast.DefineRole, self *catalog.Role) (err error) {
	on := o.Value == "true"
	// A role can give or take only an attribute that it has.
	attribute := func(field *bool, held bool) error {
		if *field != on && !held && !a.Rights.Superuser {
			return denied("change the attribute %s, which the current role lacks", strings.ToUpper(o.Name))
		}
		*field = on
		return nil
	}
	switch o.Name {
	case "user":
		role.Login = true
	case "login":
		role.Login = on
	case "inherit":
		role.NoInherit = !on
	case "superuser":
		if role.ID == schema.FirstUser && !on {
			return sqlerr.Unsupported("taking SUPERUSER from the first user")
		}
		return attribute(&role.Superuser, false)
	case "createdb":
		return attribute(&role.CreateDB, self.CreateDB)
	case "createrole":
		return attribute(&role.CreateRole, self.CreateRole)
	case "bypassrls":
		return attribute(&role.BypassRLS, self.BypassRLS)
	case "replication":
		if on {
			return sqlerr.Unsupported("the attribute REPLICATION")
		}
	case "password":
		return a.setPassword(role, o)
	case "valid":
		role.ValidUntil, err = a.moment(o)
	case "profile":
		role.Profile, err = a.profileFor(o)
	case "in", "role", "admin":
		if !s.Create {
			return sqlerr.New(sqlerr.SyntaxError, "only a new role takes a list of roles").WithHint("Use GRANT.")
		}
	default:
		return a.commonOption(&role.Defaults, o)
	}
	return err
}

// commonOption sets what both users and profiles have.
func (a *Statement) commonOption(d *catalog.Defaults, o ast.Option) error {
	switch o.Name {
	case "compute group":
		return a.setDefaultGroup(d, o)
	case "resource pool":
		return a.setPool(d, o)
	case "account":
		d.Account = o.Value
	case "perm", "permanent", "spool", "temporary":
		bytes, err := strconv.ParseFloat(cmp.Or(o.Value, "0"), 64)
		if err != nil || bytes < 0 {
			return sqlerr.New(sqlerr.InvalidParameterValue, "%s takes a number of bytes", strings.ToUpper(o.Name))
		}
		if bytes > 0 {
			a.Notify(sqlerr.New(sqlerr.Warning, "%s sets no limit, since space is not counted by user", strings.ToUpper(o.Name)))
		}
	default:
		return sqlerr.Unsupported("the option %s here", strings.ToUpper(o.Name))
	}
	return nil
}

// moment returns the zero time for never.
func (a *Statement) moment(o ast.Option) (time.Time, error) {
	if o.Bare {
		return time.Time{}, nil
	}
	v, err := types.ParseText(types.Of(types.Timestamptz), o.Value, a.Session.Env())
	switch at := time.UnixMicro(v.Int()).UTC(); {
	case err != nil, at.Year() > 9999:
		return time.Time{}, err
	case v.Int() < 0:
		return time.Unix(0, 0).UTC(), nil
	default:
		return at, nil
	}
}

var (
	// A client may send what checks a password in place of the password, as psql's \password does.
	scramVerifier = regexp.MustCompile(`^SCRAM-SHA-256\$[1-9]\d{0,5}:[A-Za-z0-9+/=]+\$[A-Za-z0-9+/]{43}=:[A-Za-z0-9+/]{43}=$`)
	md5Verifier   = regexp.MustCompile(`^md5[0-9a-f]{32}$`)
)

func (a *Statement) setPassword(role *catalog.Role, o ast.Option) error {
	rules, err := a.Catalog.ProfileByID(a.Txn, role.Profile)
	if err != nil {
		return err
	}
	rules = cmp.Or(rules, &catalog.Profile{})
	switch hashed := scramVerifier.MatchString(o.Value); {
	case o.Value == "":
		role.Verifier = ""
		return nil
	case len(o.Value) > maxPassword:
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a password can have at most %d bytes", maxPassword)
	case md5Verifier.MatchString(o.Value):
		return sqlerr.Unsupported("a password hashed with MD5")
	case !hashed && strings.HasPrefix(o.Value, "SCRAM-SHA-256$"):
		return sqlerr.New(sqlerr.InvalidParameterValue, "the SCRAM verifier is malformed, or has a million iterations or more")
	case rules.MinPassword > 0 && (hashed || utf8.RuneCountInString(o.Value) < rules.MinPassword):
		return sqlerr.New(sqlerr.InvalidParameterValue, "profile %q asks for a password of at least %d characters, given as text", rules.Name, rules.MinPassword)
	case hashed:
		role.Verifier = o.Value
	default:
		role.Verifier, err = auth.NewVerifier(o.Value)
	}
	if rules.PasswordDays > 0 {
		role.ValidUntil = a.Session.Env().Now.AddDate(0, 0, rules.PasswordDays).UTC()
	}
	return err
}

// ChangeDefaults changes d, but not what it shares with its copies.
func (a *Statement) ChangeDefaults(d *catalog.Defaults, change *ast.SetDefaults) error {
	if o := change.Limit; o != nil {
		switch limit, err := strconv.ParseInt(cmp.Or(o.Value, "-1"), 10, 32); {
		case err != nil || limit < -1:
			return sqlerr.New(sqlerr.InvalidParameterValue, "a connection limit is a whole number, or -1 for none").At(o.Position())
		case limit == -1:
			d.ConnectionLimit = nil
		default:
			d.ConnectionLimit = new(int(limit))
		}
	}
	settings := map[string]string{}
	maps.Copy(settings, d.Settings)
	for _, set := range change.Settings {
		switch {
		case set.Reset && set.Name == "all":
			clear(settings)
		case set.Values == nil:
			delete(settings, set.Name)
		default:
			value, err := a.Session.StoredSetting(set.Name, set.Values)
			if err != nil {
				return sqlerr.From(err).At(set.Position())
			}
			settings[set.Name] = value
		}
	}
	d.Settings = settings
	return nil
}

// uses lists, for a message, what refers to a role.
type uses []string

const maxUses = 20

func (u *uses) note(g schema.Guard, role schema.ID, format string, args ...any) {
	if g.Owner == role {
		*u = append(*u, "owner of "+fmt.Sprintf(format, args...))
	} else if slices.ContainsFunc(g.Grants, func(grant schema.Grant) bool { return involves(grant, role) }) {
		*u = append(*u, "privileges for "+fmt.Sprintf(format, args...))
	}
}

func involves(g schema.Grant, role schema.ID) bool { return g.Grantee == role || g.Grantor == role }

// usesOf looks through every database. It names an object only to one who may see it.
func (a *Statement) usesOf(role schema.ID) (found uses, _ error) {
	if err := a.noteComputeUses(&found, role); err != nil {
		return nil, err
	}
	databases, err := a.Catalog.Databases(a.Txn)
	for i := 0; err == nil && i < len(databases) && len(found) < maxUses; i++ {
		d := databases[i]
		found.note(d.Guard, role, "database %s", d.Name)
		if slices.ContainsFunc(d.DefaultGrants, func(g catalog.DefaultGrant) bool { return involves(g.Grant, role) }) {
			found = append(found, "default privileges in database "+d.Name)
		}
		err = a.Catalog.EachIn(a.Txn, d.ID, func(home *catalog.Schema) error {
			found.note(home.Guard, role, "a schema in database %s", d.Name)
			return nil
		}, func(r *schema.Relation) error {
			name := choose(a.Rights.Sees(r), r.Kind()+" "+r.Name, "a "+r.Kind())
			found.note(r.Guard, role, "%s in database %s", name, d.Name)
			if slices.ContainsFunc(r.Policies, func(p schema.Policy) bool { return slices.Contains(p.Roles, role) }) {
				found = append(found, fmt.Sprintf("target of a policy on %s in database %s", name, d.Name))
			}
			return nil
		})
	}
	return found[:min(len(found), maxUses)], err
}
