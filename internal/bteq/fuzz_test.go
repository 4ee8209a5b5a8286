package bteq

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/bteq/script"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
)

// FuzzScript reads a script without running it. Its items come in order, and each command has an action or an error.
func FuzzScript(f *testing.F) {
	for _, seed := range []string{
		".LOGON host:1/me,pw\n.SET ERRORLEVEL (1, 2) SEVERITY 0,\n UNKNOWN SEVERITY 9\nSEL 1\n;SEL ';'; /* c */\n= 2\n",
		".IF (ERRORCODE <> 0 OR NOT ACTIVITYCOUNT > 1) THEN .GOTO x\n.IF 1 = 1 THEN DEL t\nWHERE a;\n.ELSE\n.LABEL x\n.QUIT ERRORCODE",
		".IMPORT VARTEXT '|' FILE = f, SKIP = 1\n.REPEAT * PACK 5\nUSING a (CHAR(2)), b (DATE) INS t (:a, :b);\n.EXPORT DATA FILE='g' LIMIT=2",
		"\ufeff.SET SEPARATOR '09'XC\r\n.FOLDLINE ON 1, 2\r\nREPLACE PROCEDURE p() BEGIN\nSET a = 1;\nEND;",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		items, line := script.NewReader(dialect.TeradataBTET, strings.NewReader(text)), 0
		for item, err := items.Next(); err == nil; item, err = items.Next() {
			require.Greater(t, item.Line, line)
			if line = item.Line; item.Command {
				c, err := parseCommand(item.Text)
				require.True(t, err != nil || c.run != nil, item.Text)
			} else if _, request, err := parser.ParseUsing(dialect.TeradataBTET, item.Text); err == nil {
				require.LessOrEqual(t, strings.Count(request, "\n"), strings.Count(item.Text, "\n"))
			}
		}
	})
}
