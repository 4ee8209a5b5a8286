// Package sqllogic plays files in the format of SQLite's sqllogictest, as the engine "postgresql".
//
// A record that cannot be read fails its whole file, so nothing is passed over in silence. A record
// that gives the wrong answer is reported, and the file goes on.
package sqllogic

import (
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

// engine is the name that skipif and onlyif test.
const engine = "postgresql"

// Record is a statement or a query, and what it must give.
type Record struct {
	Line int // Its first, counting skipif and onlyif.
	SQL  string

	Fails   bool     // A statement that must raise an error.
	Columns string   // A letter for each of a query's: I, R or T. A statement has none.
	Sort    string   // nosort, rowsort or valuesort.
	Want    []string // A value on each line, or one line with their count and hash.
}

// Read returns the records of a file that apply to the engine. A name that ends in .gz is decompressed.
func Read(path string) ([]Record, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var source io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		if source, err = gzip.NewReader(file); err != nil {
			return nil, err
		}
	}
	text, err := io.ReadAll(source)
	if err != nil {
		return nil, err
	}
	return parse(string(text))
}

func parse(text string) (records []Record, err error) {
	for _, p := range paragraphs(text) {
		lines, applies := conditions(p.lines)
		if !applies || len(lines) == 0 {
			continue
		}
		head, body := strings.Fields(lines[0]), lines[1:]
		record := Record{Line: p.first}
		switch {
		case head[0] == "halt":
			return records, nil
		case head[0] == "hash-threshold": // Each answer shows for itself whether it is hashed.
			continue
		case head[0] == "statement" && len(head) > 1 && (head[1] == "ok" || head[1] == "error"):
			record.Fails = head[1] == "error"
		case head[0] == "query" && len(head) > 1 && strings.Trim(head[1], "IRT") == "":
			if record.Columns = head[1]; len(head) > 2 {
				record.Sort = head[2]
			}
			if at := slices.Index(body, "----"); at >= 0 {
				body, record.Want = body[:at], body[at+1:]
			}
		default:
			return nil, fmt.Errorf("line %d: no record starts with %q", p.first, lines[0])
		}
		record.SQL = strings.Join(body, "\n")
		records = append(records, record)
	}
	return records, nil
}

type paragraph struct {
	first int
	lines []string
}

// paragraphs cuts text at its blank lines, and drops its comments.
func paragraphs(text string) (all []paragraph) {
	open := false
	for i, line := range strings.Split(text, "\n") {
		switch line = strings.TrimSuffix(line, "\r"); {
		case strings.HasPrefix(line, "#"):
		case strings.TrimSpace(line) == "":
			open = false
		case open:
			all[len(all)-1].lines = append(all[len(all)-1].lines, line)
		default:
			all, open = append(all, paragraph{i + 1, []string{line}}), true
		}
	}
	return all
}

// conditions takes skipif and onlyif from the front of a record.
func conditions(lines []string) (rest []string, applies bool) {
	for ; len(lines) > 0; lines = lines[1:] {
		words := strings.Fields(lines[0])
		if len(words) < 2 || words[0] != "skipif" && words[0] != "onlyif" {
			break
		}
		if (words[1] == engine) == (words[0] == "skipif") {
			return nil, false
		}
	}
	return lines, true
}
