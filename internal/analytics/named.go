package analytics

import (
	"errors"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Named returns an error with the function's name before its message, unless it has that, or is nil or a cancel.
func (r *Run) Named(err error) error {
	e, ok := errors.AsType[*sqlerr.Error](err)
	if !ok || strings.HasPrefix(e.Message, r.Function+": ") {
		return err
	}
	named := *e
	named.Message = r.Function + ": " + e.Message
	return &named
}
