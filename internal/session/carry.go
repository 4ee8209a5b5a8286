package session

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/activity"
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/cluster/relay"
	"github.com/tarn-db/tarn/internal/exec/sequence"
	"github.com/tarn-db/tarn/internal/querylog/band"
	"github.com/tarn-db/tarn/internal/session/plancache"
	"github.com/tarn-db/tarn/internal/session/settings"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

// The parts of a session that a gateway keeps, so that another member can resume it. Together they are what would be
// left of it if its transaction were rolled back. Each is JSON, to which a later release may add fields.
const (
	loginPart     = "login"
	settingsPart  = "settings"
	bandPart      = "band"
	sequencesPart = "sequences"
	modePart      = "ends on failure"
	statementPart = "statement " // Its name follows, and its text follows its JSON and a NUL.
)

type carriedLogin struct {
	User, Database schema.ID
	Name           string
}

// carriedStatement is a prepared statement but for its text. It keeps its description, since that is what the client was told.
type carriedStatement struct {
	*plancache.Description
	Dialect dialect.Dialect
	Variant string    `json:",omitempty"`
	Index   int       `json:",omitempty"` // Of PREPARE among the statements of the text.
	FromSQL bool      `json:",omitempty"`
	Fetches string    `json:",omitempty"`
	Created time.Time `json:",omitzero"`
}

// Carrier is what a gateway has been told of a session. The zero value is nothing.
type Carrier struct {
	started    bool
	settings   settings.State
	shown      []byte // The settings as they were sent.
	band       band.Band
	taken      sequence.Taken
	endsOnFail bool
	pin        string

	unnamed *Prepared
	named   map[string]*Prepared
	namings uint64
	// The unnamed statement may change with each request, and so the last one's encoding is kept.
	last    carriedStatement
	encoded []byte

	temporary   bool
	temporaryAt txn.Timestamp // The change to the catalog as of which that is known.
}

func encodePart(v any) []byte {
	data, _ := json.Marshal(v) // No part has a type that can fail.
	return data
}

// Carry sends each part of the session that has changed since the last call, or nil for one that has gone.
func (s *Session) Carry(c *Carrier, send func(name string, value []byte)) {
	if !c.started {
		c.started = true
		send(loginPart, encodePart(carriedLogin{s.user.ID, s.scope.Database.ID, s.user.Name}))
	}
	committed, endsOnFail := s.settings.Save(), false
	if s.current != nil {
		committed, endsOnFail = s.current.settings, s.current.endsOnFail
	}
	if !committed.Same(c.settings) {
		if shown := encodePart(s.settings.Carry(committed)); !bytes.Equal(shown, c.shown) {
			c.shown = shown
			send(settingsPart, shown)
		}
		c.settings = committed
	}
	if !slices.Equal(s.bands.Session, c.band) {
		c.band = s.bands.Session
		send(bandPart, encodePart(c.band))
	}
	if s.sequences.Update(&c.taken) {
		send(sequencesPart, encodePart(c.taken))
	}
	if endsOnFail != c.endsOnFail {
		c.endsOnFail = endsOnFail
		send(modePart, encodePart(endsOnFail))
	}
	if pin := s.pin(c); pin != c.pin {
		c.pin = pin
		send(relay.PinPart, []byte(pin))
	}
	s.CarryStatements(c, send)
}

// CarryStatements is [Session.Carry] for prepared statements alone.
func (s *Session) CarryStatements(c *Carrier, send func(name string, value []byte)) {
	unnamed, named := s.prepared[""], len(s.prepared)
	if unnamed != nil {
		named--
	}
	if unnamed != c.unnamed {
		c.unnamed = unnamed
		send(statementPart, c.encode(unnamed))
	}
	if s.namings == c.namings && named == len(c.named) {
		return
	}
	if c.namings = s.namings; c.named == nil {
		c.named = map[string]*Prepared{}
	}
	for name := range c.named {
		if s.prepared[name] == nil {
			delete(c.named, name)
			send(statementPart+name, nil)
		}
	}
	for name, p := range s.prepared {
		if name != "" && c.named[name] != p {
			c.named[name] = p
			send(statementPart+name, c.encode(p))
		}
	}
}

// encode returns bytes that are good until the next call.
func (c *Carrier) encode(p *Prepared) []byte {
	if p == nil {
		return nil
	}
	if now := (carriedStatement{p.Description, p.request.Dialect(), p.variant, p.index, p.fromSQL, p.fetches, p.created}); now != c.last {
		c.last, c.encoded = now, append(encodePart(now), 0)
		c.encoded = slices.Grow(c.encoded, min(len(p.Text), 1<<10))
	}
	return append(c.encoded, p.Text...)
}

