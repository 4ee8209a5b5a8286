// Package gsfs is the foreign tables of SERVER gsmpp_server: files that tarn gds serves, or takes as exports.
//
// The chunks of a table's files are dealt out to the nodes of the statement's cluster, which pull them.
package gsfs

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/external"
	"github.com/tarn-db/tarn/internal/external/authorization"
	"github.com/tarn-db/tarn/internal/ingest/gds"
	"github.com/tarn-db/tarn/internal/ingest/reject"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	definitionVersion = 1
	maxLocations      = 64
)

// Kind returns the kind.
func Kind() external.Kind { return external.Kind{Name: gds.Format, Define: define, Stored: open} }

type location struct {
	Address string `json:"address"`
	Pattern string `json:"pattern"` // For an export, a folder; empty for the top one.
}

type definition struct {
	Version   int         `json:"version"`
	Locations []location  `json:"locations"`
	Options   [][2]string `json:"options,omitempty"` // Those of the format, as names and values.
	WriteOnly bool        `json:"writeOnly,omitempty"`
	Prefix    string      `json:"prefix,omitempty"`

	// ByAdmin says that a superuser named the locations. Without an Authorization, the secret is the server's own.
	ByAdmin       bool      `json:"byAdmin,omitempty"`
	Authorization schema.ID `json:"authorization,omitempty"`
	Invoker       bool      `json:"invoker,omitempty"` // Each reader needs the right to use it, and not only the table's owner.

	Rejects reject.Stored `json:"rejects,omitzero"`
}

func (d *definition) options() (options []ast.Option) {
	for _, o := range d.Options {
		options = append(options, ast.Option{Name: o[0], Value: o[1]})
	}
	return options
}

func (d *definition) addresses() (addresses []string) {
	for _, l := range d.Locations {
		addresses = append(addresses, l.Address)
	}
	return addresses
}

func invalid(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidParameterValue, format, args...)
}

