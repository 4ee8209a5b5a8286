package authorization

import (
	"strconv"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/remote"
)

const (
	maxValue     = 16 << 10
	maxLocations = 100
	// AWS gives a role's credentials for between 15 minutes and 12 hours.
	minSeconds, maxSeconds = 900, 43200
)

// draft is an authorization as its options are read.
type draft struct {
	terms schema.AuthorizationTerms
	keys  remote.Keys
	given map[string]bool
}

// Define checks a statement and seals its secrets. No error repeats a value.
func (s *Store) Define(statement *ast.CreateAuthorization, by *schema.Rights) (*schema.Authorization, error) {
	d := draft{terms: schema.AuthorizationTerms{Security: statement.Security, ByAdmin: by.Superuser}, given: map[string]bool{}}
	for _, o := range statement.Options {
		if err := d.set(o.Name, o.Value); err != nil {
			return nil, sqlerr.Placed(err, o.Position())
		}
	}
	if err := d.check(); err != nil {
		return nil, err
	}
	return s.seal(d.terms, d.keys), nil
}

func invalid(format string, args ...any) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, format, args...)
}

func (d *draft) set(option, value string) (err error) {
	if len(value) > maxValue {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "%s is longer than %d bytes", strings.ToUpper(option), maxValue)
	}
	switch d.given[option] = true; option {
	case "user":
		d.keys.User = value
	case "password":
		d.keys.Password = value
	case "session_token":
		d.keys.Token = value
	case "authservicetype":
		if d.terms.AssumesRole = strings.EqualFold(value, "assume_role"); !d.terms.AssumesRole {
			return sqlerr.Unsupported("an AUTHSERVICETYPE other than ASSUME_ROLE")
		}
	case "rolename":
		d.keys.Role.ARN = value
	case "externalid":
		d.keys.Role.ExternalID = value
	case "duration_seconds":
		seconds, err := strconv.Atoi(value)
		if err != nil || seconds < minSeconds || seconds > maxSeconds {
			return invalid("DURATION_SECONDS must be from %d to %d", minSeconds, maxSeconds)
		}
		d.keys.Role.Duration = time.Duration(seconds) * time.Second
	case "endpoint":
		d.terms.Endpoint, err = reach.CleanEndpoint(value)
	case "region":
		d.terms.Region, err = value, reach.CheckRegion(value)
	case "location":
		return d.addLocation(value)
	}
	return err
}

func (d *draft) addLocation(text string) error {
	l, err := reach.Parse(text)
	switch {
	case err != nil:
		return err
	case l.Scheme == reach.File:
		return invalid("an authorization cannot open a folder; only tarn serve --allow-location does")
	case l.Endpoint != "":
		return invalid("a LOCATION names no host of its own; give that as ENDPOINT")
	case len(d.terms.Locations) == maxLocations:
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "an authorization has at most %d locations", maxLocations)
	}
	d.terms.Locations = append(d.terms.Locations, l.String())
	return nil
}

func (d *draft) check() error {
	switch {
	case d.given["user"] != d.given["password"], !d.given["user"] && !d.terms.AssumesRole:
		return invalid("an authorization needs USER and PASSWORD, which are both empty for a public bucket")
	case d.terms.AssumesRole && (d.keys.Role.ARN == "" || d.keys.Role.ExternalID == ""):
		return invalid("ASSUME_ROLE needs ROLENAME and EXTERNALID")
	case !d.terms.AssumesRole && d.keys.Role != remote.Role{}:
		return invalid("ROLENAME, EXTERNALID and DURATION_SECONDS need AUTHSERVICETYPE 'ASSUME_ROLE'")
	case d.terms.AssumesRole && d.keys.User == "" && !d.terms.ByAdmin:
		return sqlerr.New(sqlerr.InsufficientPrivilege, "only a superuser may have the server assume a role").
			WithHint("Add the USER and PASSWORD with which to assume it.")
	}
	return nil
}
