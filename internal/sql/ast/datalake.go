package ast

// DatalakeObject is a catalog of tables in an open format.
const DatalakeObject ObjectKind = "datalake"

// The table operators that HELP becomes, and the options of an alias table.
const (
	HelpDatalake         = "help datalake"
	HelpDatalakeDatabase = "help datalake database"

	DatalakeOption = "datalake"
	DatabaseOption = "database"
	TableOption    = "table"
)

// ExternalSecurity names the authorization for a datalake's catalog or its storage.
type ExternalSecurity struct {
	Name
	Invoker bool
}

// Property is an entry of TBLPROPERTIES or DBPROPERTIES.
type Property struct {
	Pos
	Key, Value string
}

type (
	// DefineDatalake makes or replaces a datalake or, if Alter is set, changes what it states.
	DefineDatalake struct {
		ddl
		Pos
		Name                        Name
		Replace, IfNotExists, Alter bool
		Catalog, Storage            *ExternalSecurity
		Options                     []UsingOption
		Dropped                     []Ident // Options.
		Format                      Ident
	}
	// DatalakeDatabase makes or drops a namespace. Its name has two parts.
	DatalakeDatabase struct {
		ddl
		Pos
		Name        Name
		Drop        bool
		Conditional bool
		Properties  []Property
	}
)
