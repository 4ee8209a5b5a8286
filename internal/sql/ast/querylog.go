package ast

type (
	// SetQueryBand labels the session's requests, or the transaction's. Pairs is empty for NONE.
	SetQueryBand struct {
		Pos
		Pairs                  string
		PairsAt                Pos
		Update, ForTransaction bool
	}
	// QueryLogging is BEGIN or END QUERY LOGGING. Users is nil for ALL.
	QueryLogging struct {
		Pos
		Begin, WithSQL bool
		TextLimit      *int
		Users          []Ident
	}
	// FlushQueryLogging makes the requests that have ended visible in the query log.
	FlushQueryLogging struct{ Pos }
)

func (*SetQueryBand) statement()      {}
func (*QueryLogging) statement()      {}
func (*FlushQueryLogging) statement() {}
