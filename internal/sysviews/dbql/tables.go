package dbql

import (
	"slices"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/querylog"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var integer = types.NewInt

func text(s string) types.Value {
	if s == "" {
		return types.Null
	}
	return types.NewString(s)
}

func flag(on bool) types.Value {
	if on {
		return types.NewString("T")
	}
	return types.NewString("F")
}

func seconds(micros int64) types.Value { return types.NewFloat(float64(micros) / 1e6) }

func interval(micros int64) types.Value {
	day := (24 * time.Hour).Microseconds()
	return types.NewInterval(types.Span{Days: int32(micros / day), Micros: micros % day})
}

// cpu is NULL for a step whose CPU was not measured.
func cpu(s *querylog.Step, micros int64) types.Value {
	if s.Nodes == 0 {
		return types.Null
	}
	return seconds(micros)
}

// total is a column of all of a statement's steps together, and is NULL if it reported none.
func total(definition string, value func(*querylog.Step) types.Value) column {
	return column{definition, func(r *row) types.Value {
		if r.Work == nil {
			return types.Null
		}
		return value(&r.Work.Total)
	}}
}

func ofStep(definition string, value func(*querylog.Step) types.Value) column {
	return column{definition, func(r *row) types.Value { return value(r.step) }}
}

// identified puts first the columns that all the tables have.
func identified(columns ...column) []column {
	return append([]column{
		{"procid int4", func(r *row) types.Value { return integer(int64(r.Member)) }},
		{"collecttimestamp timestamptz", func(r *row) types.Value { return integer(r.Collected) }},
		{"queryid int8", func(r *row) types.Value { return integer(r.ID) }},
		{"logclass text", func(r *row) types.Value { return text(r.Class.String()) }},
	}, columns...)
}

// measures are the columns that a step has, and a statement for all its steps.
func measures(of func(string, func(*querylog.Step) types.Value) column) []column {
	return []column{
		of("computegroupname text", func(s *querylog.Step) types.Value { return text(s.Group) }),
		of("computeclustername text", func(s *querylog.Step) types.Value { return text(s.Cluster) }),
		of("movedbytes int8", func(s *querylog.Step) types.Value { return integer(s.MovedBytes) }),
		of("objectbytes int8", func(s *querylog.Step) types.Value { return integer(s.ObjectBytes) }),
		of("numofnodes int4", func(s *querylog.Step) types.Value {
			if s.Nodes == 0 {
				return types.Null
			}
			return integer(s.Nodes)
		}),
	}
}

func unmeasured(definitions string) (columns []column) {
	for definition := range strings.SplitSeq(definitions, ",") {
		columns = append(columns, column{definition: definition})
	}
	return columns
}

// statementType spells a command tag as Teradata does, as in "Create Table".
func (r *row) statementType() types.Value {
	if r.Kind != r.kind {
		words := strings.Fields(r.Kind)
		for i, word := range words {
			words[i] = word[:1] + strings.ToLower(word[1:])
		}
		r.kind, r.spelled = r.Kind, strings.Join(words, " ")
	}
	return text(r.spelled)
}

func ofFailure(definition string, success types.Value, value func(*sqlerr.Error) types.Value) column {
	return column{definition, func(r *row) types.Value {
		if r.Failure == nil {
			return success
		}
		return value(r.Failure)
	}}
}

var statementColumns = identified(
	column{"username text", func(r *row) types.Value { return text(r.UserName) }},
	column{"rolename text", func(r *row) types.Value { return text(r.Role) }},
	column{"sessionid int4", func(r *row) types.Value { return integer(r.Session) }},
	column{"requestnum int8", func(r *row) types.Value { return integer(r.Number) }},
	column{"acctstring text", func(r *row) types.Value { return text(r.Account) }},
	column{"appid text", func(r *row) types.Value { return text(r.Application) }},
	column{"clientaddr text", func(r *row) types.Value { return text(r.Client) }},
	column{"databasename text", func(r *row) types.Value { return text(r.Database) }},
	column{"defaultdatabase text", func(r *row) types.Value { return text(r.DefaultSchema) }},
	column{"queryband text", func(r *row) types.Value { return text(r.QueryBand) }},
	column{"querytext text", func(r *row) types.Value { return text(r.QueryText()) }},
	column{"statementtype text", (*row).statementType},
	column{"starttime timestamptz", func(r *row) types.Value { return integer(r.Start) }},
	total("firststeptime timestamptz", func(s *querylog.Step) types.Value { return integer(s.Start) }),
	column{"firstresptime timestamptz", func(r *row) types.Value { return integer(r.FirstResponse) }},
	column{"lastresptime timestamptz", func(r *row) types.Value { return integer(r.End) }},
	column{"elapsedtime interval", func(r *row) types.Value { return interval(r.End - r.Start) }},
	ofFailure("errorcode int4", integer(0), func(*sqlerr.Error) types.Value { return integer(1) }),
	ofFailure("sqlstate text", types.Null, func(e *sqlerr.Error) types.Value { return text(string(e.Code)) }),
	ofFailure("errortext text", types.Null, func(e *sqlerr.Error) types.Value { return text(e.Message) }),
	ofFailure("abortflag text", flag(false), func(e *sqlerr.Error) types.Value {
		return flag(e.Code == sqlerr.QueryCanceled || e.Code == sqlerr.AdminShutdown)
	}),
	column{"cacheflag text", func(r *row) types.Value { return flag(r.Cached) }},
	column{"numsteps int4", func(r *row) types.Value {
		if r.Work == nil {
			return types.Null
		}
		return integer(r.Work.Count)
	}},
	column{"numresultrows int8", func(r *row) types.Value { return integer(r.Rows) }},
	total("estresultrows int8", estimate),
)

func estimate(s *querylog.Step) types.Value {
	if s.EstimatedRows <= 0 {
		return types.Null
	}
	return integer(s.EstimatedRows)
}

var stepColumns = identified(
	column{"steplev1num int4", func(r *row) types.Value { return integer(r.number) }},
	column{"steplev2num int4", func(*row) types.Value { return integer(0) }}, // No step has others within it.
	ofStep("stepname text", func(s *querylog.Step) types.Value { return text(s.Kind) }),
	ofStep("stepstarttime timestamptz", func(s *querylog.Step) types.Value { return integer(s.Start) }),
	ofStep("stepstoptime timestamptz", func(s *querylog.Step) types.Value { return integer(s.End) }),
	ofStep("elapsedtime interval", func(s *querylog.Step) types.Value { return interval(s.End - s.Start) }),
	ofStep("failedflag text", func(s *querylog.Step) types.Value { return flag(s.Failed) }),
	ofStep("estrowcount int8", estimate),
	ofStep("rowcount int8", func(s *querylog.Step) types.Value { return integer(s.Rows) }),
	ofStep("delaytime float8", func(s *querylog.Step) types.Value { return seconds(s.Delay) }),
	ofStep("spoolusage int8", func(s *querylog.Step) types.Value { return integer(s.SpoolBytes) }),
	ofStep("cputime float8", func(s *querylog.Step) types.Value { return cpu(s, s.CPU) }),
	ofStep("maxampcputime float8", func(s *querylog.Step) types.Value { return cpu(s, s.MaxCPU) }),
	ofStep("minampcputime float8", func(s *querylog.Step) types.Value { return cpu(s, s.MinCPU) }),
)

func init() {
	table{
		names: []string{"dbqlogtbl", "qrylogv"},
		columns: slices.Concat(statementColumns, measures(total), useColumns,
			unmeasured("maxampcputime float8, minampcputime float8, parsercputime float8, reqphysio int8"), []column{resultCacheFlag}),
		each: func(_ *row, emit func() error) error { return emit() },
	}.add()
	table{
		names:   []string{"dbqlsteptbl", "qrylogstepsv"},
		columns: slices.Concat(stepColumns, measures(ofStep), unmeasured("numofactiveamps int4, iocount int8, estproctime float8, estcpucost float8")),
		each:    eachStep,
	}.add()
	table{
		names: []string{"dbqlsqltbl", "qrylogsqlv"},
		columns: identified(
			column{"sqlrowno int4", func(*row) types.Value { return integer(1) }}, // A text is never divided.
			column{"sqltextinfo text", func(r *row) types.Value { return text(r.Text) }},
		),
		each: func(r *row, emit func() error) error {
			if !r.Rule.WithSQL {
				return nil
			}
			return emit()
		},
	}.add()
}

func eachStep(r *row, emit func() error) (err error) {
	for i := 0; r.Work != nil && i < len(r.Work.Steps) && err == nil; i++ {
		r.step, r.number = &r.Work.Steps[i], int64(i+1)
		err = emit()
	}
	return err
}
