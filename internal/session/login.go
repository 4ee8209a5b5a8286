package session

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/activity"
	"github.com/tarn-db/tarn/internal/audit"
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/session/settings"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sysviews"
	"github.com/tarn-db/tarn/internal/txn"
)

var errThrottled = sqlerr.New(sqlerr.InvalidAuthorization, "too many logins have failed, so this one was not tried").
	WithHint("Try again in a few seconds.")

// Login is an attempt to log in. Until the password is proved, it goes the same way whether or not the user exists.
type Login struct {
	engine         *Engine
	user, database string
	origin         activity.Origin
	role           *catalog.Role // Nil if the user is unknown.
	proved         bool
	resumed        bool // Its session was admitted by another member, where it may still be counted.
	own            bool // The server makes it for a stream, whose owner need not be able to log in.
}

// BeginLogin starts an attempt. The database is empty at the HTTP port.
func (e *Engine) BeginLogin(user, database string, origin activity.Origin) (*Login, error) {
	role, err := e.User(user)
	return &Login{engine: e, user: user, database: database, origin: origin, role: role}, err
}

// Verifier returns what checks the password. It is a decoy if no password will do.
func (l *Login) Verifier() string {
	if l.role == nil || !l.role.ValidUntil.IsZero() && time.Now().After(l.role.ValidUntil) || l.role.Verifier == "" {
		return l.engine.clients.doorman.Decoy(l.user)
	}
	return l.role.Verifier
}

