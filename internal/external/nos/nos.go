// Package nos is the Native Object Store: Parquet, CSV and JSON objects that are read where they lie, and written by WRITE_NOS.
//
// Each statement lists its location again, so it sees every object that has been added, replaced or removed. What is learned
// of an object is remembered by its version and by the credentials that read it, and only in memory. An object that does not
// fit a table's columns is an error that names it: no row is skipped, and no value is altered to fit a type that was inferred.
package nos

import (
	"encoding/json"
	"slices"

	"github.com/tarn-db/tarn/internal/external"
	"github.com/tarn-db/tarn/internal/external/authorization"
	"github.com/tarn-db/tarn/internal/ingest/reject"
	"github.com/tarn-db/tarn/internal/lru"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/binder"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/textfile"
)

const (
	kindName = "nos"
	// definitionVersion stamps a stored [definition].
	definitionVersion = 1
	inspectedMemory   = 16 << 20
)

// store is what a server's statements share.
type store struct {
	inspected *lru.Cache[string, *textfile.File]
}

// Kind returns the kind for one server.
func Kind() external.Kind {
	s := &store{inspected: lru.New[string, *textfile.File](inspectedMemory)}
	return external.Kind{
		Name: kindName, Define: s.define, Stored: s.openStored,
		Operators: map[string]external.Opener{"read_nos": s.read, "write_nos": write},
	}
}

// definition is all that says how a table's objects become its rows.
type definition struct {
	Version  int              `json:"version"`
	Location string           `json:"location"`
	Manifest bool             `json:"manifest,omitempty"`
	Format   string           `json:"format,omitempty"` // "parquet" or "text"; empty if the objects are to show which.
	Text     textfile.Options `json:"text,omitzero"`
	Pattern  pattern          `json:"pattern,omitempty"`

	Authorization schema.ID `json:"authorization,omitempty"`
	Invoker       bool      `json:"invoker,omitempty"` // Each reader needs the right to use it, and not only the table's owner.

	// Inferred says that nobody chose the types.
	Inferred bool `json:"inferred,omitempty"`
	// These are the columns that objects do not store: their own URL, a whole JSON record, and values in their keys.
	LocationField schema.FieldID   `json:"locationField,omitempty"`
	PayloadField  schema.FieldID   `json:"payloadField,omitempty"`
	PathFields    []schema.FieldID `json:"pathFields,omitempty"`

	Rejects reject.Stored `json:"rejects,omitzero"`
}

// credentialsOf returns those that an operator's options give, and the authorization that holds them, if one does.
func credentialsOf(r *external.Request, o *options) (*reach.Credentials, schema.ID, error) {
	for _, option := range o.given {
		if option.HoldsSecret() && r.InStoredText {
			return nil, 0, sqlerr.Unsupported("a secret in a view or a function").
				WithHint("Keep it in an authorization: see CREATE AUTHORIZATION.").At(option.Position())
		}
	}
	named, id, key, token := o.take("authorization"), o.take("access_id"), o.take("access_key"), o.take("session_token")
	switch {
	case named != nil && (id != nil || key != nil || token != nil), (id == nil) != (key == nil), token != nil && id == nil:
		return nil, 0, sqlerr.New(sqlerr.SyntaxError, "give either AUTHORIZATION, or both ACCESS_ID and ACCESS_KEY")
	case id != nil:
		inline := &reach.Credentials{}
		if inline.User, inline.Password = id.Value, key.Value; token != nil {
			inline.Token = token.Value
		}
		return inline, 0, nil
	case named == nil:
		return nil, 0, nil
	case named.Object == nil:
		inline, err := reach.Inline(named.Value)
		return inline, 0, sqlerr.Placed(err, named.Position())
	}
	holder, err := findAuthorization(r, *named.Object)
	if err != nil {
		return nil, 0, sqlerr.Placed(err, named.Position())
	}
	credentials, err := r.Authorizations.Credentials(holder)
	return credentials, holder.ID, err
}

// findAuthorization returns the one that a name meant when the text around it was stored, or else the one that it means now.
func findAuthorization(r *external.Request, name ast.Name) (*schema.Relation, error) {
	scope := *r.Scope()
	if scope.Rights = r.Actor; r.Needed == 0 {
		return authorization.Find(&scope, name.Parts)
	}
	return usableAuthorization(r, r.Needed, r.Actor)
}

func usableAuthorization(r *external.Request, id schema.ID, by *schema.Rights) (*schema.Relation, error) {
	scope := r.Scope()
	holder, err := scope.Catalog.RelationByID(scope.Txn, id)
	if err != nil {
		return nil, err
	} else if holder == nil {
		return nil, sqlerr.New(sqlerr.UndefinedObject, "the authorization no longer exists")
	}
	if holder.Authorization.Security == "invoker" {
		by = r.Invoker
	}
	return holder, authorization.Usable(holder, by)
}

