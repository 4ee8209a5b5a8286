package chrono

import "strings"

// ZoneNames lists the zone database.
func ZoneNames() []string { return strings.Fields(zoneNames) }
