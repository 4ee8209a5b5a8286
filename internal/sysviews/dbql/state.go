package dbql

import (
	"time"

	"github.com/tarn-db/tarn/internal/querylog"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

func init() {
	dictionary.AddTable(dictionary.Table{
		Schema: "dbc", Name: "dbqlrulesv", Columns: "username text, loggingflag text, sqlflag text, textsizelimit int4", Rows: ruleRows, Live: true,
	})
	dictionary.AddTable(dictionary.Table{
		Schema: "dbc", Name: "qrylogstatusv", Rows: statusRows, Live: true,
		Columns: "logclass text, rowcount int8, bytes int8, keptsince timestamptz, droppedrows int8, maxrows int8, maxbytes int8, maxage interval",
	})
	dictionary.AddFunction("getqueryband() text", func(d *dictionary.Dictionary, _ []types.Value) (types.Value, error) {
		return types.NewString(host(d).Backend().Chosen().Bands.String()), nil
	})
	dictionary.AddFunction("getquerybandvalue(int4, text) text", bandValue)
}

// ruleRows has the rule for all under a NULL name.
func ruleRows(d *dictionary.Dictionary, emit func(dictionary.Row)) error {
	describe := func(user any, rule querylog.Rule) {
		emit(dictionary.Row{user, flag(!rule.Off), flag(rule.WithSQL), rule.TextLimit})
	}
	rules := host(d).QueryLog().Rules()
	describe(nil, rules.All)
	for id, rule := range rules.Users {
		if user := d.Role(id); user != nil && (seesAll(d) || id == d.Rights().Role) {
			describe(user.Name, rule)
		}
	}
	return nil
}

func statusRows(d *dictionary.Dictionary, emit func(dictionary.Row)) error {
	if !seesAll(d) {
		return nil
	}
	statuses, absent := host(d).QueryLog().StatusEverywhere(d.Context())
	host(d).Backend().WarnLater(absent.Warning("query log"))
	for _, class := range querylog.Classes {
		s, since := statuses[class], time.Time{}
		if s.Since != 0 {
			since = time.UnixMicro(s.Since)
		}
		emit(dictionary.Row{class.String(), s.Entries, s.Bytes, since, s.Dropped, s.Limits.Entries, s.Limits.Bytes, s.Limits.Age})
	}
	return nil
}

// bandValue gives an empty string for a name that is not there, as Teradata does.
func bandValue(d *dictionary.Dictionary, args []types.Value) (types.Value, error) {
	const first, transaction, session, profile = 0, 1, 2, 3
	bands, name, value := host(d).Backend().Chosen().Bands, args[1].Str(), ""
	switch args[0].Int() {
	case first:
		value, _ = bands.Value(name)
	case transaction:
		value, _ = bands.Transaction.Value(name)
	case session:
		value, _ = bands.Session.Value(name)
	case profile: // No profile has a band.
	default:
		return types.Null, sqlerr.New(sqlerr.InvalidParameterValue, "GetQueryBandValue has no search type %d", args[0].Int()).
			WithHint("Use 0 for the first band that has the name, 1 for the transaction's, 2 for the session's or 3 for the profile's.")
	}
	return types.NewString(value), nil
}