func (d *definition) setLocations(text string) error {
	for url := range strings.SplitSeq(text, "|") {
		scheme, rest, _ := strings.Cut(strings.TrimSpace(url), "://")
		address, pattern, _ := strings.Cut(rest, "/")
		if scheme = strings.ToLower(scheme); scheme != "gsfs" && scheme != "gsfss" {
			return sqlerr.Unsupported("a location of gsmpp_server that is not gsfs:// or gsfss://").
				WithHint("For objects and the server's own folders, use CREATE FOREIGN TABLE ... USING (LOCATION(...)).")
		}
		if _, err := reach.CleanEndpoint(address); err != nil {
			return invalid("a location is written gsfs://HOST:PORT/PATTERN")
		}
		if d.WriteOnly {
			pattern = strings.TrimSuffix(pattern, "/")
		}
		l := location{strings.ToLower(address), pattern}
		switch _, malformed := path.Match(pattern, ""); {
		case pattern == "" && !d.WriteOnly || malformed != nil:
			return invalid("location %q has no valid name or pattern of files", strings.TrimSpace(url)).WithHint("End it in /* to read them all.")
		case d.WriteOnly && (len(d.Locations) > 0 || strings.ContainsAny(pattern, `*?[\`)):
			return invalid("a WRITE ONLY table has one location, which is a folder")
		case slices.Contains(d.Locations, l):
			return invalid("location %q is named twice", strings.TrimSpace(url))
		case len(d.Locations) == maxLocations:
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "a table has at most %d locations", maxLocations)
		}
		if err := gds.CheckName(cmp.Or(pattern, "top")); err != nil {
			return err
		}
		d.Locations = append(d.Locations, l)
	}
	return nil
}

func (d *definition) set(o ast.UsingOption) error {
	switch word := strings.ToLower(o.Value); o.Name {
	case "location":
		return d.setLocations(o.Value)
	case "mode", "file_type":
		if word != "normal" {
			return sqlerr.Unsupported("%s '%s'", strings.ToUpper(o.Name), o.Value)
		}
	case "out_filename_prefix":
		if d.Prefix = o.Value; !d.WriteOnly || strings.Contains(o.Value, "/") || gds.CheckName(o.Value) != nil {
			return invalid("OUT_FILENAME_PREFIX is the start of a file's name, for a WRITE ONLY table")
		}
	default:
		d.Options = append(d.Options, [2]string{o.Name, o.Value})
	}
	return nil
}

func define(st *external.Statement, create *ast.CreateForeignTable, relation *schema.Relation) (err error) {
	d := &definition{Version: definitionVersion, WriteOnly: create.WriteOnly, ByAdmin: st.Scope().Rights.Superuser}
	var shown []string
	for _, o := range create.Options {
		if err := d.set(o); err != nil {
			return sqlerr.Placed(err, o.Position())
		}
		shown = append(shown, o.Name+" '"+strings.ReplaceAll(o.Value, "'", "''")+"'")
	}
	if name := create.Authorization; name != nil {
		holder, err := authorization.Find(st.Scope(), name.Parts)
		if err != nil {
			return sqlerr.Placed(err, name.Position())
		}
		d.Authorization, d.Invoker = holder.ID, create.Trust == "invoker"
	}
	switch {
	case len(relation.Columns) == 0:
		return sqlerr.New(sqlerr.InvalidTableDefinition, "a table of gsmpp_server needs its columns, or LIKE")
	case d.Locations == nil:
		return invalid("a table of gsmpp_server needs the option location")
	case d.WriteOnly && create.Rejects != nil:
		return invalid("a WRITE ONLY table has no error table or reject limit")
	}
	if _, err := copyio.ParseForeignOptions(d.options(), !d.WriteOnly, relation.Columns); err != nil {
		return err
	}
	if _, _, err := d.admit(st, st.Scope().Rights, st.Scope().Rights); err != nil {
		return err
	}
	foreign := &schema.Foreign{Kind: gds.Format, Clauses: "SERVER gsmpp_server OPTIONS (" + strings.Join(shown, ", ") + ")"}
	if d.WriteOnly {
		foreign.Clauses, foreign.Options = foreign.Clauses+" WRITE ONLY", []string{"write_only=true"}
	}
	if d.Authorization != 0 {
		foreign.Needs, foreign.Trust = []schema.ID{d.Authorization}, create.Trust
	}
	if d.Rejects, err = reject.Define(st, create.Rejects, foreign); err != nil {
		return err
	}
	relation.Foreign = foreign
	foreign.Definition, err = json.Marshal(d)
	return err
}

// admit passes the locations through the gate. It also returns the credentials, if the table names any.
func (d *definition) admit(st *external.Statement, owner, invoker *schema.Rights) (dial reach.DialFunc, credentials *reach.Credentials, err error) {
	if scope := st.Scope(); d.Authorization != 0 {
		holder, err := scope.Catalog.RelationByID(scope.Txn, d.Authorization)
		if err != nil || holder == nil {
			return nil, nil, cmp.Or[error](err, sqlerr.New(sqlerr.UndefinedObject, "the authorization no longer exists"))
		}
		if d.Invoker || holder.Authorization.Security == "invoker" {
			owner = invoker
		}
		if err = authorization.Usable(holder, owner); err == nil {
			credentials, err = st.Authorizations.Credentials(holder)
		}
		if err != nil {
			return nil, nil, err
		}
	} else if !d.ByAdmin {
		return nil, nil, sqlerr.New(sqlerr.InsufficientPrivilege, "only a superuser's table may use the server's own secret for tarn gds").
			WithHint("Keep the secret as the PASSWORD of an authorization, and name that with EXTERNAL SECURITY.")
	}
	dial, err = st.Gate.Dial(reach.Service{Addresses: d.addresses(), ByAdmin: d.ByAdmin, Credentials: credentials})
	return dial, credentials, err
}

func open(r *external.Request) (*external.Table, error) {
	t := &table{Statement: r.Statement, relation: r.Stored}
	switch err := json.Unmarshal(r.Stored.Foreign.Definition, &t.definition); {
	case err != nil:
		return nil, err
	case t.Version > definitionVersion:
		return nil, sqlerr.Unsupported("foreign table %q, which a newer version of Tarn defined,", r.Stored.Name)
	case r.AsOf != nil:
		return nil, sqlerr.New(sqlerr.WrongObjectType, "foreign table %q keeps no history", r.Stored.Name)
	}
	owner, err := r.Scope().Catalog.Rights(r.Scope().Txn, r.Stored.Owner)
	if err != nil {
		return nil, err
	}
	if t.dial, t.credentials, err = t.admit(r.Statement, owner, r.Invoker); err != nil {
		return nil, err
	}
	if t.format, err = copyio.ParseForeignOptions(t.options(), !t.WriteOnly, r.Stored.Columns); err != nil {
		return nil, err
	}
	opened := &external.Table{Where: "gsfs://" + t.Locations[0].Address + "/" + t.Locations[0].Pattern}
	if t.WriteOnly {
		opened.Sink, opened.Writes = t, schema.Insert
	}
	if t.Rejects.Limit == 0 {
		opened.Files = t
	} else { // A node converts all of a chunk's columns, so none need be named as checked.
		opened.Rows = &external.Tolerant{Statement: t.Statement, Files: t, OpenLog: func() (*reject.Log, error) { return t.Rejects.Open(t.Statement, t.Spools) }}
	}
	return opened, nil
}

// secret is looked for when it is needed, since tarn gds makes the default file when it first starts.
func (t *table) secret() (string, error) {
	if t.credentials != nil {
		return t.credentials.Password, nil
	}
	secret, where, err := gds.Secret(false)
	if errors.Is(err, fs.ErrNotExist) || err != nil && where == "" {
		return "", sqlerr.New(sqlerr.InvalidAuthorization, "the server has no secret for tarn gds").
			WithHint("Start tarn gds under the server's account, or keep its secret as the PASSWORD of an authorization and name that with EXTERNAL SECURITY.")
	}
	return secret, err
}
