package chrono

import (
	_ "embed" // For zoneNames.
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // Zones work on a machine that has none installed.

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// zoneNames lists the zone database, which package time can search only by exact spelling.
//
//go:generate sh -c "unzip -Z1 $GOROOT/lib/time/zoneinfo.zip | LC_ALL=C sort > zonenames.txt"
//go:embed zonenames.txt
var zoneNames string

// namedZones maps a name in lower case to a loader that runs once.
var namedZones = sync.OnceValue(func() map[string]func() (*time.Location, error) {
	zones := map[string]func() (*time.Location, error){}
	for name := range strings.FieldsSeq(zoneNames) {
		zones[strings.ToLower(name)] = sync.OnceValues(func() (*time.Location, error) { return time.LoadLocation(name) })
	}
	return zones
})

// IsNamed reports whether zone comes from the zone database; any other has a fixed offset.
func IsNamed(zone *time.Location) bool { return namedZones()[strings.ToLower(zone.String())] != nil }

// posixZone is a name, an offset that counts westward, and perhaps daylight-saving rules.
var posixZone = regexp.MustCompile(`^(?:<([^>]*)>|([A-Za-z]*))([+-]?)(\d{1,3})(?::([0-5]?\d)(?::([0-5]?\d))?)?([A-Za-z<].*)?$`)

const maxZoneOffset = 24*3600 - 1

// zoneByName reads a name from the zone database or a POSIX specification such as UTC+3.
func zoneByName(name string) (*time.Location, error) {
	if load := namedZones()[strings.ToLower(name)]; load != nil {
		return load()
	}
	parts := posixZone.FindStringSubmatch(name)
	if parts == nil || len(name) > 255 {
		return nil, unknownZone(name)
	}
	if parts[7] != "" {
		return nil, sqlerr.Unsupported("time zone %q, which has its own daylight-saving rules,", name).
			WithHint("Name a region, such as America/New_York.")
	}
	west := 0
	for _, part := range parts[4:7] {
		n, _ := strconv.Atoi(part) // An omitted part is zero.
		west = west*60 + n
	}
	if west > maxZoneOffset {
		return nil, unknownZone(name)
	}
	if parts[3] == "-" {
		west = -west
	}
	return time.FixedZone(strings.ToUpper(name), -west), nil
}

func unknownZone(name string) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "there is no time zone %s", Quote(name)).
		WithHint("Name a region, such as Europe/Paris, or UTC.")
}

// LoadZone reads a session's zone: a name, hours east of Greenwich, or INTERVAL '...'.
func LoadZone(name string) (*time.Location, error) {
	if quoted, ok := strings.CutPrefix(strings.ToLower(name), "interval"); ok {
		span, err := ParseInterval(strings.Trim(quoted, " '"), 0, 0)
		if err != nil {
			return nil, unknownZone(name)
		}
		return zoneOfSpan(span)
	}
	if hours, err := strconv.ParseFloat(name, 64); err == nil && math.Abs(hours) < 1000 {
		return zoneOfSpan(Span{Micros: int64(hours*3600) * Second})
	}
	return zoneByName(name)
}

// FindZone reads the zone of AT TIME ZONE: an abbreviation or a name.
func FindZone(name string) (*time.Location, error) {
	if offset, ok := AbbreviationOffset(name); ok {
		return time.FixedZone(strings.ToUpper(name), int(offset/Second)), nil
	}
	return zoneByName(name)
}

// FindZoneOrOffset is [FindZone], except that an offset such as +05:30 counts eastward, as in a timestamp.
func FindZoneOrOffset(name string) (*time.Location, error) {
	if name == "" || !isDigit(name[0]) && name[0] != '+' && name[0] != '-' {
		return FindZone(name)
	}
	offset, err := readOffset(name)
	if err != nil || isDigit(name[0]) {
		return nil, unknownZone(name)
	}
	return zoneOfSpan(Span{Micros: offset})
}

// IsFixed reports whether zone is always the same distance from UTC.
func IsFixed(zone *time.Location) bool {
	_, end := time.UnixMicro(MinTimestamp).In(zone).ZoneBounds()
	return end.IsZero()
}

