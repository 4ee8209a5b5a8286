// Package models tests trainers, predictors, path analysis and APPLY on compute groups, and beside scikit-learn.
package models

import (
	"testing"

	"github.com/tarn-db/tarn/test/process"
)

var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared) }
