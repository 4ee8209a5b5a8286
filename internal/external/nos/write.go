package nos

import (
	"github.com/tarn-db/tarn/internal/external"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const objectPrefix = "object_"

func write(*external.Request) (*external.Table, error) { return nil, sqlerr.Unsupported("WRITE_NOS") }
