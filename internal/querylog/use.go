package querylog

import "encoding/binary"

// Workload names one as it was when a statement ran.
type Workload struct {
	ID   int64
	Name string
}

// Use is where workload management put a statement, and what it used. Durations are in microseconds.
type Use struct {
	Workload                    Workload // Zero if it ran no plan, and then so is the rest.
	CPU                         int64    // [Unmeasured] if it is not known.
	IO, AMPs                    int64
	Spool, Delay, LockDelay     int64
	Estimate                    int64
	Moved                       Workload // Where it ended, if that is elsewhere.
	CPUExceptions, IOExceptions int64
}

// Unmeasured stands for a figure that is not known.
const Unmeasured = -1

// Final returns the workload in which the statement ended.
func (u *Use) Final() Workload {
	if u.Moved.ID != 0 {
		return u.Moved
	}
	return u.Workload
}

// A use is stored as
//
//	parts              which of the next two follow
//	id, name           if namesWorkload; otherwise it is that of the last use in the run
//	the rare numbers, and the name of Moved    if hasRare
//	cpu, io, amps
const (
	namesWorkload = 1 << iota
	hasRare
)

func (u *Use) rare() [7]*int64 {
	return [...]*int64{&u.Spool, &u.Delay, &u.LockDelay, &u.Estimate, &u.Moved.ID, &u.CPUExceptions, &u.IOExceptions}
}

func (w *runWriter) appendUse(data []byte, u *Use) []byte {
	var parts int64
	if u.Workload != w.workload {
		parts |= namesWorkload
	}
	if *u != (Use{Workload: u.Workload, CPU: u.CPU, IO: u.IO, AMPs: u.AMPs}) {
		parts |= hasRare
	}
	if data = binary.AppendVarint(data, parts); parts&namesWorkload != 0 {
		w.workload, data = u.Workload, appendString(binary.AppendVarint(data, u.Workload.ID), u.Workload.Name)
	}
	if parts&hasRare != 0 {
		for _, n := range u.rare() {
			data = binary.AppendVarint(data, *n)
		}
		data = appendString(data, u.Moved.Name)
	}
	return binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(data, u.CPU), u.IO), u.AMPs)
}

func (r *runReader) readUse(u *Use) {
	parts := r.int()
	if parts&namesWorkload != 0 {
		r.workload = Workload{r.int(), r.string()}
	}
	if parts&hasRare != 0 {
		for _, n := range u.rare() {
			*n = r.int()
		}
		u.Moved.Name = r.string()
	}
	u.Workload, u.CPU, u.IO, u.AMPs = r.workload, r.int(), r.int(), r.int()
}
