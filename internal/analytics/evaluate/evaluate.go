// Package evaluate has the bodies of TD_RegressionEvaluator's F test and of TD_ROC's area.
package evaluate

import (
	"context"
	"math"

	"gonum.org/v1/gonum/mathext"

	"github.com/tarn-db/tarn/internal/analytics"
	declared "github.com/tarn-db/tarn/internal/sql/operator/evaluate"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const significance = 0.05

func init() { analytics.Register(declared.FTest, fTest) }

func fTest(_ context.Context, r *analytics.Run, df *declared.Freedom) error {
	share := mathext.InvRegIncBeta(df.Model/2, df.Residual/2, 1-significance)
	critical := df.Residual * share / (df.Model * (1 - share))
	out := r.NewWriter(len(r.Input))
	if err := r.Each(func(b *analytics.Batch) error {
		score, p, conclusion := b.Floats(len(r.Input) - 1)[0], math.NaN(), "Fail to reject null hypothesis"
		if !math.IsNaN(score) {
			p = mathext.RegIncBeta(df.Residual/2, df.Model/2, df.Residual/(df.Residual+df.Model*max(score, 0)))
		}
		if score > critical {
			conclusion = "Reject null hypothesis"
		}
		return out.Carry(b, 0, types.NewFloat(critical), types.NewFloat(p), types.NewString(conclusion))
	}); err != nil {
		return err
	}
	return out.Flush()
}
