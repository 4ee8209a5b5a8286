package models

import (
	"math"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/operator"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// The names of the bodies. The predictor's spec is a [Scoring], and its dimension has the trainer's columns.
const (
	GLMBody        = "glm"
	GLMPredictBody = "glm.predict"
)

// GLM is what the trainer's body is told.
type GLM struct {
	Columns                  []string
	Binomial, Intercept      bool
	Lambda, Alpha, Tolerance float64
	ClassWeights             [2]float64
	MaxIterations            int
}

const noDescent = "It tunes gradient descent. The model is found by Newton's method, which reaches the same optimum."

var family = operator.Argument{Name: "Family", Default: "Gaussian", Choices: "Gaussian Binomial"}

func init() {
	operator.Register(&operator.Function{
		Name:   "TD_GLM",
		Inputs: []operator.Input{operator.InputTable},
		Arguments: []operator.Argument{
			inputColumns, responseColumn, family,
			{Name: "RegularizationLambda", Kind: operator.Number, Default: "0.02", Range: operator.Between(0, 1e15)},
			{Name: "Alpha", Kind: operator.Number, Default: "0.15", Range: operator.Between(0, 1)},
			{Name: "Intercept", Kind: operator.Bool, Default: "true"},
			{Name: "ClassWeights"},
			{Name: "MaxIterNum", Kind: operator.Integer, Default: "300", Range: operator.Between(1, 10_000_000)},
			{Name: "Tolerance", Kind: operator.Number, Default: "0.001", Range: operator.AtLeast(0)},
			{Name: "BatchSize", Kind: operator.Integer, Range: operator.AtLeast(0), Inert: noDescent},
			{Name: "IterNumNoChange", Kind: operator.Integer, Range: operator.AtLeast(0), Inert: noDescent},
			{Name: "LearningRate", Choices: "Constant Optimal InvTime Adaptive", Inert: noDescent},
			{Name: "InitialEta", Kind: operator.Number, Range: operator.Above(0), Inert: noDescent},
			{Name: "DecayRate", Kind: operator.Number, Range: operator.Above(0), Inert: noDescent},
			{Name: "DecaySteps", Kind: operator.Integer, Range: operator.AtLeast(1), Inert: noDescent},
			{Name: "Momentum", Kind: operator.Number, Range: operator.Between(0, 1), Inert: noDescent},
			{Name: "Nesterov", Kind: operator.Bool, Inert: noDescent},
			{Name: "LocalSGDIterations", Kind: operator.Integer, Range: operator.AtLeast(0), Inert: noDescent},
		},
		Lacks:  "StepwiseDirection MaxStepsNum InitialStepwiseColumns PartitionColumn IterationMode AttributeTable ParameterTable MetaInformationTable",
		Expand: glm,
	}, &operator.Function{
		Name:      "TD_GLMPredict",
		Inputs:    []operator.Input{operator.InputTable, modelInput},
		Arguments: append([]operator.Argument{family}, predictorArguments...),
		Lacks:     "PartitionColumn",
		Expand:    glmPredict,
	})
}

func glm(c *operator.Call) *operator.Table {
	body, columns := supervised(c)
	body.Name, body.Spec = GLMBody, GLM{
		Columns: columns, Binomial: c.String("Family") == "Binomial", Intercept: c.Bool("Intercept"), ClassWeights: classWeights(c),
		Lambda: c.Float("RegularizationLambda"), Alpha: c.Float("Alpha"), Tolerance: c.Float("Tolerance"), MaxIterations: int(c.Int("MaxIterNum")),
	}
	body.Result = []operator.Column{
		column("attribute", types.Int2), {Name: "predictor", Type: c.TextType()}, column("estimate", types.Float8), {Name: "value", Type: c.TextType()},
	}
	return c.Run(body)
}

func classWeights(c *operator.Call) [2]float64 {
	weights := [2]float64{1, 1}
	if !c.Has("ClassWeights") {
		return weights
	} else if c.String("Family") != "Binomial" {
		c.Invalid("ClassWeights", "needs Family('Binomial')")
	}
	for entry := range strings.SplitSeq(strings.ReplaceAll(c.String("ClassWeights"), " ", ""), ",") {
		name, text, _ := strings.Cut(entry, ":")
		class, known := map[string]int{"0": 0, "1": 1}[name]
		weight, err := strconv.ParseFloat(text, 64)
		if !known || err != nil || math.IsNaN(weight) || weight <= 0 || weight > math.MaxFloat32 {
			c.Invalid("ClassWeights", "must give the classes positive weights, as in '0:1.0,1:2.5', and has %q", entry)
		}
		weights[class] = weight
	}
	return weights
}

func glmPredict(c *operator.Call) *operator.Table {
	named := func(name string, is func(types.Type) bool) operator.Column { return modelColumn(c, "TD_GLM", name, is) }
	model := c.Query("SELECT %s::int8, %s::text, %s::float8, %s::text FROM %s",
		named("attribute", types.Type.IsInteger), named("predictor", types.Type.IsString), named("estimate", isNumber), named("value", types.Type.IsString), c.Input(modelTable))
	spec := &Scoring{Classify: expectation(c, "Family", "Binomial")}
	return predict(c, operator.Body{Name: GLMPredictBody, Spec: spec, Dimensions: []*operator.Table{model}}, spec, types.Float8)
}
