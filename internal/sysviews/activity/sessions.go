// Package activity defines the system tables and functions that tell of sessions: what they
// do, what they lock and have done, and the settings, cursors and statements of the caller's own.
//
// A session's statement, state and client are shown only to a role that has its user's
// privileges or those of pg_read_all_stats. Each table is read anew by each statement.
package activity

import (
	"context"
	"iter"
	"net/netip"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/activity"
	"github.com/tarn-db/tarn/internal/audit"
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// Host is what the package needs of the session that runs a statement.
type Host interface {
	Warn(*sqlerr.Error)
	Backend() *activity.Backend
	Sessions() *activity.Registry
	AuditLog() *audit.Log
	Settings() iter.Seq[activity.Setting]
	Configure(name, value types.Value, local bool) (string, error)
	Cursors() []activity.Cursor
	PreparedStatements() []activity.Prepared
}

func host(d *dictionary.Dictionary) Host { return d.Host().(Host) }

type (
	row    = dictionary.Row
	rowsOf = func(d *dictionary.Dictionary, emit func(row)) error
)

func addTable(schemaName, name, columns string, rows rowsOf, keys ...string) {
	dictionary.AddTable(dictionary.Table{Schema: schemaName, Name: name, Columns: columns, Keys: keys, Rows: rows, Live: true})
}

// eachSession makes a table of one row for each session, or none if describe returns nil.
func eachSession(describe func(d *dictionary.Dictionary, b *activity.Seen, visible bool) row) rowsOf {
	return func(d *dictionary.Dictionary, emit func(row)) error {
		for _, b := range sessions(d) {
			if r := describe(d, &b, b.VisibleIn(d.Scope())); r != nil {
				emit(r)
			}
		}
		return context.Cause(d.Context())
	}
}

// sessions returns those of every member, and warns of a member that does not answer.
func sessions(d *dictionary.Dictionary) []activity.Seen {
	all, absent := host(d).Sessions().Everywhere(d.Context())
	host(d).Backend().WarnLater(absent.Warning("sessions"))
	return all
}

func init() {
	addTable(catalog.SystemSchema, "pg_stat_activity", `datid oid, datname name, pid int4, leader_pid int4, usesysid oid, usename name,
		application_name text, client_addr inet, client_hostname text, client_port int4, backend_start timestamptz,
		xact_start timestamptz, query_start timestamptz, state_change timestamptz, wait_event_type text, wait_event text,
		state text, backend_xid xid, backend_xmin xid, query_id int8, query text, backend_type text`, eachSession(activityRow), "pid")
	addTable(catalog.SystemSchema, "pg_stat_ssl", `pid int4, ssl bool, version text, cipher text, bits int4,
		client_dn text, client_serial numeric, issuer_dn text`, eachSession(encryptionRow), "pid")
	addTable(catalog.SystemSchema, "pg_stat_gssapi", "pid int4, gss_authenticated bool, principal text, encrypted bool, credentials_delegated bool",
		eachSession(func(_ *dictionary.Dictionary, b *activity.Seen, _ bool) row {
			return row{b.PID, false, nil, false, false}
		}), "pid")
	addTable("dbc", "sessioninfov", `username name, accountname text, sessionno int4, defaultdatabase name, databasename name,
		logondate date, logontime time, transaction_mode text, logonsource text, currentrole name, profilename name, queryband text,
		computegroupname text, membername text`,
		eachSession(sessionInfoRow), "sessionno")
	addTable("dbc", "auditv", `eventtime timestamptz, username name, rolename name, databasename name, client text,
		kind text, objectname text, statement text, sqlstate text`, auditRows)
}

func address(end netip.AddrPort) types.Value {
	if !end.IsValid() {
		return types.Null
	}
	return types.NewInet(netip.PrefixFrom(end.Addr(), end.Addr().BitLen()))
}

// userName is the name that the user has now, or had at login if it has been dropped.
func userName(d *dictionary.Dictionary, b *activity.Seen) string {
	if user := d.Role(b.User); user != nil {
		return user.Name
	}
	return b.UserName
}

func activityRow(d *dictionary.Dictionary, b *activity.Seen, visible bool) row {
	r := row{b.Database, b.DatabaseName, b.PID, nil, b.User, userName(d, b), b.Application}
	if !visible {
		// Clients know this text.
		return append(append(r, make(row, 13)...), "<insufficient privilege>", nil)
	}
	status := b.Status
	var waitKind, wait any = "Client", "ClientRead"
	if key := b.Awaited; key != nil {
		waitKind, wait = "Lock", lockKind(key)
	} else if status.DelayedBy != "" {
		waitKind, wait = "Workload", status.DelayedBy
	} else if status.State == activity.Active {
		waitKind, wait = nil, nil
	}
	return append(r, address(b.Client), nil, dictionary.OrNull(b.Client.Port()), b.Started, status.TransactionStart, status.StatementStart, status.Changed,
		waitKind, wait, status.State.String(), dictionary.OrNull(uint32(b.TransactionID)), nil, nil, status.Statement, "client backend")
}

func encryptionRow(_ *dictionary.Dictionary, b *activity.Seen, visible bool) row {
	switch {
	case !visible:
		return nil
	case b.Version == "":
		return row{b.PID, false, nil, nil, nil, nil, nil, nil}
	}
	bits := 256
	if strings.Contains(b.Cipher, "AES_128") {
		bits = 128
	}
	return row{b.PID, true, strings.Replace(b.Version, " ", "v", 1), b.Cipher, bits, nil, nil, nil}
}

func sessionInfoRow(d *dictionary.Dictionary, b *activity.Seen, visible bool) row {
	if !visible {
		return nil
	}
	chosen, logon := b.Chosen, b.Started.In(d.Env().Zone)
	var profile any
	if user := d.Role(b.User); user != nil && user.Profile != 0 {
		for _, p := range d.Profiles() {
			if p.ID == user.Profile {
				profile = p.Name
			}
		}
	}
	const postgresMode = "P" // Teradata has T and A.
	return row{
		userName(d, b), dictionary.OrNull(b.Account), b.PID, dictionary.OrNull(chosen.DefaultSchema(d.Scope().Catalog, d.Scope().Txn, b.Database)), b.DatabaseName,
		logon.Format(time.DateOnly), logon.Format(time.TimeOnly), postgresMode,
		strings.TrimSpace(b.ClientText() + " " + chosen.Application), chosen.Role, profile, dictionary.OrNull(chosen.Bands.Shown()),
		computeGroup(d, b.User, chosen), b.Member.String(),
	}
}

// computeGroup is the one that a session has chosen or has by default, or NULL.
func computeGroup(d *dictionary.Dictionary, user schema.ID, chosen activity.Chosen) any {
	switch chosen.ComputeGroup {
	case catalog.NoGroup:
	case catalog.DefaultGroup:
		scope := d.Scope()
		if g, _, _ := scope.Catalog.DefaultComputeGroup(scope.Txn, user); g != nil {
			return g.Name
		}
	default:
		return dictionary.OrNull(chosen.ComputeGroup)
	}
	return nil
}

// auditRows shows a superuser every event, and anyone else their own.
func auditRows(d *dictionary.Dictionary, emit func(row)) error {
	rights := d.Rights()
	events, err := host(d).AuditLog().Events(d.Scope().Txn, func(e *audit.Event) bool { return rights.Superuser || e.UserID == rights.Role })
	for _, e := range events {
		emit(row{
			e.Time, dictionary.OrNull(e.User), dictionary.OrNull(e.Role), dictionary.OrNull(e.Database), dictionary.OrNull(e.Client),
			e.Kind, dictionary.OrNull(e.Object), dictionary.OrNull(e.Statement), dictionary.OrNull(e.SQLState),
		})
	}
	return err
}
