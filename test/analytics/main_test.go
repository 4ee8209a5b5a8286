// Package analytics tests table operators on compute groups, and beside scikit-learn.
package analytics

import (
	"testing"

	"github.com/tarn-db/tarn/test/process"
)

var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared) }
