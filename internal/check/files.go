package check

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/bteq/script"
)

var (
	sqlExtensions   = strings.Fields(".sql .bteq .btq .bte .ddl .dml .spl .prc .proc .sp .mac .vw .view .tbl .tdsql")
	shellExtensions = strings.Fields(".sh .ksh .bash")

	hereDocument = regexp.MustCompile(`(?i)\bbteq\b.*<<-?\s*\\?["']?([^\s"'<>|&;]+)`)
	// variable is what a shell or a template fills in before a script runs.
	variable = regexp.MustCompile(`\$\{[^{}\n]+\}|\{\{[^{}\n]+\}\}`)
)

// Add reads a file, or the files under a folder whose names say that they hold SQL.
func (c *Checker) Add(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		extension := strings.ToLower(filepath.Ext(path))
		inShell := slices.Contains(shellExtensions, extension)
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case entry.IsDir(), path != root && !inShell && !slices.Contains(sqlExtensions, extension):
			return nil
		}
		text, err := script.ReadFile(path)
		if err != nil {
			return err
		}
		if inShell {
			if text = hereDocuments(text); strings.TrimSpace(text) == "" {
				return nil
			}
		}
		if err := c.addScript(path, variable.ReplaceAllString(text, "variable")); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	})
}

// hereDocuments blanks the lines of a shell script, but for those that it feeds to BTEQ.
func hereDocuments(text string) string {
	var kept strings.Builder
	end := ""
	for line := range strings.Lines(text) {
		switch start := hereDocument.FindStringSubmatch(line); {
		case end == "" && start != nil:
			end = start[1]
		case strings.TrimSpace(line) == end:
			end = ""
		case end != "":
			kept.WriteString(strings.TrimSuffix(line, "\n"))
		}
		kept.WriteByte('\n')
	}
	return kept.String()
}
