package member

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Passing reports whether an error may be that of a failover, so that waiting or another member may mend it.
func Passing(code sqlerr.Code) bool {
	return len(code) > 2 && code != sqlerr.ProtocolViolation && slices.Contains([]sqlerr.Code{"08", "40", "57", "58"}, code[:2])
}
