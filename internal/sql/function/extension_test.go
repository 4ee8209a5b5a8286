package function_test

import (
	"testing"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func init() {
	for k := types.PeriodDate; k <= types.PeriodTimestamptz; k++ {
		samples[k] = words("(2020-01-01, 2021-02-03)|(10:00:00, 11:00:00.5)")
	}
	vocabulary := func(signature string, argument int, texts string) {
		entry := vocabularies[0]
		entry.signature, entry.argument, entry.texts = signature, argument, words(texts)
		vocabularies = append(vocabularies, entry)
	}
	vocabulary(`^(trunc|round)_time\(`, 2, "YYYY|Q|mm|IW|D|DD|HH|MI|WW|W|CC|IY|none")
	vocabulary(`^format_moment\(`, 2, "%Y-%m-%d %T|%y %c %e %k %l %h %p %f|%W %a %M %b %j %w %%|%D %U %q|")
	vocabulary(`^substring_index\(`, 3, "1|1|2|-1|0")
	vocabulary(`^next_day\(`, 2, "sun|Friday|none")
	vocabulary(`^numto`, 2, "year|month|day|second|none")
	vocabulary(`^(integer_as_date|date_near_integer)\(`, 1, "1250609|991231|1240229|1250229|1250100|1251301|0|-8769|99999999999")
	vocabulary(`^strtok\(`, 2, ",|,| |é|, |")
	vocabulary(`^fit_bytes`, 2, "0|1|5|-1|100000")
	vocabulary(`^formatted\((int|numeric|float)`, 2, "|||99999|$$$,$$9.99|-Z(I).9(F)|none")
	vocabulary(`^formatted\((date|time)`, 2, "|YYYYMMDD|DDBMMMBYYYY|EEEE,BYYDDD|HH:MI:SS.S(3)BT|YYYY-MM-DDBHH")
	vocabulary(`^(read_|model_timestamp)`, 1, "2021-02-28|2021-02-30|20210228|28/02/2021|28-feb-2021|28-FEB-2021|2021-02-28 10:20:30| 2021/02/28 |")
	vocabulary(`^(read_|model_timestamp)`, 2, "|YYYY-MM-DD|YYYYMMDD|DD/MM/YYYY|DD-MMM-YYYY|DD-MON-YYYY|YYYY-MM-DD HH24:MI:SS")
	vocabulary(`^read_`, 3, "0|1|2")
	vocabulary(`^model_text\(`, 2, "YYYY-MM-DD|FMDD Mon RR|Dy HH:MI:SS.FF3 am|mon|Month|FM999.00|TM|XXXX")
	vocabulary(`^perl_`, 2, `a|a?|\bb|[a-c]+?|(a)(b)?|^.|(?<=a)b|(`)
	vocabulary(`^perl_regexp_(like|similar)`, 3, "c|i")
	vocabulary(`^perl_regexp_(replace)`, 3, `|x|\1`)
	vocabulary(`^perl_regexp_(replace)`, 4, "1|1|2")
	vocabulary(`^perl_regexp_(replace)`, 5, "0|1|2")
	vocabulary(`^perl_regexp_(replace)`, 6, "c|i")
	vocabulary(`^instr\(`, 3, "1|1|1|2|-1")
	vocabulary(`^instr\(`, 4, "1|1|1|2|0")
}

func TestExtensionsAgreeInSQLAndGo(t *testing.T) {
	eachOf(t, function.Extensions(), sqlAgreesWithGo(startEngine(t)), function.Scalar)
}
