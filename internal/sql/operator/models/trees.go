package models

import (
	"math"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/operator"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// The names of the bodies. A trainer emits, and the predictor's dimension has, five
// columns: the numbers of a member, a round, a class and a piece of a tree, and that piece's text.
const (
	TreesBody        = "trees"
	TreesPredictBody = "trees.predict"
)

// Trees is what a trainer's body is told.
type Trees struct {
	Columns                        []string
	Boosted, Classify              bool
	Members, MaxDepth, MinNodeSize int
	MinImpurity                    float64
	Seed                           uint64

	Tries   int // These are a forest's.
	TrySeed uint64

	Rounds                       int // These are for boosting.
	Rate, Lambda, ColumnSampling float64
	Base                         *float64
}

// TreesPredict is what a predictor's body is told.
type TreesPredict struct {
	Scoring
	Boosted         bool
	Members, Rounds int // The most to use; 0 for all.
}

const (
	defaultTrees = 100
	maxTrees     = 65536
)

var (
	modelType = operator.Argument{Name: "ModelType", Default: "Regression", Choices: "Regression Classification"}
	rounds    = operator.Argument{Name: "NumBoostRounds", Formerly: "IterNum", Kind: operator.Integer, Range: operator.Between(1, 100_000)}
	members   = operator.Argument{Name: "NumParallelTrees", Formerly: "NumBoostedTrees", Kind: operator.Integer, Default: "-1", Range: operator.Between(-1, 10_000)}

	treeArguments = []operator.Argument{
		inputColumns, responseColumn, modelType, seed,
		{Name: "MaxDepth", Kind: operator.Integer, Default: "5", Range: operator.Between(0, 64)},
		{Name: "MinNodeSize", Kind: operator.Integer, Default: "1", Range: operator.Between(1, math.MaxInt32)},
		{Name: "MinImpurity", Kind: operator.Number, Range: operator.AtLeast(0)},
	}
)

func init() {
	tenRounds := rounds
	tenRounds.Default = "10"
	operator.Register(&operator.Function{
		Name:   "TD_DecisionForest",
		Inputs: []operator.Input{operator.InputTable},
		Arguments: slices.Concat(treeArguments, []operator.Argument{
			{Name: "NumTrees", Kind: operator.Integer, Default: "-1", Range: operator.Between(-1, maxTrees)},
			{Name: "Mtry", Kind: operator.Integer, Default: "-1", Range: operator.AtLeast(-1)},
			{Name: "MtrySeed", Kind: operator.Integer, Default: "1", Range: operator.AtLeast(0)},
		}),
		Lacks:  "TreeSize CoverageFactor",
		Expand: forest,
	}, &operator.Function{
		Name:   "TD_XGBoost",
		Inputs: []operator.Input{operator.InputTable},
		Arguments: slices.Concat(treeArguments, []operator.Argument{
			tenRounds, members,
			{Name: "LearningRate", Formerly: "ShrinkageFactor", Kind: operator.Number, Default: "0.5", Range: operator.Between(0, 1)},
			{Name: "RegularizationLambda", Kind: operator.Number, Default: "1", Range: operator.Between(0, 100_000)},
			{Name: "ColumnSampling", Kind: operator.Number, Default: "1", Range: operator.Between(0, 1)},
			{Name: "BaseScore", Kind: operator.Number, Range: operator.Between(-1e15, 1e15)},
		}),
		Lacks:  "TreeSize CoverageFactor DataRedistributionColumn MinRowsPerAmp MetaInformationTable",
		Expand: boost,
	}, &operator.Function{
		Name:      "TD_DecisionForestPredict",
		Inputs:    []operator.Input{operator.InputTable, modelInput},
		Arguments: append([]operator.Argument{{Name: "Detailed", Kind: operator.Bool}}, predictorArguments...),
		Expand:    func(c *operator.Call) *operator.Table { return treesPredict(c, "TD_DecisionForest", &TreesPredict{}) },
	}, &operator.Function{
		Name:      "TD_XGBoostPredict",
		Inputs:    []operator.Input{operator.InputTable, modelInput},
		Arguments: append([]operator.Argument{{Name: "Detailed", Kind: operator.Bool}, modelType, rounds, members}, predictorArguments...),
		Expand: func(c *operator.Call) *operator.Table {
			return treesPredict(c, "TD_XGBoost", &TreesPredict{Boosted: true, Members: countOr(c, "NumParallelTrees", 0), Rounds: int(c.Int("NumBoostRounds"))})
		},
	})
}

// countOr returns an argument that is positive, or -1 to leave the choice to us.
func countOr(c *operator.Call, argument string, choice int) int {
	switch c.Int(argument) {
	case -1:
		return choice
	case 0:
		c.Invalid(argument, "must be positive, or -1, not 0")
	}
	return int(c.Int(argument))
}

func treeColumn(classify bool) string {
	if classify {
		return "classification_tree"
	}
	return "regression_tree"
}

// growTrees returns a trainer's body, and its spec with what both trainers share.
func growTrees(c *operator.Call) (operator.Body, *Trees) {
	body, columns := supervised(c)
	spec := &Trees{
		Columns: columns, Classify: c.String("ModelType") == "Classification", Seed: uint64(c.Int("Seed")),
		MaxDepth: int(c.Int("MaxDepth")), MinNodeSize: int(c.Int("MinNodeSize")), MinImpurity: c.Float("MinImpurity"),
	}
	body.Name, body.Spec, body.Result = TreesBody, spec, []operator.Column{
		column("tree_num", types.Int4), column("iter", types.Int4), column("class_num", types.Int2), column("tree_order", types.Int4), column(treeColumn(spec.Classify), types.Text),
	}
	return body, spec
}

// treeTable returns some columns of a trainer's rows, by their places.
func treeTable(c *operator.Call, body operator.Body, places ...int) *operator.Table {
	rows := c.Run(body)
	return c.Query("SELECT 0::int2 AS task_index, %s FROM %s", operator.List(operator.Each(places, func(at int) string { return rows.Columns[at].Item() })), rows)
}

func forest(c *operator.Call) *operator.Table {
	body, spec := growTrees(c)
	features := len(spec.Columns) - 1
	spec.Members, spec.Tries, spec.TrySeed = countOr(c, "NumTrees", defaultTrees), countOr(c, "Mtry", features), uint64(c.Int("MtrySeed"))
	if spec.Tries > features {
		c.Invalid("Mtry", "is %d, but there are only %d InputColumns", spec.Tries, features)
	}
	return treeTable(c, body, 0, 3, 4)
}

func boost(c *operator.Call) *operator.Table {
	body, spec := growTrees(c)
	for _, share := range []string{"LearningRate", "ColumnSampling"} {
		if c.Float(share) == 0 {
			c.Invalid(share, "must be greater than 0")
		}
	}
	spec.Boosted, spec.Members, spec.Rounds = true, countOr(c, "NumParallelTrees", 1), int(c.Int("NumBoostRounds"))
	spec.Rate, spec.Lambda, spec.ColumnSampling = c.Float("LearningRate"), c.Float("RegularizationLambda"), c.Float("ColumnSampling")
	if c.Has("BaseScore") {
		if spec.Base = new(c.Float("BaseScore")); spec.Classify && (*spec.Base <= 0 || *spec.Base >= 1) {
			c.Invalid("BaseScore", "must be greater than 0 and less than 1 for a classification")
		}
	}
	if spec.Classify {
		return treeTable(c, body, 0, 1, 2, 3, 4)
	}
	return treeTable(c, body, 0, 1, 3, 4)
}

func treesPredict(c *operator.Call, trainer string, spec *TreesPredict) *operator.Table {
	if c.Bool("Detailed") {
		c.Refuse("Detailed", "Detailed('true')")
	}
	model := c.Input(modelTable)
	_, classify := model.Find(treeColumn(true))
	number := func(name string, expected bool) string {
		if !expected {
			return "0::int8"
		}
		return modelColumn(c, trainer, name, types.Type.IsInteger).SQL + "::int8"
	}
	pieces := c.Query("SELECT %s, %s, %s, %s, %s::text FROM %s", number("tree_num", true), number("iter", spec.Boosted), number("class_num", spec.Boosted && classify),
		number("tree_order", true), modelColumn(c, trainer, treeColumn(classify), types.Type.IsString), model)
	if expected := expectation(c, "ModelType", "Classification"); expected != nil && *expected != classify {
		c.Invalid("ModelType", "is %s, but ModelTable has a %s", c.String("ModelType"), treeColumn(classify))
	}
	prediction := types.Float8
	if spec.Classify = &classify; classify {
		prediction = types.Int4
	}
	body := operator.Body{Name: TreesPredictBody, Spec: spec, Dimensions: []*operator.Table{pieces}}
	return predict(c, body, &spec.Scoring, prediction, "confidence_lower", "confidence_upper")
}
