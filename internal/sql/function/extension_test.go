package function_test

import (
	"testing"

	"github.com/tarn-db/tarn/internal/sql/function"
)

func init() {
	vocabulary := func(signature string, argument int, texts string) {
		entry := vocabularies[0]
		entry.signature, entry.argument, entry.texts = signature, argument, words(texts)
		vocabularies = append(vocabularies, entry)
	}
	vocabulary(`^(trunc|round)_time\(`, 2, "YYYY|Q|mm|IW|D|DD|HH|MI|WW|W|CC|IY|none")
	vocabulary(`^next_day\(`, 2, "sun|Friday|none")
	vocabulary(`^numto`, 2, "year|month|day|second|none")
	vocabulary(`^(integer_as_date|date_near_integer)\(`, 1, "1250609|991231|1240229|1250229|1250100|1251301|0|-8769|99999999999")
	vocabulary(`^strtok\(`, 2, ",|,| |é|, |")
	vocabulary(`^instr\(`, 3, "1|1|1|2|-1")
	vocabulary(`^instr\(`, 4, "1|1|1|2|0")
}

func TestExtensionsAgreeInSQLAndGo(t *testing.T) {
	eachOf(t, function.Extensions(), sqlAgreesWithGo(startEngine(t)), function.Scalar)
}
