package schema

// DatalakePrivileges are on all of a datalake's tables. Create also lets a role alter and drop them.
const DatalakePrivileges = Select | Insert | Update | Delete | Create

// Datalake is a catalog of tables in an open format. It holds no secret.
type Datalake struct {
	Format  string            `json:"format"`
	Options map[string]string `json:"options,omitempty"`
	// ByAdmin says that a superuser wrote the options.
	ByAdmin bool      `json:"byAdmin,omitempty"`
	Catalog *Security `json:"catalog,omitempty"`
	Storage *Security `json:"storage,omitempty"`
}

// Security is an EXTERNAL SECURITY clause.
type Security struct {
	Authorization ID `json:"authorization"`
	// Invoker says that each user needs the right to it, or has another of the same name in a schema of their own.
	Invoker bool `json:"invoker,omitempty"`
}

func (d *Datalake) sources() (sources []ViewSource) {
	for _, s := range []*Security{d.Catalog, d.Storage} {
		if s != nil {
			sources = append(sources, ViewSource{Position: -1, Relation: s.Authorization})
		}
	}
	return sources
}
