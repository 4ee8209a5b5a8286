package ast

// AccessControl is a statement about roles, profiles or privileges.
type AccessControl interface {
	Definition
	accessControl()
}

type access struct{ ddl }

func (access) accessControl() {}

// RoleName names a role. Special is "public", "current_user" or "session_user" in place of a name.
type RoleName struct {
	Ident
	Special string
}

// Privilege is a privilege's name in capitals, or "ALL", and the columns that it is limited to.
type Privilege struct {
	Ident
	Columns []Ident
}

// Privileges is what GRANT and REVOKE say apart from their objects.
type Privileges struct {
	Revoke     bool
	Privileges []Privilege
	Grantees   []RoleName
	// GrantOption is WITH GRANT OPTION or, in REVOKE, GRANT OPTION FOR.
	GrantOption bool
	GrantedBy   *RoleName
	Cascade     bool
}

type (
	// DefineRole makes or changes a role or, if Profile is set, a profile. An option
	// that is a switch has the value "true" or "false", and one that is NULL is Bare.
	DefineRole struct {
		access
		Pos
		Name            RoleName
		Create, Profile bool
		Options         []Option
		Defaults        SetDefaults
		RenameTo        *Ident
		WithSchema      bool // The new user gets a schema of its own name.
	}
	// DropRole removes roles or, if Profile is set, profiles.
	DropRole struct {
		access
		Pos
		Names             []RoleName
		Profile, IfExists bool
		WithSchema        bool // Each takes with it the empty schema of its name, if it owns one.
	}
	// Grant gives or takes privileges on objects. With Every, Objects are schemas, and Kind is plural.
	Grant struct {
		access
		Pos
		Privileges
		Kind     ObjectKind // Empty if unstated.
		Every    bool
		Routines ObjectKind // Which of the functions Every means.
		Objects  []Name
		// SchemasFirst says that a bare name means, if it can, all that a schema holds now and later.
		SchemasFirst bool
	}
	// GrantRole adds members to roles or removes them. Options are "admin", "inherit" and "set"; REVOKE takes only those if it has any.
	GrantRole struct {
		access
		Pos
		Revoke         bool
		Roles, Members []RoleName
		Options        []Option
	}
	// DefaultPrivileges says what is granted on objects that are made later.
	DefaultPrivileges struct {
		access
		Pos
		Privileges
		Owners  []RoleName
		Schemas []Ident
		Kind    string // In the plural.
	}
	// ReassignOwned gives all that some roles own to another or, if To is nil, drops it and their privileges.
	ReassignOwned struct {
		ddl
		Pos
		Roles   []RoleName
		To      *RoleName
		Cascade bool
	}
	// DefinePolicy makes a policy, or changes the parts that it states.
	DefinePolicy struct {
		ddl
		Pos
		Create       bool
		Name         Ident
		Table        Name
		Restrictive  bool
		Command      string // In capitals; empty for ALL.
		Roles        []RoleName
		Using, Check *StoredExpr
		RenameTo     *Ident
	}
	// DropPolicy removes a policy.
	DropPolicy struct {
		ddl
		Pos
		Name     Ident
		Table    Name
		IfExists bool
	}

	// SetOwner is OWNER TO.
	SetOwner struct {
		action
		Owner RoleName
	}
	// SetRowSecurity turns a table's policies on or off: for all but its owner or, with Force, for its owner.
	SetRowSecurity struct {
		action
		Force, On bool
	}
	// SetDefaults changes what a database, a profile or a role gives new connections.
	SetDefaults struct {
		action
		Limit    *Option
		Settings []*Set
	}
)
