package models

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/operator"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// The names of the bodies. A dimension of either has a cluster's number, and then its centroid.
const (
	KMeansBody        = "kmeans"
	KMeansPredictBody = "kmeans.predict"
)

// KMeans is what the trainer's body is told. Clusters is 0 if it is given the first centroids.
type KMeans struct {
	Columns                         []string
	Clusters, Starts, MaxIterations int
	Uniform                         bool
	Seed                            uint64
	Threshold                       float64
}

// KMeansPredict is what the predictor's body is told.
type KMeansPredict struct {
	Carried int
	Columns []string
}

const (
	centroidsTable = "InitialCentroidsTable"
	clusterID      = "td_clusterid_kmeans"
	clusterSize    = "td_size_kmeans"
	clusterSquares = "td_withinss_kmeans"
	clusterNotes   = "td_modelinfo_kmeans"
)

func init() {
	operator.Register(&operator.Function{
		Name:    "TD_KMeans",
		Inputs:  []operator.Input{operator.InputTable, {Role: centroidsTable, Shape: operator.Dimension, Optional: true}},
		Outputs: []string{modelTable},
		Arguments: []operator.Argument{
			{Name: "IdColumn", Kind: operator.Columns, Required: true},
			{Name: "TargetColumns", Kind: operator.Columns, List: true, Required: true},
			{Name: "NumClusters", Kind: operator.Integer, Range: operator.Between(1, 100_000)},
			{Name: "InitialCentroidsMethod", Default: "KMeans++", Choices: "KMeans++ Random"},
			{Name: "NumInit", Kind: operator.Integer, Default: "1", Range: operator.Between(1, 10_000)},
			{Name: "MaxIterNum", Kind: operator.Integer, Default: "10", Range: operator.Between(1, 1_000_000)},
			{Name: "StopThreshold", Kind: operator.Number, Default: "0.0395", Range: operator.AtLeast(0)},
			{Name: "OutputClusterAssignment", Kind: operator.Bool},
			seed,
		},
		Lacks:  "DistanceMeasure NormalizedVectors UseSIMD EmbeddingSize",
		Expand: kmeans,
	}, &operator.Function{
		Name:      "TD_KMeansPredict",
		Inputs:    []operator.Input{operator.InputTable, modelInput},
		Arguments: []operator.Argument{{Name: "OutputDistance", Kind: operator.Bool}, operator.Accumulate},
		Lacks:     "UseSIMD",
		Expand:    func(c *operator.Call) *operator.Table { return assignClusters(c, c.Input(modelTable)) },
	})
}

func kmeans(c *operator.Call) *operator.Table {
	in, first := c.Input(inputTable), c.Input(centroidsTable)
	id, targets := c.Column("IdColumn", in), c.Numbers("TargetColumns", in)
	if slices.Contains(targets, id) {
		c.Invalid("TargetColumns", "includes the IdColumn, %q", id.Name)
	}
	if c.Has("NumClusters") == (first != nil) {
		c.Fail("NumClusters", sqlerr.SyntaxError, "it needs either NumClusters or an InitialCentroidsTable, and not both")
	}
	body := operator.Body{
		Name: KMeansBody, Whole: true, Input: c.Query("SELECT %s FROM %s", operator.List(floats(targets)), in),
		Spec: KMeans{
			Columns: namesOf(targets), Clusters: int(c.Int("NumClusters")), Starts: int(c.Int("NumInit")), MaxIterations: int(c.Int("MaxIterNum")),
			Uniform: c.String("InitialCentroidsMethod") == "Random", Seed: uint64(c.Int("Seed")), Threshold: c.Float("StopThreshold"),
		},
		Result: []operator.Column{column(clusterID, types.Int8)},
	}
	if first != nil {
		switch {
		case c.Int("NumInit") > 1:
			c.Invalid("NumInit", "must be 1 with an InitialCentroidsTable")
		case len(first.Columns) <= len(targets):
			c.Fail(centroidsTable, sqlerr.UndefinedColumn, "InitialCentroidsTable must have a cluster's number, and then the TargetColumns")
		case !first.Columns[0].Type.IsInteger():
			c.Mismatch(centroidsTable, first.Columns[0], "an integer, since it numbers the clusters")
		}
		body.Dimensions = centroids(c, first, first.Columns[0], numbersLike(c, "TargetColumns", targets, first))
	}
	for _, target := range targets {
		body.Result = append(body.Result, column(target.Name, types.Float8))
	}
	body.Result = append(body.Result, column(clusterSize, types.Int8), column(clusterSquares, types.Float8), id, operator.Column{Name: clusterNotes, Type: c.TextType()})
	model := c.Out(modelTable, c.Run(body))
	if c.Bool("OutputClusterAssignment") {
		return assignClusters(c, model)
	}
	return model
}

// numbersLike returns the numeric columns of t that have the names of some others.
func numbersLike(c *operator.Call, by string, others []operator.Column, t *operator.Table) (found []operator.Column) {
	for _, other := range others {
		found = append(found, c.Numeric(t.Role, c.Named(by, other.Name, t)))
	}
	return found
}

func centroids(c *operator.Call, t *operator.Table, number operator.Column, centroid []operator.Column) []*operator.Table {
	return []*operator.Table{c.Query("SELECT %s::int8, %s FROM %s WHERE %[1]s IS NOT NULL", number, operator.List(floats(centroid)), t)}
}

// assignClusters finds the features and the id by their places among the model's columns.
func assignClusters(c *operator.Call, model *operator.Table) *operator.Table {
	placeOf := func(name string) int {
		found, _ := model.Find(name)
		return slices.Index(model.Columns, found)
	}
	in, number, size, squares := c.Input(inputTable), placeOf(clusterID), placeOf(clusterSize), placeOf(clusterSquares)
	if number < 0 || size < number+2 || squares != size+1 || placeOf(clusterNotes) != squares+2 ||
		slices.ContainsFunc(model.Columns[number:size], func(c operator.Column) bool { return !c.IsNumeric() }) {
		c.Fail(modelTable, sqlerr.DatatypeMismatch, "ModelTable is not a model of TD_KMeans: its columns must be %s, the centroid's, %s, %s, the id and %s",
			clusterID, clusterSize, clusterSquares, clusterNotes)
	}
	centroid := model.Columns[number+1 : size]
	carried := carriedColumns(c, c.Named(modelTable, model.Columns[squares+1].Name, in))
	body := operator.Body{
		Name: KMeansPredictBody, Spec: KMeansPredict{Carried: len(carried), Columns: namesOf(centroid)},
		Dimensions: centroids(c, model, model.Columns[number], centroid), Result: []operator.Column{column(clusterID, types.Int8)},
	}
	if c.Bool("OutputDistance") {
		body.Result = append(body.Result, column("td_distance_kmeans", types.Float8))
	}
	return score(c, body, carried, numbersLike(c, modelTable, centroid, in))
}
