// Package bodies links in the Go bodies of all table operators.
package bodies

import (
	// Each registers its bodies.
	_ "github.com/tarn-db/tarn/internal/analytics/distance"
	_ "github.com/tarn-db/tarn/internal/analytics/evaluate"
	_ "github.com/tarn-db/tarn/internal/analytics/models"
	_ "github.com/tarn-db/tarn/internal/analytics/paths"
	_ "github.com/tarn-db/tarn/internal/analytics/script"
	_ "github.com/tarn-db/tarn/internal/analytics/sessionize"
	_ "github.com/tarn-db/tarn/internal/analytics/summary"
	_ "github.com/tarn-db/tarn/internal/analytics/text"
)
