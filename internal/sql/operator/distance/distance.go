// Package distance declares TD_VectorDistance, which finds each target's nearest references.
package distance

import (
	"github.com/tarn-db/tarn/internal/sql/operator"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Body names the Go body. Its input and its dimension each have an id and then features, none of them NULL.
const Body = "vector distance"

// Spec is what the body is told.
type Spec struct {
	Measures []string
	TopK     int    // Negative for all.
	Role     string // That of the dimension.
}

// The measures.
const (
	Cosine    = "cosine"
	Euclidean = "euclidean"
	Manhattan = "manhattan"
)

func init() {
	const measures = Cosine + " " + Euclidean + " " + Manhattan
	operator.Register(&operator.Function{
		Name:   "TD_VectorDistance",
		Inputs: []operator.Input{{Role: "TargetTable"}, {Role: "ReferenceTable", Shape: operator.Dimension, Optional: true}},
		Arguments: []operator.Argument{
			{Name: "TargetIDColumn", Kind: operator.Columns, Required: true},
			{Name: "TargetFeatureColumns", Kind: operator.Columns, List: true, Required: true},
			{Name: "RefIDColumn", Kind: operator.Columns},
			{Name: "RefFeatureColumns", Kind: operator.Columns, List: true},
			{Name: "DistanceMeasure", List: true, Choices: measures, Default: measures},
			{Name: "TopK", Kind: operator.Integer, Range: operator.AtLeast(-1), Default: "10"},
		},
		Lacks:  "LargeReferenceInput UseSIMD EmbeddingSize",
		Expand: expand,
	})
}

func vectors(c *operator.Call, in *operator.Table, side string) *operator.Table {
	c.Need(side + "FeatureColumns")
	id, features := c.Column(side+"IDColumn", in), c.Numbers(side+"FeatureColumns", in)
	return c.Query("SELECT %s, %s FROM %s WHERE %s", id, operator.List(operator.Each(features, operator.Column.Float)), in, operator.AllKnown(features))
}

func expand(c *operator.Call) *operator.Table {
	spec := Spec{Measures: c.Strings("DistanceMeasure"), TopK: int(c.Int("TopK")), Role: "TargetTable"}
	if spec.TopK == 0 {
		c.Invalid("TopK", "must be at least 1, or -1 for all")
	}
	targets := vectors(c, c.Input("TargetTable"), "Target")
	references := targets
	if in := c.Input("ReferenceTable"); in != nil {
		references, spec.Role = vectors(c, in, "Ref"), in.Role
	} else if c.Has("RefIDColumn") || c.Has("RefFeatureColumns") {
		c.Fail("", sqlerr.SyntaxError, "RefIDColumn and RefFeatureColumns need the input ReferenceTable")
	}
	if len(references.Columns) != len(targets.Columns) {
		c.Invalid("RefFeatureColumns", "has %d columns, but TargetFeatureColumns has %d", len(references.Columns)-1, len(targets.Columns)-1)
	}
	return c.Run(operator.Body{Name: Body, Spec: spec, Input: targets, Dimensions: []*operator.Table{references}, Result: []operator.Column{
		{Name: "target_id", Type: targets.Columns[0].Type}, {Name: "reference_id", Type: references.Columns[0].Type},
		{Name: "distancetype", Type: c.TextType()}, {Name: "distance", Type: types.Of(types.Float8)},
	}})
}
