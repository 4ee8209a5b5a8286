// Package library links in the declarations of all table operators.
package library

import (
	_ "github.com/tarn-db/tarn/internal/sql/operator/distance"   // It registers its functions.
	_ "github.com/tarn-db/tarn/internal/sql/operator/evaluate"   // It registers its functions.
	_ "github.com/tarn-db/tarn/internal/sql/operator/prepare"    // It registers its functions.
	_ "github.com/tarn-db/tarn/internal/sql/operator/sessionize" // It registers its functions.
	_ "github.com/tarn-db/tarn/internal/sql/operator/summary"    // It registers its functions.
	_ "github.com/tarn-db/tarn/internal/sql/operator/text"       // It registers its functions.
)
