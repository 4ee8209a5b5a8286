package pgcatalog

import (
	"slices"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

var keywordClasses = map[byte]string{
	'U': "unreserved", 'C': "unreserved (cannot be function or type name)", 'T': "reserved (can be function or type name)", 'R': "reserved",
}

func init() {
	dictionary.AddSetFunction("pg_get_keywords() text", "word text, catcode char, barelabel bool, catdesc text, baredesc text",
		func(_ *dict, _ []types.Value, emit func(row)) error {
			for _, k := range parser.Keywords() {
				emit(row{k.Word, k.Class, !k.NeedsAs, keywordClasses[k.Class], choose(k.NeedsAs, "requires AS", "can be bare label")})
			}
			return nil
		})
	const zoneColumns = "name text, abbrev text, utc_offset interval, is_dst bool"
	add("pg_timezone_names", 12126, dictionary.Table{Columns: zoneColumns, Keys: keys("name"), Rows: zoneRows, Live: true})
	add("pg_timezone_abbrevs", 12122, dictionary.Table{Columns: "abbrev text, utc_offset interval, is_dst bool", Rows: general(abbreviationRows)})
	dictionary.AddSetFunction("pg_timezone_names() text", zoneColumns, func(d *dict, _ []types.Value, emit func(row)) error { return zoneRows(d, emit) })
}

func zoneRows(d *dict, emit func(row)) error {
	for _, name := range chrono.ZoneNames() {
		zone, err := types.LoadZone(name)
		if err != nil {
			return err
		}
		now := d.Env().Now.In(zone)
		abbreviation, seconds := now.Zone()
		emit(row{name, abbreviation, time.Duration(seconds) * time.Second, now.IsDST()})
	}
	return nil
}

var summerTimes = strings.Fields("acdt adt aedt akdt brst bst cdt cest cetdst clst edt eest eetdst mdt mest mesz ndt nzdt pdt wetdst")

func abbreviationRows(_ *dict, emit func(row)) {
	for _, name := range chrono.Abbreviations() {
		offset, _ := chrono.AbbreviationOffset(name)
		emit(row{strings.ToUpper(name), time.Duration(offset) * time.Microsecond, slices.Contains(summerTimes, name)})
	}
}
