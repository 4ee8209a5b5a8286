// Package kinds lists the kinds of outside source that a server has.
package kinds

import (
	"github.com/tarn-db/tarn/internal/external"
	"github.com/tarn-db/tarn/internal/external/datalake"
	"github.com/tarn-db/tarn/internal/external/delta"
	"github.com/tarn-db/tarn/internal/external/gsfs"
	"github.com/tarn-db/tarn/internal/external/hudi"
	"github.com/tarn-db/tarn/internal/external/iceberg"
	"github.com/tarn-db/tarn/internal/external/nos"
	"github.com/tarn-db/tarn/internal/external/querygrid"
)

// All returns each kind, for one server.
func All() []external.Kind {
	return []external.Kind{
		querygrid.Kind(),
		datalake.Kind(iceberg.New(), delta.New(), hudi.New()),
		nos.Kind(),
		gsfs.Kind(),
	}
}
