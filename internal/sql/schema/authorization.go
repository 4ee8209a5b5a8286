package schema

// Authorization is credentials for something outside. Its one privilege is EXECUTE.
type Authorization struct {
	AuthorizationTerms
	// Sealed is the user, password, token and role, encrypted together with a digest of the terms.
	Sealed []byte `json:"sealed"`
}

// AuthorizationTerms is all that is not secret about an authorization.
type AuthorizationTerms struct {
	Security    string   `json:"security,omitempty"` // "definer" or "invoker", if it was stated.
	AssumesRole bool     `json:"assumesRole,omitempty"`
	Endpoint    string   `json:"endpoint,omitempty"`
	Region      string   `json:"region,omitempty"`
	Locations   []string `json:"locations,omitempty"` // If there are any, it serves nothing but what is under them.
	// ByAdmin says that a superuser wrote it, whoever owns it now.
	ByAdmin bool `json:"byAdmin,omitempty"`
}
