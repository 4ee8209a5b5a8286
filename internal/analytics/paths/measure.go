package paths

import (
	"slices"

	"github.com/tarn-db/tarn/internal/analytics"
	declared "github.com/tarn-db/tarn/internal/sql/operator/paths"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// measure computes an aggregate over some rows of a partition's columns. It may change the list of rows.
type measure func(columns [][]types.Value, rows []int) (types.Value, error)

const maxAccumulated = 16 << 20

func newMeasure(r *analytics.Run, m declared.Measure) measure {
	if m.Args == nil {
		return count
	}
	arg, shown := m.Args[0], m.Args[len(m.Args)-1]
	var finish measure
	switch m.Function {
	case "first":
		return nth(arg, 1)
	case "last":
		return nth(arg, -1)
	case "nth":
		return nth(arg, m.Nth)
	case "first_notnull":
		finish = nth(arg, 1)
	case "last_notnull":
		finish = nth(arg, -1)
	case "count":
		finish = count
	case "min", "min_choose":
		finish = extreme(r.Input[arg], arg, shown, slices.MinFunc)
	case "max", "max_choose":
		finish = extreme(r.Input[arg], arg, shown, slices.MaxFunc)
	case "accumulate":
		finish = accumulate(r, arg, m.Delimiter)
	default:
		finish = sum(m.Function, r.Input[arg], arg)
	}
	return func(columns [][]types.Value, rows []int) (types.Value, error) {
		if m.Function != "accumulate" { // It shows them, so that the lists of one match line up.
			rows = slices.DeleteFunc(rows, func(row int) bool { return columns[arg][row].IsNull() })
		}
		if m.Distinct != "" {
			rows = distinct(rows, m.Distinct == "cdistinct", comparing(r.Input[arg], columns[arg]))
		}
		return finish(columns, rows)
	}
}

// comparing orders rows by their values, with NULLs last.
func comparing(t types.Type, values []types.Value) func(a, b int) int {
	return func(a, b int) int {
		switch x, y := values[a], values[b]; {
		case x.IsNull() && y.IsNull():
			return 0
		case x.IsNull():
			return 1
		case y.IsNull():
			return -1
		default:
			return types.Compare(t, x, y)
		}
	}
}

// distinct keeps the first of equal rows: of all, or only of those that are consecutive.
func distinct(rows []int, consecutive bool, compare func(a, b int) int) []int {
	if !consecutive {
		slices.SortStableFunc(rows, compare)
	}
	rows = slices.CompactFunc(rows, func(a, b int) bool { return compare(a, b) == 0 })
	slices.Sort(rows)
	return rows
}

func count(_ [][]types.Value, rows []int) (types.Value, error) {
	return types.NewInt(int64(len(rows))), nil
}

func nth(arg, n int) measure {
	return func(columns [][]types.Value, rows []int) (types.Value, error) {
		switch {
		case max(n, -n) > len(rows):
			return types.Null, nil
		case n < 0:
			return columns[arg][rows[len(rows)+n]], nil
		}
		return columns[arg][rows[n-1]], nil
	}
}

func extreme(t types.Type, arg, shown int, choose func([]int, func(a, b int) int) int) measure {
	return func(columns [][]types.Value, rows []int) (types.Value, error) {
		if len(rows) == 0 {
			return types.Null, nil
		}
		return columns[shown][choose(rows, comparing(t, columns[arg]))], nil
	}
}

func accumulate(r *analytics.Run, arg int, delimiter string) measure {
	var text []byte
	return func(columns [][]types.Value, rows []int) (types.Value, error) {
		text = append(text[:0], '[')
		for i, row := range rows {
			if i > 0 {
				text = append(text, delimiter...)
			}
			switch value := columns[arg][row]; {
			case value.IsNull():
				text = append(text, "null"...)
			case r.Input[arg].Is(types.Char):
				text = append(text, value.Str()...) // Without its padding.
			default:
				text = types.AppendText(text, r.Input[arg], value, r.Env)
			}
			if len(text) > maxAccumulated {
				return types.Null, sqlerr.New(sqlerr.ProgramLimitExceeded, "ACCUMULATE would make more than %d MiB of text for one match", maxAccumulated>>20)
			}
		}
		return types.NewString(string(append(text, ']'))), nil
	}
}

func sum(name string, t types.Type, arg int) measure {
	fold := declared.Summing(name, t).Fold()
	return func(columns [][]types.Value, rows []int) (total types.Value, err error) {
		for _, row := range rows {
			if total, err = fold.Add(total, columns[arg][row]); err != nil {
				return total, err
			}
		}
		return fold.Finish(total, int64(len(rows)))
	}
}
