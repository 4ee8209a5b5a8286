package tpc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Scatter has DuckDB write some rows of sales to each of many files in a new folder. The format is parquet or csv.
func Scatter(ctx context.Context, dir, format string, files, rows int) error {
	if err := os.Mkdir(dir, 0o777); err != nil {
		return err
	}
	statements := make([]string, files)
	for i := range statements {
		statements[i] = fmt.Sprintf("COPY (SELECT id, id * 7 %% 1000 AS account, (id %% 500 + 0.25)::DECIMAL(9,2) AS amount, 'shop ' || id %% 7 AS shop "+
			"FROM range(%d, %d) r(id)) TO %s (FORMAT %s)", i*rows, (i+1)*rows, quote(filepath.Join(dir, fmt.Sprintf("%05d.%s", i, format))), format)
	}
	db, err := openDuckDB(ctx, statements...)
	if err != nil {
		return err
	}
	return db.Close()
}

// OpenScattered starts DuckDB with the files of [Scatter] as the view sale. It takes the columns of the first files for those of all.
func OpenScattered(ctx context.Context, dir, format string) (*DuckDB, error) {
	options, known := map[string]string{"parquet": "", "csv": ", types = {'amount': 'DECIMAL(9,2)'}"}[format]
	if !known {
		return nil, errors.New("the format must be parquet or csv")
	}
	return openDuckDB(ctx, fmt.Sprintf("CREATE VIEW sale AS FROM read_%s(%s%s)", format, quote(filepath.Join(dir, "*")), options))
}
