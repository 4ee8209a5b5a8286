package ast

// Echo sends a text back to the client.
type Echo struct {
	Pos
	Text string
}

func (*Echo) statement() {}
