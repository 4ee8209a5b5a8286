//go:build !linux

package script

import "github.com/tarn-db/tarn/internal/sql/sqlerr"

func checkConfinement() error { return sqlerr.Unsupported("a script on a system other than Linux") }

func measureGroup(int) (processes int, bytes int64) { return 0, 0 }
