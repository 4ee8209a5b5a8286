package dbql

import (
	"slices"

	"github.com/tarn-db/tarn/internal/exec/resultcache"
	"github.com/tarn-db/tarn/internal/querylog"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

var resultCacheFlag = column{"resultcacheflag text", func(r *row) types.Value {
	return flag(r.Work != nil && slices.ContainsFunc(r.Work.Steps, func(s querylog.Step) bool { return s.Kind == resultcache.StepKind }))
}}

func init() {
	dictionary.AddTable(dictionary.Table{
		Schema: "dbc", Name: "resultcachev", Rows: resultCacheRows, Live: true,
		Columns: "procid int4, results int8, bytes int8, maxbytes int8, maxresultbytes int8, hits int8, misses int8, toolarge int8",
	})
}

func resultCacheRows(d *dictionary.Dictionary, emit func(dictionary.Row)) error {
	if !seesAll(d) {
		return nil
	}
	replies, absent := host(d).ResultCaches(d.Context())
	host(d).Backend().WarnLater(absent.Warning("result cache"))
	for _, r := range replies {
		s := r.Answer
		emit(dictionary.Row{r.From.ID, s.Results, s.Bytes, s.Limit, s.ResultLimit, s.Hits, s.Misses, s.TooLarge})
	}
	return nil
}
