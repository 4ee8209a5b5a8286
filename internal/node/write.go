package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/node/workproto"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	partitionColumn = "tarn_partition"
	// A row group has the engine's own number of rows, unless they are so wide that
	// it would pass maxGroupBytes in memory, once for each thread.
	minGroupRows, maxGroupRows = 2048, 122880
	maxGroupBytes              = 64 << 20
	// Rows of wideRowBytes are mostly one column, whose page a reader holds whole, and twice over.
	wideRowBytes, wideGroupBytes = 1 << 10, 8 << 20
	// compression is about how many times smaller rows are as Parquet than in memory.
	compression = 3
	// loadBytes of input make a write a load, to which the building of segments gives way.
	loadBytes = 4 << 20
	// serially is always true, but numbering the rows makes one thread take them in
	// order. Without it a COPY to several files takes them in any order.
	serially = " QUALIFY (row_number() OVER () | 1) <> 0"
)

// Write implements [step.Runner]. The files come in order of partition and,
// within one, in the order of their rows.
func (n *Node) Write(ctx context.Context, s *step.Step, w *step.Write) ([]step.File, error) {
	if w.Format != "" {
		return n.writeText(ctx, s, w)
	}
	s = refusingZeros(s)
	input := measure(s)
	if input.bytes >= loadBytes {
		defer n.builder.pause()()
	}
	// A folder, or the one file.
	output := filepath.Join(n.dirs.written, rand.Text())
	defer os.RemoveAll(output)
	err := n.withSources(ctx, s, func(a *attempt) error {
		if err := os.RemoveAll(output); err != nil {
			return localError(err)
		}
		query, options := copyParts(s, w, input)
		task := a.task(s, query)
		task.SQL = fmt.Sprintf("COPY (%s) TO %s (%s)", task.SQL, workproto.QuoteText(n.engineName(output)), options)
		task.Result = nil
		return a.run(ctx, task, nil)
	})
	if err != nil {
		return nil, err
	}
	return collectFiles(output, w)
}

// volume estimates what a step reads, in bytes of memory.
type volume struct{ rows, bytes int64 }

func measure(s *step.Step) (v volume) {
	for _, input := range s.Inputs {
		v.rows += input.Spool.Rows()
		v.bytes += input.Spool.Size()
	}
	for _, scan := range s.Scans {
		rows, bytes := scan.Volume()
		v.rows, v.bytes = v.rows+rows, v.bytes+bytes*compression
		if scan.Delta != nil {
			v.rows += scan.Delta.Rows()
			v.bytes += scan.Delta.Size()
		}
	}
	return v
}

var codecs = map[string]string{"": "snappy", "snappy": "snappy", "gzip": "gzip", "zstd": "zstd", "none": "uncompressed"}

// copyParts returns the query and the options of a write's COPY statement.
func copyParts(s *step.Step, w *step.Write, input volume) (query, options string) {
	var values, aliases, ids []string
	for i, name := range columnNames(w.Columns) {
		c, alias := w.Columns[i].Column, "c"+strconv.Itoa(i)
		aliases = append(aliases, alias)
		values = append(values, encode("written."+alias, c.Type)+" AS "+workproto.QuoteName(name))
		ids = append(ids, workproto.QuoteText(name)+": "+fieldIDs(c))
	}
	// Snappy without Bloom filters is the fastest to write, and every reader knows the first version's encodings.
	options = fmt.Sprintf("FORMAT parquet, COMPRESSION %s, WRITE_BLOOM_FILTER false, PARQUET_VERSION v1, ROW_GROUP_SIZE %d, FIELD_IDS {%s}",
		codecs[w.Compression], groupRows(input, w.TargetSize), strings.Join(ids, ", "))
	if w.Partitioned {
		aliases = append(aliases, partitionColumn)
		values = append(values, "written."+partitionColumn)
		options += ", PARTITION_BY (" + partitionColumn + ")"
	}
	split := w.TargetSize > 0 && (input.bytes == 0 || input.bytes > w.TargetSize)
	if split {
		options += fmt.Sprintf(", FILE_SIZE_BYTES %d", w.TargetSize)
	}
	query = fmt.Sprintf("SELECT %s FROM (%s) written(%s)", strings.Join(values, ", "), s.SQL, strings.Join(aliases, ", "))
	if s.Ordered && (split || w.Partitioned) {
		query += serially
	}
	return query, options
}

// groupRows sizes row groups. A file ends only between them, so a small target needs small groups.
func groupRows(input volume, targetSize int64) int64 {
	if input.rows == 0 {
		return maxGroupRows
	}
	budget := min(maxGroupBytes, cmp.Or(targetSize, maxGroupBytes))
	width := input.bytes/input.rows + 1
	if width >= wideRowBytes {
		return max(min(budget, wideGroupBytes)/width, 1)
	}
	return min(max(budget/width, minGroupRows), maxGroupRows)
}

// columnNames keeps the given names, except those that the engine, which ignores
// letter case, would confuse with another. Readers go by field id.
func columnNames(columns []step.WriteColumn) []string {
	taken := map[string]bool{"": true, partitionColumn: true, "__duckdb_field_id": true}
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
		for taken[strings.ToLower(names[i])] {
			names[i] += "_" + step.ColumnName(c.Field)
		}
		taken[strings.ToLower(names[i])] = true
	}
	return names
}

// collectFiles describes the files that hold rows, and moves them to beside output.
func collectFiles(output string, w *step.Write) ([]step.File, error) {
	var files []step.File
	err := filepath.WalkDir(output, func(path string, entry fs.DirEntry, err error) error {
		if os.IsNotExist(err) { // No rows.
			return nil
		}
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := describeFile(path, w.Columns)
		if err == nil && w.Keys {
			err = summariseKeys(file, w.Columns)
		}
		if err != nil || file.Rows == 0 {
			return err
		}
		if w.Partitioned {
			number := strings.TrimPrefix(filepath.Base(filepath.Dir(path)), partitionColumn+"=")
			if file.Partition, err = strconv.Atoi(number); err != nil {
				return sqlerr.New(sqlerr.InternalError, "a written row has the partition number %q", number)
			}
		}
		files = append(files, file)
		return nil
	})
	if err != nil {
		return nil, localError(err)
	}
	// The engine numbers a partition's files without leading zeros.
	slices.SortFunc(files, func(a, b step.File) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(len(a.Path), len(b.Path)), cmp.Compare(a.Path, b.Path))
	})
	for i := range files {
		path := fmt.Sprintf("%s-%d.parquet", output, i)
		if err := os.Rename(files[i].Path, path); err != nil {
			for _, moved := range files[:i] {
				os.Remove(moved.Path)
			}
			return nil, localError(err)
		}
		files[i].Path = path
	}
	return files, nil
}
