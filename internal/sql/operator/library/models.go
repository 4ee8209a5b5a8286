package library

import (
	_ "github.com/tarn-db/tarn/internal/sql/operator/apply" // Each registers its functions.
	_ "github.com/tarn-db/tarn/internal/sql/operator/models"
	_ "github.com/tarn-db/tarn/internal/sql/operator/paths"
)
