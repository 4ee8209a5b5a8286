package session

import (
	"slices"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/tree"
)

// mayStamp notes a table that the transaction may be about to change.
func (t *transaction) mayStamp(table *schema.Relation) {
	if table.Periods != nil && table.IsTemporal() && !slices.Contains(t.temporalTrees, table.Primary.Tree) {
		t.temporalTrees = append(t.temporalTrees, table.Primary.Tree)
	}
}

// catchUp moves the transaction's time to the present, unless it has already changed a
// temporal table. History would then have a moment with only a part of its changes.
func (t *transaction) catchUp() error {
	if slices.ContainsFunc(t.temporalTrees, func(id schema.ID) bool { return t.Wrote(tree.Stem(id)) }) {
		return sqlerr.New(sqlerr.SerializationFailure, "a transaction that began after this one has changed a row of a temporal table that it needs").
			WithHint("Run the transaction again.")
	}
	t.started = time.Now()
	return nil
}

// ignoresQualifier reports whether the running text must mean the same whatever temporal qualifier its caller has set.
func (s *Session) ignoresQualifier() bool {
	f := s.routine
	return s.macro != nil || s.standIn != 0 || f != nil && (f.spl || f.role != 0)
}

// warnOfQualifier tells the maker of a macro or a procedure that it will not keep the session's temporal qualifier.
func (s *Session) warnOfQualifier(st ast.Definition) {
	_, isMacro := st.(*ast.CreateMacro)
	routine, _ := st.(*ast.CreateFunction)
	setting := s.settings.TemporalQualifier()
	if setting == "" || !isMacro && (routine == nil || routine.Language != ast.SPL) {
		return
	}
	written, _ := parser.ParseTemporal(setting) // It was parsed when it was set.
	if slices.ContainsFunc(written[:], func(q ast.TimeQualifier) bool { return q.Form > ast.Current }) {
		s.notify("WARNING", sqlerr.New(sqlerr.FeatureNotSupported, "the session's %s does not apply in a macro or a procedure", strings.ToUpper(setting)).
			WithHint("Write the qualifier before each of its statements."))
	}
}