// pin says what the session has that cannot move, or "".
func (s *Session) pin(c *Carrier) string {
	if changed := s.engine.txns.CatalogChanged(); s.ranDDL && changed != c.temporaryAt {
		tx := s.engine.latest()
		defer tx.Rollback()
		scope := s.scope
		scope.Txn = tx
		var relations []*schema.Relation
		home, err := scope.Schema(catalog.TempSchemaAlias)
		if home != nil {
			relations, err = s.engine.catalog.Relations(tx, home.ID)
		}
		if c.temporary = err != nil || len(relations) > 0; err == nil {
			c.temporaryAt = min(changed, tx.Timestamp())
		}
	}
	for _, cursor := range s.cursors {
		if cursor.committed {
			return "held cursors"
		}
	}
	switch {
	case c.temporary:
		return "temporary tables"
	case s.backend.HasSessionLocks():
		return "advisory locks"
	}
	return ""
}

// NoteRelayed counts a session that a gateway has brought, until the function that it returns is called.
func (e *Engine) NoteRelayed() (ended func()) {
	e.gateways.relayed.Add(1)
	return func() { e.gateways.relayed.Add(-1) }
}

// Resume opens a session from the parts that another has carried, which only a holder of the cluster secret may supply.
// It leaves c as one that has sent them all.
func (e *Engine) Resume(ctx context.Context, parts map[string][]byte, origin activity.Origin, client Client, c *Carrier) (*Session, error) {
	var who carriedLogin
	if err := decodePart(parts[loginPart], &who); err != nil {
		return nil, err
	}
	l, err := e.loginAs(who.User, who.Database)
	if err != nil {
		return nil, err
	}
	// A password that has been changed still lets its sessions go on, but not one that has expired or been removed.
	if l.origin, l.resumed = origin, true; !l.role.Login || l.user != who.Name || l.Verifier() != l.role.Verifier {
		return nil, l.Refuse(sqlerr.New(sqlerr.InvalidAuthorization, "role %q may no longer log in", who.Name))
	}
	s, err := l.Connect(ctx, nil, client)
	if err != nil {
		return nil, err
	}
	if err := s.adopt(parts); err != nil {
		s.Close()
		return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the session's state cannot be restored: %v", err)
	}
	s.Carry(c, func(string, []byte) {})
	c.endsOnFail = s.lostEndsOnFail
	return s, nil
}

// decodePart leaves v alone if there is no such part.
func decodePart(data []byte, v any) error {
	if data == nil {
		return nil
	}
	return json.Unmarshal(data, v)
}

func (s *Session) adopt(parts map[string][]byte) error {
	var chosen settings.Carried
	var taken sequence.Taken
	known := map[string]any{loginPart: &carriedLogin{}, settingsPart: &chosen, bandPart: &s.bands.Session, sequencesPart: &taken, modePart: &s.lostEndsOnFail}
	for name, v := range known {
		if err := decodePart(parts[name], v); err != nil {
			return err
		}
	}
	if err := s.settings.Adopt(chosen); err != nil {
		return err
	}
	s.sequences.Adopt(taken)
	for _, part := range slices.Sorted(maps.Keys(parts)) {
		if name, isStatement := strings.CutPrefix(part, statementPart); isStatement {
			if err := s.adoptStatement(name, parts[part]); err != nil {
				return err
			}
		} else if known[part] == nil {
			return sqlerr.Unsupported("a session that has %q", part)
		}
	}
	s.reportSettings()
	return nil
}

func (s *Session) adoptStatement(name string, part []byte) error {
	header, sql, _ := bytes.Cut(part, []byte{0})
	c := carriedStatement{Description: &plancache.Description{}}
	if err := json.Unmarshal(header, &c); err != nil {
		return err
	}
	p := &Prepared{Description: c.Description, Text: string(sql), created: c.Created, fromSQL: c.FromSQL, fetches: c.Fetches, variant: c.Variant, index: c.Index}
	text := plancache.Text{SQL: p.Text, Dialect: c.Dialect, Parse: parseOne, Variant: c.Variant}
	if c.FromSQL {
		trees, err := parser.ParseIn(c.Dialect, p.Text)
		if err != nil {
			return err
		}
		var st *ast.Prepare
		if c.Index < len(trees) {
			st, _ = trees[c.Index].(*ast.Prepare)
		}
		if st == nil {
			return sqlerr.New(sqlerr.InvalidStatementName, "statement %q is not where it was prepared", name)
		}
		text = s.engine.textOf(c.Dialect, st)
	}
	s.prepared[name] = p
	return s.engine.plans.Open(&p.request, s.planScope(), text)
}