// zoneOfSpan returns the zone that is always span ahead of UTC.
func zoneOfSpan(span Span) (*time.Location, error) {
	seconds := span.Micros / Second
	if span.Months != 0 || span.Days != 0 || max(seconds, -seconds) > maxZoneOffset {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue,
			"a time zone must be less than a day from UTC, not %s", AppendInterval(nil, span))
	}
	east := AppendOffset(nil, seconds*Second)
	opposite := '-'
	if seconds < 0 {
		opposite = '+'
	}
	return time.FixedZone(fmt.Sprintf("<%s>%c%s", east, opposite, east[1:]), int(seconds)), nil
}

// Offset returns the microseconds by which zone is ahead of UTC at an instant.
func Offset(instant int64, zone *time.Location) int64 {
	if zone == nil || zone == time.UTC {
		return 0
	}
	_, seconds := time.UnixMicro(instant).In(zone).Zone()
	return int64(seconds) * Second
}

// Abbreviation returns what zone is called at an instant, such as CEST.
func Abbreviation(instant int64, zone *time.Location) string {
	name, _ := time.UnixMicro(instant).In(zone).Zone()
	if parts := posixZone.FindStringSubmatch(name); parts != nil && !IsNamed(zone) {
		return parts[1] + parts[2]
	}
	return name
}

// LocalOffset returns the offset that applies to a local time. A time that the clocks skipped
// takes the offset from before the change, and one that they repeated takes that from after it.
func LocalOffset(local int64, zone *time.Location) int64 {
	before, after := Offset(local-Day, zone), Offset(local+Day, zone)
	if before == after || Offset(local-after, zone) == after {
		return after
	}
	return before
}

// ToLocal returns what the clocks of zone show at an instant.
func ToLocal(instant int64, zone *time.Location) (int64, error) {
	if IsInfinite(instant) {
		return instant, nil
	}
	return addMicros(instant, Offset(instant, zone))
}

// FromLocal returns the instant at which the clocks of zone show local.
func FromLocal(local int64, zone *time.Location) (int64, error) {
	if IsInfinite(local) {
		return local, nil
	}
	return addMicros(local, -LocalOffset(local, zone))
}

// JoinIn returns the instant of a finite date and a time of day in zone.
func JoinIn(date, clock int64, zone *time.Location) (int64, error) {
	if zone == nil || date < JulianEpoch-1 || date > timestampEndDate {
		return Join(date, clock)
	}
	return Join(date, clock-LocalOffset(date*Day+clock, zone))
}

// SplitIn returns the date and time of day of a finite instant in zone.
func SplitIn(instant int64, zone *time.Location) (date, clock int64) {
	return Split(instant + Offset(instant, zone))
}

// AbbreviationOffset returns the microseconds by which an abbreviation such as PST is ahead of UTC.
func AbbreviationOffset(name string) (int64, bool) {
	minutes, ok := abbreviations[strings.ToLower(name)]
	return int64(minutes) * Minute, ok
}

// Abbreviations returns those that [AbbreviationOffset] knows, in order.
func Abbreviations() []string { return slices.Sorted(maps.Keys(abbreviations)) }

var abbreviations = func() map[string]int {
	byMinutes := map[int]string{
		-600: "hst", -540: "akst", -480: "pst akdt", -420: "mst pdt", -360: "cst mdt", -300: "est cdt cot pet",
		-240: "ast edt bot", -210: "nst", -180: "adt brt clst uyt", -150: "ndt", -120: "brst",
		0: "z zulu ut utc uct gmt wet", 60: "bst cet met mez wat wetdst", 120: "cest eet ist mest mesz sast cetdst",
		180: "eat eest msk eetdst", 210: "irt", 270: "aft", 300: "pkt uzt", 345: "npt", 360: "bdt", 390: "mmt",
		420: "ict", 480: "awst hkt myt pht sgt", 540: "jst kst", 570: "acst", 600: "aest", 630: "acdt",
		660: "aedt", 720: "nzst nzt fjt", 780: "nzdt",
	}
	all := map[string]int{}
	for minutes, names := range byMinutes {
		for name := range strings.FieldsSeq(names) {
			all[name] = minutes
		}
	}
	return all
}()
