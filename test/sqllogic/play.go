package sqllogic

import (
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

var tableName = regexp.MustCompile(`(?i)^\s*CREATE\s+TABLE\s+(IF\s+NOT\s+EXISTS\s+)?\w+`)

// InStorage returns the record with any table that it creates in Tarn's named storage, such as TD_OFSSTORAGE.
func (r Record) InStorage(storage string) Record {
	r.SQL = tableName.ReplaceAllString(r.SQL, "$0, STORAGE = "+storage+" ")
	return r
}

// Play runs the record, and returns how its outcome is wrong, or nil.
func (r Record) Play(ctx context.Context, conn *pgconn.PgConn) error {
	results, err := conn.Exec(ctx, r.SQL).ReadAll()
	if _, refused := errors.AsType[*pgconn.PgError](err); refused && r.Fails {
		return nil
	}
	switch {
	case err != nil:
		return err
	case r.Fails:
		return errors.New("it should have failed")
	case r.Columns == "":
		return nil
	case len(results) != 1:
		return fmt.Errorf("it gave %d results", len(results))
	case len(results[0].Rows) > 0 && len(results[0].Rows[0]) != len(r.Columns):
		return fmt.Errorf("it gave %d columns, not %d", len(results[0].Rows[0]), len(r.Columns))
	}
	got := r.values(results[0])
	if len(r.Want) == 1 && strings.Contains(r.Want[0], hashWords) {
		got = []string{hashed(got)}
	}
	if !slices.Equal(got, r.Want) {
		return fmt.Errorf("it gave %q, not %q", got, r.Want)
	}
	return nil
}

const hashWords = " values hashing to "

func hashed(values []string) string {
	sum := md5.New()
	for _, v := range values {
		sum.Write([]byte(v + "\n"))
	}
	return fmt.Sprintf("%d%s%x", len(values), hashWords, sum.Sum(nil))
}

func (r Record) values(result *pgconn.Result) []string {
	rows := make([][]string, len(result.Rows))
	for i, row := range result.Rows {
		for j, cell := range row {
			rows[i] = append(rows[i], render(r.Columns[j], result.FieldDescriptions[j].DataTypeOID, cell))
		}
	}
	if r.Sort == "rowsort" {
		slices.SortFunc(rows, slices.Compare)
	}
	values := slices.Concat(rows...)
	if r.Sort == "valuesort" {
		slices.Sort(values)
	}
	return values
}

// render converts a value to its column's letter as SQLite would: a fraction is cut off, and other text counts as 0.
func render(letter byte, oid uint32, cell []byte) string {
	text := string(cell)
	switch {
	case cell == nil:
		return "NULL"
	case oid == pgtype.BoolOID:
		text = map[string]string{"t": "1", "f": "0"}[text]
	}
	switch {
	case letter == 'I':
		number, ok := new(big.Rat).SetString(text)
		if !ok {
			return "0"
		}
		return new(big.Int).Quo(number.Num(), number.Denom()).String()
	case letter == 'R':
		number, _ := strconv.ParseFloat(text, 64)
		return strconv.FormatFloat(number, 'f', 3, 64)
	case text == "":
		return "(empty)"
	}
	printable := []byte(text)
	for i, c := range printable {
		if c < ' ' || c > '~' {
			printable[i] = '@'
		}
	}
	return string(printable)
}
