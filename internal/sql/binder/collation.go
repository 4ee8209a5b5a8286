package binder

import (
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var defaultCollations = map[dialect.Dialect]types.Collation{
	dialect.TeradataBTET: types.CaseBlind, dialect.TeradataANSI: types.PadSpace, dialect.MySQL: types.CaseBlind,
}

// DefaultCollation is that of the dialect's literals, and of its columns that state none.
func (b *Binder) DefaultCollation() types.Collation { return defaultCollations[b.Dialect] }
