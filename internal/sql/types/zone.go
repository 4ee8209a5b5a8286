package types

import (
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// LoadZone reads a zone as SET TIME ZONE does, in any letter case. The result's String is what
// SHOW prints, and loads the same zone again.
func LoadZone(name string) (*time.Location, error) { return chrono.LoadZone(name) }

// EngineZone returns the column engine's name for a zone from [LoadZone].
func EngineZone(zone *time.Location) (string, error) {
	if chrono.IsNamed(zone) {
		return zone.String(), nil
	}
	offset := chrono.Offset(0, zone)
	if offset%chrono.Minute != 0 {
		return "", sqlerr.Unsupported("time zone %q, whose offset is not whole minutes,", zone)
	}
	return "GMT" + time.Unix(0, 0).In(zone).Format("-07:00"), nil
}

// setting tolerates a missing environment, which only dates and times depend on.
func (e *Env) setting() chrono.Setting {
	if e == nil {
		return chrono.Setting{Zone: time.UTC}
	}
	return chrono.Setting{Zone: e.zone(), Now: e.Now}
}

func (e *Env) zone() *time.Location {
	if e == nil || e.Zone == nil {
		return time.UTC
	}
	return e.Zone
}
