package step

import "github.com/tarn-db/tarn/internal/sql/types"

// Operator is the Go body of a table operator. It is given the rows of its step's SQL, and emits the step's result.
type Operator struct {
	Function, Body string
	Spec           []byte
	Input          []types.Type // Those of the SQL.
	Width          int          // How many of those columns the body sees.
	Carried        int          // How many of the first it only copies.
	Keys           []int        // The columns whose change begins a partition.
	Dimensions     []string     // Names of the step's inputs.
	Analytic       bool         // Only a node of an ANALYTIC group may run it.
}
