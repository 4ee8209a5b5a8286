package chrono

import "strings"

// Unit is a length of time or a part of a timestamp. The zero Unit is none.
type Unit uint8

// The units. Those that are lengths of time come first, shortest first.
const (
	Microseconds Unit = iota + 1
	Milliseconds
	Seconds
	Minutes
	Hours
	Days
	Weeks
	Months
	Quarters
	Years
	Decades
	Centuries
	Millennia
	Epoch
	DayOfWeek
	ISODayOfWeek
	DayOfYear
	ISOYear
	Julian
	Zone
	ZoneHour
	ZoneMinute
)

// unitSpellings has each unit's usual name first.
var unitSpellings = [...]string{
	Microseconds: "microseconds microsecond microsecon us usec usecs usecond useconds",
	Milliseconds: "milliseconds millisecond millisecon ms msec msecs msecond mseconds",
	Seconds:      "second seconds s sec secs",
	Minutes:      "minute minutes m min mins",
	Hours:        "hour hours h hr hrs",
	Days:         "day days d",
	Weeks:        "week weeks w",
	Months:       "month months mon mons",
	Quarters:     "quarter qtr",
	Years:        "year years y yr yrs",
	Decades:      "decade decades dec decs",
	Centuries:    "century centuries c cent",
	Millennia:    "millennium millenniums millennia mil mils",
	Epoch:        "epoch",
	DayOfWeek:    "dow",
	ISODayOfWeek: "isodow",
	DayOfYear:    "doy",
	ISOYear:      "isoyear",
	Julian:       "julian j jd",
	Zone:         "timezone",
	ZoneHour:     "timezone_hour timezone_h",
	ZoneMinute:   "timezone_minute timezone_m",
}

var units = func() map[string]Unit {
	all := map[string]Unit{}
	for unit, spellings := range unitSpellings {
		for spelling := range strings.FieldsSeq(spellings) {
			all[spelling] = Unit(unit)
		}
	}
	return all
}()

// UnitNamed returns the unit with that name in any letter case, or 0.
func UnitNamed(name string) Unit { return units[strings.ToLower(name)] }

func (u Unit) String() string {
	name, _, _ := strings.Cut(unitSpellings[u], " ")
	return name
}

// The length of a unit, in whichever part of an interval holds it.
var (
	microsIn = [Epoch]int64{Microseconds: 1, Milliseconds: 1000, Seconds: Second, Minutes: Minute, Hours: Hour}
	daysIn   = [Epoch]int64{Days: 1, Weeks: 7}
	monthsIn = [Epoch]int64{Months: 1, Quarters: 3, Years: 12, Decades: 120, Centuries: 1200, Millennia: 12000}
)
