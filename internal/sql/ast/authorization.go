package ast

// AuthorizationObject is credentials for something outside.
const AuthorizationObject ObjectKind = "authorization"

// CreateAuthorization makes or replaces one.
type CreateAuthorization struct {
	ddl
	Pos
	Name     Name
	Replace  bool
	Security string   // "definer", "invoker" or "".
	Options  []Option // Such as user and password. Only location repeats.
}
