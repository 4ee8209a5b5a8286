package tpc

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
)

// tolerance is the relative error allowed where DuckDB computes in floats.
const tolerance = 1e-9

var (
	finalLimit = regexp.MustCompile(`(?i)\sLIMIT\s+\d+$`)
	orderBy    = regexp.MustCompile(`(?i)\bORDER\s+BY\b`)
)

// Verify asks a loaded database every query, and returns an error for each wrong answer.
func (d *Data) Verify(ctx context.Context, conn *pgx.Conn) error {
	reference, err := d.OpenNative(ctx)
	if err != nil {
		return err
	}
	defer reference.Close()
	var failures []error
	for _, q := range d.Queries {
		got, err := Ask(ctx, conn, q.SQL)
		if err == nil {
			err = reference.Check(ctx, q.SQL, got)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("query %d: %w", q.Number, err))
		}
	}
	return errors.Join(failures...)
}

// Check returns an error unless each answer is right for a query. Rows that its ORDER BY
// does not tell apart may come in any order, and a LIMIT may keep any of them.
func (d *DuckDB) Check(ctx context.Context, query string, answers ...Rows) error {
	want, err := d.Query(ctx, query)
	if err != nil {
		return fmt.Errorf("DuckDB: %w", err)
	}
	var ties []Rows
	for _, got := range answers {
		if len(got) != len(want) {
			return fmt.Errorf("got %d rows, want %d", len(got), len(want))
		}
		if slices.EqualFunc(got, want, sameRow) {
			continue
		}
		if ties == nil {
			if ties, err = d.ties(ctx, query, len(want[0])); err != nil {
				return fmt.Errorf("DuckDB: %w", err)
			}
		}
		if i := firstMisplaced(got, ties); i >= 0 {
			return fmt.Errorf("row %d is %v, want %v or a row that ties with it", i+1, got[i], want[i])
		}
	}
	return nil
}

// ties returns a query's rows without its LIMIT, in groups that its ORDER BY does not
// tell apart. It breaks the ties upwards and then downwards: a group ends wherever
// the two results have so far given the same rows. So the sort keys need not be known.
func (d *DuckDB) ties(ctx context.Context, query string, columns int) ([]Rows, error) {
	query = finalLimit.ReplaceAllString(query, "")
	lead := "\nORDER BY "
	if found := orderBy.FindAllStringIndex(query, -1); found != nil {
		if rest := query[found[len(found)-1][0]:]; strings.Count(rest, "(") == strings.Count(rest, ")") {
			lead = "\n, "
		}
	}
	var results [2]Rows
	for i, direction := range []string{" ASC", " DESC"} {
		keys := make([]string, columns)
		for column := range keys {
			keys[column] = strconv.Itoa(column+1) + direction
		}
		var err error
		if results[i], err = d.Query(ctx, query+lead+strings.Join(keys, ", ")); err != nil {
			return nil, err
		}
	}
	up, down := results[0], results[1]
	if len(up) != len(down) {
		return nil, errors.New("the query gives different numbers of rows")
	}
	var groups []Rows
	start, unmatched := 0, map[string]int{}
	for i := range up {
		for change, row := range map[int][]Value{+1: up[i], -1: down[i]} {
			key := rowKey(row)
			if unmatched[key] += change; unmatched[key] == 0 {
				delete(unmatched, key)
			}
		}
		if len(unmatched) == 0 || i == len(up)-1 {
			groups, start = append(groups, up[start:i+1]), i+1
		}
	}
	return groups, nil
}

// rowKey identifies a row across runs, whose floats may differ in their last digits.
func rowKey(row []Value) string {
	var key strings.Builder
	for _, v := range row {
		if f, err := strconv.ParseFloat(v.Text, 32); v.Kind == Float && err == nil {
			v.Text = fmt.Sprint(f)
		}
		key.WriteString(v.String())
	}
	return key.String()
}

// firstMisplaced returns the first row that is not an unused one of the group for its place, or -1.
func firstMisplaced(got Rows, groups []Rows) int {
	var left Rows
	for i, row := range got {
		if len(left) == 0 && len(groups) > 0 {
			left, groups = slices.Clone(groups[0]), groups[1:]
		}
		match := slices.IndexFunc(left, func(want []Value) bool { return sameRow(row, want) })
		if match < 0 {
			return i
		}
		left = slices.Delete(left, match, match+1)
	}
	return -1
}

func sameRow(got, want []Value) bool { return slices.EqualFunc(got, want, sameValue) }

func sameValue(got, want Value) bool {
	switch {
	case got.Kind == Null || want.Kind == Null:
		return got.Kind == want.Kind
	case want.Kind == Text: // DuckDB does not pad char(n).
		return strings.TrimRight(got.Text, " ") == strings.TrimRight(want.Text, " ")
	case got.Text == want.Text:
		return true
	}
	g, gotOK := new(big.Rat).SetString(got.Text)
	w, wantOK := new(big.Rat).SetString(want.Text)
	if !gotOK || !wantOK || want.Kind == Exact {
		return gotOK && wantOK && g.Cmp(w) == 0
	}
	size, _ := w.Float64()
	difference, _ := g.Sub(g, w).Float64()
	allowed := tolerance * max(1, math.Abs(size))
	if got.Kind == Rounded {
		allowed += math.Pow10(-places(got.Text))
	} else if places(got.Text) == 2 && places(want.Text) <= 2 {
		allowed += 0.01 // round(x, 2) of an exact half, which as a float is a little more or less.
	}
	return math.Abs(difference) <= allowed
}

func places(number string) int {
	_, fraction, _ := strings.Cut(number, ".")
	return len(fraction)
}
