package schema

// ServerSchema holds a database's foreign servers and data lakes.
const ServerSchema = "td_server_db"

// ServerPrivileges are those of a foreign server: to read its tables or topics, to add rows, and to send it SQL of one's own.
const ServerPrivileges = Select | Insert | Execute

// The kinds of foreign server, which are the schemes of their links.
const (
	PostgreSQL = "postgresql"
	MySQL      = "mysql"
	Tarn       = "tarn"
	Kafka      = "kafka"
)

// Server is another database, or a Kafka cluster. It holds no secret.
type Server struct {
	Kind      string   `json:"kind"`
	Addresses []string `json:"addresses"` // HOST:PORT. Only Kafka has more than one.
	Database  string   `json:"database,omitempty"`
	// ByAdmin says that a superuser wrote the addresses.
	ByAdmin bool `json:"byAdmin,omitempty"`

	SSLMode     string `json:"sslMode,omitempty"`     // Empty for the default, which depends on the addresses.
	SSLRootCert string `json:"sslRootCert,omitempty"` // PEM.
	SASL        string `json:"sasl,omitempty"`

	// Definer is the authorization that serves everyone. Or else Invoker names each user's own, in the schemas of InvokerPath.
	Definer     ID       `json:"definer,omitempty"`
	Invoker     string   `json:"invoker,omitempty"`
	InvokerPath []string `json:"invokerPath,omitempty"`

	NoImport bool `json:"noImport,omitempty"`
	NoExport bool `json:"noExport,omitempty"`
}
