package lake

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/types"
)

// Text returns another engine's words as a value of a [Report], which is NULL if there are none.
func Text(words string) types.Value {
	if words == "" {
		return types.Null
	}
	return types.NewString(strings.ReplaceAll(strings.ToValidUTF8(words, "\uFFFD"), "\x00", "\uFFFD"))
}
