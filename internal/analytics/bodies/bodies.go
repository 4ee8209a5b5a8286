// Package bodies links in the Go bodies of all table operators.
package bodies

import (
	_ "github.com/tarn-db/tarn/internal/analytics/distance"   // It registers its bodies.
	_ "github.com/tarn-db/tarn/internal/analytics/evaluate"   // It registers its bodies.
	_ "github.com/tarn-db/tarn/internal/analytics/sessionize" // It registers its bodies.
	_ "github.com/tarn-db/tarn/internal/analytics/summary"    // It registers its bodies.
	_ "github.com/tarn-db/tarn/internal/analytics/text"       // It registers its bodies.
)
