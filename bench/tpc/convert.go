package tpc

import (
	"context"
	"fmt"
)

// ConvertCSV has a new DuckDB write a CSV file as Parquet, with its own defaults for both.
func ConvertCSV(ctx context.Context, from, to string) error {
	db, err := openDuckDB(ctx, fmt.Sprintf("COPY (FROM read_csv(%s)) TO %s (FORMAT parquet)", quote(from), quote(to)))
	if err != nil {
		return err
	}
	return db.Close()
}
