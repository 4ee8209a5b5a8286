package bodies

import (
	_ "github.com/tarn-db/tarn/internal/analytics/models" // Each registers its bodies.
	_ "github.com/tarn-db/tarn/internal/analytics/paths"
	_ "github.com/tarn-db/tarn/internal/analytics/script"
)
