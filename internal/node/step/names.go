package step

import (
	"strconv"

	"github.com/tarn-db/tarn/internal/sql/schema"
)

// ColumnName is the name by which a step's SQL reads a field of a scan.
func ColumnName(field schema.FieldID) string { return "f" + strconv.Itoa(int(field)) }
