package models

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/tarn-db/tarn/internal/analytics"
	"github.com/tarn-db/tarn/internal/analytics/kmeans"
	"github.com/tarn-db/tarn/internal/analytics/sample"
	declared "github.com/tarn-db/tarn/internal/sql/operator/models"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func init() {
	analytics.Register(declared.KMeansBody, trainKMeans)
	analytics.Register(declared.KMeansPredictBody, predictKMeans)
}

func trainKMeans(ctx context.Context, r *analytics.Run, spec *declared.KMeans) (err error) {
	o := kmeans.Options{Clusters: spec.Clusters, Uniform: spec.Uniform, Starts: spec.Starts, Seed: spec.Seed, MaxIterations: spec.MaxIterations, Threshold: spec.Threshold}
	var ids []int64
	method := "KMeans++"
	if spec.Clusters == 0 {
		if ids, o.Initial, err = readCentroids(r.Dimensions[0], "InitialCentroidsTable"); err != nil {
			return r.Named(err)
		}
		o.Clusters, method = len(ids), "Externally supplied InitialCentroidsTable"
	} else if spec.Uniform {
		method = "Random"
	}
	for id := range int64(spec.Clusters) {
		ids = append(ids, id)
	}
	return train(r, spec.Columns, func(set *sample.Set, out *analytics.Writer) error {
		m, err := kmeans.Train(ctx, set, o)
		if err != nil {
			return err
		}
		for k, centroid := range m.Centroids {
			row := []types.Value{types.NewInt(ids[k])}
			for _, x := range centroid {
				row = append(row, types.NewFloat(x))
			}
			if err := out.Add(append(row, types.NewInt(m.Sizes[k]), types.NewFloat(m.Within[k]), types.Null, types.Null)...); err != nil {
				return err
			}
		}
		for _, note := range []string{
			"Converged : " + map[bool]string{true: "True", false: "False"}[m.Converged],
			fmt.Sprint("Number of Iterations : ", m.Iterations), fmt.Sprint("Number of Clusters : ", len(ids)),
			fmt.Sprintf("Total_WithinSS : %.10E", floats.Sum(m.Within)), fmt.Sprintf("Between_SS : %.10E", m.Between),
			"Method for InitialCentroids : " + method,
		} {
			if err := out.Add(append(make([]types.Value, len(r.Result)-1), types.NewString(note))...); err != nil {
				return err
			}
		}
		return nil
	})
}

// readCentroids returns them in the order of their clusters' numbers.
func readCentroids(d analytics.Dimension, role string) (ids []int64, centroids kmeans.Centroids, _ error) {
	const largestID = 1 << 53 // Predictions pass through a float.
	found := map[int64][]float64{}
	for row := range d.Values() {
		id := row[0].Int()
		if found[id] != nil {
			return nil, nil, sqlerr.New(sqlerr.DataException, "%s has cluster %d more than once", role, id)
		} else if id > largestID || id < -largestID {
			return nil, nil, sqlerr.New(sqlerr.NumericValueOutOfRange, "%s has a cluster whose number, %d, is too large", role, id)
		}
		for _, value := range row[1:] {
			if value.IsNull() || !isFinite(value.Float()) {
				return nil, nil, sqlerr.New(sqlerr.DataException, "the centroid of cluster %d in %s has a value that is NULL or not finite", id, role)
			}
			found[id] = append(found[id], value.Float())
		}
	}
	if len(found) == 0 {
		return nil, nil, sqlerr.New(sqlerr.DataException, "%s has no centroids", role)
	}
	ids = slices.Sorted(maps.Keys(found))
	for _, id := range ids {
		centroids = append(centroids, found[id])
	}
	return ids, centroids, nil
}

func predictKMeans(ctx context.Context, r *analytics.Run, spec *declared.KMeansPredict) error {
	ids, centroids, err := readCentroids(r.Dimensions[0], "ModelTable")
	if err != nil {
		return r.Named(err)
	}
	f := features{carried: spec.Carried, names: spec.Columns}
	for c := range spec.Columns {
		f.places = append(f.places, spec.Carried+c)
	}
	return r.Named(f.score(ctx, r, func(rows, into sample.Block) {
		var nearest [sample.BlockRows]int32
		var squares [sample.BlockRows]float64
		centroids.Nearest(rows, nearest[:rows.Rows()], squares[:])
		for i, k := range nearest[:rows.Rows()] {
			if into[0][i] = float64(ids[k]); len(into) > 1 {
				into[1][i] = math.Sqrt(squares[i])
			}
		}
	}))
}
