package models

import (
	"cmp"
	"context"
	"slices"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/analytics"
	"github.com/tarn-db/tarn/internal/analytics/sample"
	"github.com/tarn-db/tarn/internal/analytics/trees"
	declared "github.com/tarn-db/tarn/internal/sql/operator/models"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func init() {
	analytics.Register(declared.TreesBody, trainTrees)
	analytics.Register(declared.TreesPredictBody, predictTrees)
}

// pieceBytes is the most of a tree's text that one row holds.
const pieceBytes = 16000

func trainTrees(ctx context.Context, r *analytics.Run, spec *declared.Trees) error {
	return train(r, spec.Columns, func(set *sample.Set, out *analytics.Writer) error {
		m, err := growTrees(ctx, set, spec)
		if err != nil {
			return err
		}
		for member, all := range m.Members {
			for tree := range all {
				if err := writeTree(out, m, member, tree); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func growTrees(ctx context.Context, set *sample.Set, spec *declared.Trees) (*trees.Model, error) {
	shape := trees.Shape{MaxDepth: spec.MaxDepth, MinNodeSize: spec.MinNodeSize, MinImpurity: spec.MinImpurity}
	if !spec.Boosted {
		return trees.TrainForest(ctx, set, trees.ForestOptions{
			Shape: shape, Classify: spec.Classify, Trees: spec.Members, Tries: spec.Tries, Seed: spec.Seed, TrySeed: spec.TrySeed,
		})
	}
	return trees.TrainBoosted(ctx, set, trees.BoostOptions{
		Shape: shape, Classify: spec.Classify, Members: spec.Members, Rounds: spec.Rounds, Rate: spec.Rate, Lambda: spec.Lambda,
		ColumnSampling: spec.ColumnSampling, Base: spec.Base, Seed: spec.Seed,
	})
}

func writeTree(out *analytics.Writer, m *trees.Model, member, tree int) error {
	text, err := m.Encode(member, tree)
	round, class := types.NewInt(int64(tree/m.TreesInRound()+1)), types.NewInt(int64(tree%m.TreesInRound()))
	for piece := int64(0); len(text) > 0 && err == nil; piece++ {
		end := min(len(text), pieceBytes)
		for end < len(text) && !utf8.RuneStart(text[end]) {
			end--
		}
		err = out.Add(types.NewInt(int64(member)), round, class, types.NewInt(piece), types.NewString(string(text[:end])))
		text = text[end:]
	}
	return err
}

func readTrees(d analytics.Dimension, spec *declared.TreesPredict) (*trees.Model, error) {
	trainer, kind := "TD_DecisionForest", trees.Forest
	if spec.Boosted {
		trainer, kind = "TD_XGBoost", trees.Boosted
	}
	type piece struct {
		tree   [3]int64
		number int64
		text   string
	}
	var pieces []piece
	for row := range d.Values() {
		pieces = append(pieces, piece{[3]int64{row[0].Int(), row[1].Int(), row[2].Int()}, row[3].Int(), row[4].Str()})
	}
	slices.SortFunc(pieces, func(a, b piece) int {
		return cmp.Or(slices.Compare(a.tree[:], b.tree[:]), cmp.Compare(a.number, b.number))
	})
	var texts [][]byte
	var expected int64
	for i, p := range pieces {
		if i == 0 || p.tree != pieces[i-1].tree {
			texts, expected = append(texts, nil), 0
		}
		if p.number != expected {
			return nil, damaged(trainer, "tree %d has a row with tree_order %d where it needs %d", len(texts), p.number, expected)
		}
		texts[len(texts)-1], expected = append(texts[len(texts)-1], p.text...), expected+1
	}
	m, err := trees.Decode(texts)
	if err != nil {
		return nil, damaged(trainer, "%v", err)
	} else if m.Kind != kind || *spec.Classify != (m.Classes != nil) {
		return nil, damaged(trainer, "its trees belong to another kind of model")
	}
	m.Members = m.Members[:min(cmp.Or(spec.Members, len(m.Members)), len(m.Members))]
	for i, all := range m.Members {
		m.Members[i] = all[:min(cmp.Or(spec.Rounds*m.TreesInRound(), len(all)), len(all))]
	}
	return m, nil
}

func predictTrees(ctx context.Context, r *analytics.Run, spec *declared.TreesPredict) error {
	const errorsInInterval = 1.96 // Either side of the mean, for 95% confidence.
	m, err := readTrees(r.Dimensions[0], spec)
	if err != nil {
		return r.Named(err)
	}
	f, err := bind(&spec.Scoring, m.Features, m.Classes)
	if err != nil {
		return r.Named(err)
	}
	return r.Named(f.score(ctx, r, func(rows, into sample.Block) {
		predicted := m.Predict(rows)
		if m.Classes != nil {
			classify(&spec.Scoring, m.Classes, predicted, into)
			return
		}
		for i, mean := range predicted[0] {
			margin := errorsInInterval * predicted[1][i]
			into[0][i], into[1][i], into[2][i] = mean, mean-margin, mean+margin
		}
	}))
}
