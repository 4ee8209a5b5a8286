// Package library links in the declarations of all table operators.
package library

import (
	// Each registers its functions.
	_ "github.com/tarn-db/tarn/internal/sql/operator/apply"
	_ "github.com/tarn-db/tarn/internal/sql/operator/distance"
	_ "github.com/tarn-db/tarn/internal/sql/operator/evaluate"
	_ "github.com/tarn-db/tarn/internal/sql/operator/models"
	_ "github.com/tarn-db/tarn/internal/sql/operator/paths"
	_ "github.com/tarn-db/tarn/internal/sql/operator/prepare"
	_ "github.com/tarn-db/tarn/internal/sql/operator/sessionize"
	_ "github.com/tarn-db/tarn/internal/sql/operator/summary"
	_ "github.com/tarn-db/tarn/internal/sql/operator/text"
)
