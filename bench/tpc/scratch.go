package tpc

import (
	"context"
	"fmt"
	"path/filepath"
)

// OpenScratch starts DuckDB on a new database of its own format in a folder.
func OpenScratch(ctx context.Context, dir string) (*DuckDB, error) {
	d := &Data{dir: dir}
	return openDuckDB(ctx, d.spill(), "ATTACH "+quote(filepath.Join(dir, databaseFile))+" AS data (STORAGE_VERSION 'latest')", "USE data")
}

// Compare returns an error unless an answer has a reference's rows, in their order.
func Compare(got, want Rows) error {
	if len(got) != len(want) {
		return fmt.Errorf("got %d rows, want %d", len(got), len(want))
	}
	for i := range got {
		if !sameRow(got[i], want[i]) {
			return fmt.Errorf("row %d is %v, want %v", i+1, got[i], want[i])
		}
	}
	return nil
}