// read opens READ_NOS.
func (s *store) read(r *external.Request) (*external.Table, error) {
	op := r.Operator
	if op.PartitionBy != nil || op.HashBy != nil || op.OrderBy != nil {
		return nil, sqlerr.Unsupported("PARTITION BY, HASH BY or ORDER BY in READ_NOS")
	}
	o := &options{statement: "READ_NOS", given: op.Options}
	credentials, needs, err := credentialsOf(r, o)
	if err != nil {
		return nil, err
	}
	def, share := o.definition(), o.scanShare()
	returned := o.choice("returntype", "NOSREAD_RECORD", "NOSREAD_KEYS", "NOSREAD_SCHEMA", "NOSREAD_PARQUET_SCHEMA", "NOSREAD_RAW")
	sample, rejects := o.fraction("sample_perc", 1), o.rejects(r.InStoredText)
	if err := o.finish(); err != nil {
		return nil, err
	}
	t, err := s.newTable(r.Statement, def, credentials)
	if err != nil {
		return nil, err
	}
	var opened *external.Table
	switch {
	case returned == "" || returned == "NOSREAD_RECORD":
		var declared []schema.Column
		if r.Input != nil {
			declared = binder.ColumnsOf(r.Input)
		}
		if err = t.chooseColumns(declared, share, true); err != nil {
			break
		}
		if opened = t.opened(); rejects.Limit != 0 {
			t.tolerate(opened, func() (*reject.Log, error) { return reject.Open(t.Statement, t.Spools, rejects) })
		}
	case rejects.Limit != 0:
		err = sqlerr.Unsupported("REJECT_LIMIT together with RETURNTYPE('%s')", returned)
	case r.Input != nil:
		err = sqlerr.Unsupported("ON together with RETURNTYPE('%s')", returned)
	default:
		opened = t.report(returned, share)
	}
	if err != nil {
		return nil, err
	}
	opened.Needs, opened.LeftOut = needs, 1-sample
	return opened, nil
}

func (s *store) define(st *external.Statement, create *ast.CreateForeignTable, relation *schema.Relation) error {
	o := &options{statement: "CREATE FOREIGN TABLE", given: create.Options}
	def, share := o.definition(), o.scanShare()
	if err := o.finish(); err != nil {
		return err
	}
	foreign := &schema.Foreign{Kind: kindName, Clauses: "USING (" + o.String() + ")"}
	var credentials *reach.Credentials
	if name := create.Authorization; name != nil {
		holder, err := authorization.Find(st.Scope(), name.Parts)
		if err == nil {
			credentials, err = st.Authorizations.Credentials(holder)
		}
		if err != nil {
			return sqlerr.Placed(err, name.Position())
		}
		def.Authorization, def.Invoker = holder.ID, create.Trust == "invoker"
		foreign.Needs, foreign.Trust = []schema.ID{holder.ID}, create.Trust
	}
	t, err := s.newTable(st, def, credentials)
	if err == nil {
		t.Rejects, err = reject.Define(st, create.Rejects, foreign)
	}
	if err != nil {
		return err
	}
	declared := slices.Clone(relation.Columns)
	for _, c := range create.PathColumns {
		typed, err := st.Type(c.Type)
		if err != nil {
			return err
		}
		t.pathColumns = append(t.pathColumns, schema.Column{Name: c.Name.Name, Type: typed})
	}
	if err := t.chooseColumns(declared, share, false); err != nil {
		return err
	}
	relation.Columns, relation.LastFieldID, relation.Foreign = t.columns.Columns, t.columns.LastFieldID, foreign
	foreign.Definition, err = json.Marshal(t.definition)
	return err
}

func (s *store) openStored(r *external.Request) (*external.Table, error) {
	var def definition
	switch err := json.Unmarshal(r.Stored.Foreign.Definition, &def); {
	case err != nil:
		return nil, err
	case def.Version > definitionVersion:
		return nil, sqlerr.Unsupported("foreign table %q, which a newer version of Tarn defined,", r.Stored.Name)
	case r.Ref.AsOf != nil:
		return nil, sqlerr.New(sqlerr.WrongObjectType, "foreign table %q keeps no history", r.Stored.Name)
	}
	credentials, err := storedCredentials(r, def)
	if err != nil {
		return nil, err
	}
	t, err := s.newTable(r.Statement, def, credentials)
	if err != nil {
		return nil, err
	}
	t.columns.Columns, t.shown = r.Stored.Columns, len(r.Stored.Columns)
	return t.opened(), nil
}

func storedCredentials(r *external.Request, def definition) (*reach.Credentials, error) {
	if def.Authorization == 0 {
		return nil, nil
	}
	by := r.Invoker
	if scope := r.Scope(); !def.Invoker {
		var err error
		if by, err = scope.Catalog.Rights(scope.Txn, r.Stored.Owner); err != nil {
			return nil, err
		}
	}
	holder, err := usableAuthorization(r, def.Authorization, by)
	if err != nil {
		return nil, err
	}
	return r.Authorizations.Credentials(holder)
}