// Judge takes the verdict on the password, and waits until the client may learn it. It returns nil if the user may log in.
func (l *Login) Judge(ctx context.Context, proved bool) error {
	turn, err := l.engine.clients.doorman.Turn(ctx, l.user, l.origin.Client.Addr(), proved)
	switch {
	case err != nil:
		return l.Refuse(err)
	case !turn.Admitted:
		return l.Refuse(errThrottled)
	case !proved:
		err = l.wrongPassword()
		l.engine.log.Warn("refused a login", "user", l.knownUser(), "client", l.origin.Client)
		l.note(audit.LoginFailed, sqlerr.InvalidPassword)
	case !l.role.Login:
		err = l.Refuse(sqlerr.New(sqlerr.InvalidAuthorization, "role %q may not log in", l.user))
	}
	if turn.Wait > 0 {
		select {
		case <-time.After(turn.Wait):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	l.proved = err == nil
	return err
}

func (l *Login) wrongPassword() error {
	return sqlerr.New(sqlerr.InvalidPassword, "password authentication failed for user %q", l.user)
}

// knownUser is empty for a name that is no user's, which may be a password typed in the wrong place.
func (l *Login) knownUser() string {
	if l.role == nil {
		return ""
	}
	return l.role.Name
}

// Refuse records why the attempt has ended, and returns that.
func (l *Login) Refuse(cause error) error {
	refusal := sqlerr.From(cause)
	l.note(audit.LoginRefused, refusal.Code)
	return refusal
}

func (l *Login) note(kind string, code sqlerr.Code) {
	if l.own {
		return
	}
	e := audit.Event{Time: time.Now(), Client: l.origin.ClientText(), Kind: kind, SQLState: code}
	if l.role != nil { // By default the database has the name that was given for the user.
		e.User, e.UserID, e.Database = l.role.Name, l.role.ID, l.database[:min(len(l.database), schema.MaxNameLength)]
	}
	l.engine.clients.audit.Note(e)
}

// AdmitSuperuser ends an attempt that opens no session, and that only a superuser may make.
func (l *Login) AdmitSuperuser() error {
	if !l.proved || !l.role.Superuser {
		return l.Refuse(sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied: user %q is not a superuser", l.user))
	}
	l.note(audit.Login, "")
	return nil
}

// Connect opens a session for a user who has passed [Login.Judge].
func (l *Login) Connect(ctx context.Context, startup map[string]string, client Client) (*Session, error) {
	e := l.engine
	s := &Session{engine: e, client: client, prepared: map[string]*Prepared{}}
	s.scope = catalog.Scope{Catalog: e.catalog, System: sysviews.Relation, TempSchema: e.temporary.NewName()}
	s.spools, s.collect, s.sequences = e.spools, s.add, e.sequences.Connect(sequenceHost{s})
	var profile catalog.Defaults
	err := e.txns.Update(ctx, func(tx *txn.Txn) (err error) {
		s.leave()
		if profile, err = l.check(tx, s); err != nil {
			return err
		}
		if err := l.admit(ctx, s, profile); err != nil {
			return err
		}
		// Once the lock is had, a DROP DATABASE has either committed or will see this connection.
		return e.catalog.LockDatabase(ctx, tx, s.scope.Database.ID, txn.Shared)
	})
	if err == nil {
		err = s.startSettings(profile, startup)
	}
	if err != nil {
		s.leave()
		return nil, l.Refuse(err)
	}
	l.note(audit.Login, "")
	s.logging.recorder = s.QueryLog().Recorder(s.user.ID)
	s.ruling.Session = e.workloads.Connect(s.backend)
	s.reportSettings()
	return s, nil
}

// check finds the session's user and database, and returns what the user's profile gives.
func (l *Login) check(tx *txn.Txn, s *Session) (none catalog.Defaults, err error) {
	if !l.proved {
		return none, l.wrongPassword()
	}
	c := l.engine.catalog
	if s.user, err = c.RoleByID(tx, l.role.ID); err != nil {
		return none, err
	}
	// The role may have been changed while the client proved its password.
	if s.user == nil || !l.own && (!s.user.Login || s.user.Verifier != l.role.Verifier) {
		return none, l.wrongPassword()
	}
	if s.scope.Database, err = c.Database(tx, l.database); err != nil {
		return none, err
	}
	if s.scope.Database == nil {
		return none, sqlerr.New(sqlerr.InvalidCatalogName, "there is no database named %q", l.database)
	}
	rights, err := c.Rights(tx, s.user.ID)
	if err != nil {
		return none, err
	}
	if !rights.Has(s.scope.Database.Guard, schema.Connect) {
		return none, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for database %q", l.database).
			WithDetail("User %q lacks the CONNECT privilege.", l.user)
	}
	profile, err := c.ProfileByID(tx, s.user.Profile)
	if profile == nil {
		return none, err
	}
	return profile.Defaults, nil
}

func (l *Login) admit(ctx context.Context, s *Session, profile catalog.Defaults) error {
	user, database := s.user, s.scope.Database
	limits := activity.Limits{Server: settings.MaxConnections}
	if !user.Superuser && !l.resumed {
		limits.Server -= settings.ReservedConnections
		limits.User, limits.Database = cmp.Or(user.ConnectionLimit, profile.ConnectionLimit), database.ConnectionLimit
	}
	b := &activity.Backend{Signals: s.client, Identity: activity.Identity{
		User: user.ID, UserName: user.Name, Database: database.ID, DatabaseName: database.Name,
		Account: cmp.Or(user.Account, profile.Account), Origin: l.origin,
	}}
	if err := l.engine.clients.Admit(ctx, b, limits); err != nil {
		return err
	}
	s.backend, s.processID = b, b.PID
	return nil
}

func (s *Session) leave() {
	if s.backend != nil {
		s.engine.clients.Leave(s.backend)
		s.backend = nil
	}
}

// startSettings applies the stored settings and then the client's. One that
// was stored and no longer holds is passed over, since nobody could log in to mend it.
func (s *Session) startSettings(profile catalog.Defaults, startup map[string]string) error {
	asked, err := settings.Asked(startup)
	if err != nil {
		return err
	}
	s.settings = settings.New(identityOf(s.user), s.become, s.checkGroup)
	for _, stored := range []struct {
		source string
		catalog.Defaults
	}{{"command line", s.engine.defaults}, {"database", s.scope.Database.Defaults}, {"profile", profile}, {"user", s.user.Defaults}} {
		for name, text := range stored.Settings {
			if err := s.settings.Start(stored.source, name, text); err != nil {
				s.notify("WARNING", sqlerr.From(err).WithDetail("The %s's stored value of %s was not applied.", stored.source, name))
			}
		}
	}
	// A role comes before a compute group, which may be granted to that role alone.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(asked))) {
		if err := s.settings.Start("client", name, asked[name]); err != nil {
			return err
		}
	}
	return nil
}

// From returns a proved login with a fuller account of its connection.
func (l *Login) From(origin activity.Origin) *Login {
	again := *l
	again.origin = origin
	return &again
}

// To returns a proved login for another session, in a database.
func (l *Login) To(database string) *Login {
	again := *l
	again.database = database
	return &again
}

// Holds reports whether the password that proved a login would still prove it.
func (l *Login) Holds() (bool, error) {
	tx := l.engine.latest()
	defer tx.Rollback()
	role, err := l.engine.catalog.RoleByID(tx, l.role.ID)
	now := *l
	now.role = role
	return role != nil && role.Login && now.Verifier() == l.role.Verifier, err
}
