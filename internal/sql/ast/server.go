package ast

// The kinds of object that reach other servers.
const (
	ServerObject ObjectKind = "foreign server"
	StreamObject ObjectKind = "stream"
)

// These name a [TableOperator] whose first option is a foreign server, and whose others are its arguments.
const (
	PassThrough  = "foreign table"         // The remote SQL.
	HelpServer   = "help foreign server"   // None.
	HelpDatabase = "help foreign database" // Its name.
	HelpTable    = "help foreign table"    // The parts of its name.
)

// DefineServer makes a foreign server, or changes what it states of one.
type DefineServer struct {
	ddl
	Pos
	Name        Name
	Create      bool
	Conditional bool // IF NOT EXISTS or, without Create, IF EXISTS.
	// Security is "definer", "invoker", "none", or empty if it is not stated.
	Security      string
	Authorization Name
	Options       []UsingOption
	// Import and Export are the DO clauses. With neither, a new server does both and an old one stays as it is.
	Import, Export bool
}

// DefineStream makes a stream, or changes what it states of one.
type DefineStream struct {
	ddl
	Pos
	Name        Name
	Create      bool
	Conditional bool

	// Only a new stream has these.
	Topic   string
	Server  Ident
	Table   Name
	Columns []Ident

	Options []UsingOption
	Rejects []Option // LOG INTO and REJECT LIMIT, as COPY has them.
	// Restart is the moment of RESTART AT, if it is given.
	Restart                 *UsingOption
	Pause, Resume, SkipGaps bool
}
