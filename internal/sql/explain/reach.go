package explain

import (
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types/keys"
)

// AMPs is the number that goes with what a plan says of a scan. A group counts as half of all.
func AMPs(scan *plan.Scan) int {
	switch reachOf(scan) {
	case "single-AMP":
		return 1
	case "two-AMP":
		return 2
	case "group-AMPs":
		return keys.AMPs / 2
	}
	return keys.AMPs
}
