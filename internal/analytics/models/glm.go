package models

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/tarn-db/tarn/internal/analytics"
	"github.com/tarn-db/tarn/internal/analytics/glm"
	"github.com/tarn-db/tarn/internal/analytics/sample"
	declared "github.com/tarn-db/tarn/internal/sql/operator/models"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func init() {
	analytics.Register(declared.GLMBody, trainGLM)
	analytics.Register(declared.GLMPredictBody, predictGLM)
}

// What the predictor reads among a model's metrics.
const (
	lossMetric       = "Loss Function"
	predictorsMetric = "Number of Predictors"
	squaredLoss      = "SQUARED_ERROR"
	logLoss          = "LOG"
)

func trainGLM(ctx context.Context, r *analytics.Run, spec *declared.GLM) error {
	return train(r, spec.Columns, func(set *sample.Set, out *analytics.Writer) error {
		fit, err := glm.Train(ctx, set, glm.Options{
			Binomial: spec.Binomial, Intercept: spec.Intercept, Lambda: spec.Lambda, Alpha: spec.Alpha,
			ClassWeights: spec.ClassWeights, MaxIterations: spec.MaxIterations, Tolerance: spec.Tolerance,
		})
		if err != nil {
			return err
		}
		rows := []attribute{{"(Intercept)", types.NewFloat(fit.Intercept), types.Null}}
		for c, weight := range fit.Weights {
			rows = append(rows, attribute{spec.Columns[c], types.NewFloat(weight), types.Null})
		}
		for i, a := range append(rows, metrics(spec, fit, float64(set.Rows))...) {
			if i >= len(rows) {
				i = len(rows) - 1 - i
			}
			if err := out.Add(types.NewInt(int64(i)), types.NewString(a.name), a.estimate, a.value); err != nil {
				return err
			}
		}
		return nil
	})
}

type attribute struct {
	name            string
	estimate, value types.Value
}

func metrics(spec *declared.GLM, fit *glm.Fit, rows float64) []attribute {
	either := func(first bool, a, b string) types.Value {
		if first {
			return types.NewString(a)
		}
		return types.NewString(b)
	}
	number := func(name string, x float64) attribute {
		if math.IsInf(x, 0) { // As an exact fit's AIC is, which could not be cast or rounded.
			return attribute{name, types.Null, types.Null}
		}
		return attribute{name, types.NewFloat(x), types.Null}
	}
	quality, deviance := number("MSE", 2*fit.Loss), rows*(math.Log(4*math.Pi*fit.Loss)+1)
	if spec.Binomial {
		quality, deviance = number("Loglik", -rows*fit.Loss), 2*rows*fit.Loss
	}
	parameters := float64(floats.Count(func(w float64) bool { return w != 0 }, append([]float64{fit.Intercept}, fit.Weights...)))
	return []attribute{
		{lossMetric, types.Null, either(spec.Binomial, logLoss, squaredLoss)},
		number("Number of Observations", rows), quality, number("AIC", deviance+2*parameters), number("BIC", deviance+math.Log(rows)*parameters),
		{"Regularization", types.NewFloat(spec.Lambda), either(spec.Lambda > 0, "ENABLED", "DISABLED")},
		number("Alpha", spec.Alpha),
		{"Number of Iterations", types.NewFloat(float64(fit.Iterations)), either(fit.Converged, "CONVERGED", "NOT CONVERGED")},
		number(predictorsMetric, float64(len(fit.Weights))),
	}
}

// readGLM returns a model, the names of its features, and its classes if it is binomial.
func readGLM(d analytics.Dimension) (m glm.Model, names []string, classes []int32, _ error) {
	const trainer = "TD_GLM"
	coefficients, metrics := map[int64]attribute{}, map[string]attribute{}
	last := int64(1)
	for row := range d.Values() {
		number, a := row[0].Int(), attribute{row[1].Str(), row[2], row[3]}
		if _, seen := coefficients[number]; row[0].IsNull() || number < 0 {
			metrics[a.name] = a
		} else if seen {
			return m, nil, nil, damaged(trainer, "it has attribute %d more than once", number)
		} else {
			coefficients[number], last = a, max(last, number)
		}
	}
	if len(coefficients)+len(metrics) == 0 {
		return m, nil, nil, damaged(trainer, "it has no rows")
	}
	for number := range max(min(last, math.MaxInt16), int64(min(metrics[predictorsMetric].estimate.Float(), math.MaxInt16))) + 1 {
		a := coefficients[number]
		if a.estimate.IsNull() || !isFinite(a.estimate.Float()) {
			return m, nil, nil, damaged(trainer, "it has no finite estimate for attribute %d", number)
		}
		m.Weights, names = append(m.Weights, a.estimate.Float()), append(names, a.name)
	}
	m.Intercept, m.Weights = m.Weights[0], m.Weights[1:]
	switch metrics[lossMetric].value.Str() {
	case logLoss:
		return m, names[1:], []int32{0, 1}, nil
	case squaredLoss:
		return m, names[1:], nil, nil
	}
	return m, nil, nil, damaged(trainer, "it has no row %q whose value is %s or %s", lossMetric, squaredLoss, logLoss)
}

func predictGLM(ctx context.Context, r *analytics.Run, spec *declared.Scoring) error {
	m, names, classes, err := readGLM(r.Dimensions[0])
	if err != nil {
		return r.Named(err)
	}
	if spec.Classify != nil && *spec.Classify != (classes != nil) {
		return r.Errorf(sqlerr.InvalidParameterValue, "Family is not the one with which the model was trained")
	}
	f, err := bind(spec, names, classes)
	if err != nil {
		return r.Named(err)
	}
	return r.Named(f.score(ctx, r, func(rows, into sample.Block) {
		if m.Linear(rows, into[0]); classes == nil {
			return
		}
		var chances [2][sample.BlockRows]float64
		for i, x := range into[0] {
			chances[1][i] = glm.Logistic(x)
			chances[0][i] = 1 - chances[1][i]
		}
		classify(spec, classes, sample.Block{chances[0][:], chances[1][:]}, into)
	}))
}
