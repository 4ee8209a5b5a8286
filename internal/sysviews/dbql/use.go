package dbql

import (
	"github.com/tarn-db/tarn/internal/querylog"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// ioBlock is the bytes that count as one I/O.
const ioBlock = 32 << 10

// used is a column of what a statement and all its steps used, and is NULL if it ran no plan.
func used(definition string, value func(*querylog.Use, *querylog.Step) types.Value) column {
	var noSteps querylog.Step
	return column{definition, func(r *row) types.Value {
		switch {
		case r.Work != nil:
			return value(&r.Use, &r.Work.Total)
		case r.Use.Workload.ID != 0:
			return value(&r.Use, &noSteps)
		}
		return types.Null
	}}
}

func ofUse(definition string, value func(*querylog.Use) types.Value) column {
	return column{definition, func(r *row) types.Value {
		if r.Use.Workload.ID == 0 {
			return types.Null
		}
		return value(&r.Use)
	}}
}

var useColumns = []column{
	// The account and the steps each miss some of what the other has.
	used("ampcputime float8", func(u *querylog.Use, s *querylog.Step) types.Value {
		if u.CPU == querylog.Unmeasured {
			return cpu(s, s.CPU)
		}
		return seconds(max(u.CPU, s.CPU))
	}),
	used("spoolusage int8", func(u *querylog.Use, s *querylog.Step) types.Value { return integer(max(u.Spool, s.SpoolBytes)) }),
	used("delaytime float8", func(u *querylog.Use, s *querylog.Step) types.Value { return seconds(u.Delay + s.Delay) }),
	ofUse("wddelaytime float8", func(u *querylog.Use) types.Value { return seconds(u.Delay) }),
	ofUse("lockdelay float8", func(u *querylog.Use) types.Value { return seconds(u.LockDelay) }),
	ofUse("numofactiveamps int4", func(u *querylog.Use) types.Value { return integer(u.AMPs) }),
	ofUse("totaliocount int8", func(u *querylog.Use) types.Value { return integer((u.IO + ioBlock - 1) / ioBlock) }),
	ofUse("reqiokb float8", func(u *querylog.Use) types.Value { return types.NewFloat(float64(u.IO) / 1024) }),
	ofUse("estproctime float8", func(u *querylog.Use) types.Value { return seconds(u.Estimate) }),
	ofUse("wdid int8", func(u *querylog.Use) types.Value { return integer(u.Workload.ID) }),
	ofUse("wdname text", func(u *querylog.Use) types.Value { return text(u.Workload.Name) }),
	ofUse("finalwdid int8", func(u *querylog.Use) types.Value { return integer(u.Final().ID) }),
	ofUse("finalwdname text", func(u *querylog.Use) types.Value { return text(u.Final().Name) }),
	ofUse("tacticalcpuexception int4", func(u *querylog.Use) types.Value { return integer(u.CPUExceptions) }),
	ofUse("tacticalioexception int4", func(u *querylog.Use) types.Value { return integer(u.IOExceptions) }),
}
