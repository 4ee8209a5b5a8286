package ast

// ExecuteDirect is EXECUTE DIRECT ON (member, ...) 'query'.
type ExecuteDirect struct {
	Pos
	Members []Ident
	Query   string
	QueryAt Pos
}

func (*ExecuteDirect) statement() {}
