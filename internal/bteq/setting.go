package bteq

import (
	"context"
	"encoding/hex"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/bteq/record"
	"github.com/tarn-db/tarn/internal/bteq/report"
	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/sql/dialect"
)

const maxWidth = 1 << 20

// settings are what .SET changes, apart from the layout of reports.
type settings struct {
	dialect    dialect.Dialect
	charset    *copyio.Charset // Of imported and exported text; nil for UTF-8.
	severities map[int64]int64 // By error number, with anyError for the rest.
	maxError   int64
	rowLimit   int64
	records    record.Mode // Of rows, outside an export that states its own.

	echo, quiet, errorsToOut, stopRepeat, ignoreLevels bool
}

const anyError = -1

// idleSettings tune what Tarn does by itself, or has no need of.
var idleSettings = strings.Fields(`SESSIONS RETRY RETCANCEL TIMEMSG PACK LOGONPROMPT EXITONDELAY ENCRYPTION NOTIFY AUTOKEYRETRIEVE
	LARGEDATAMODE FULLYEAR DECIMALDIGITS TRIMTRAILINGSPACES BRANCHMSG ERRORRETRY CONNECTTIMEOUT MESSAGEOUT DATAENCRYPTION`)

func (w *words) setting(c *command) {
	flag := func(field func(j *job) *bool) {
		on := w.onOff()
		c.run = change(func(j *job) { *field(j) = on })
	}
	switch c.name {
	case "":
		w.expected("a command")
	case "ECHOREQ":
		flag(func(j *job) *bool { return &j.echo })
	case "QUIET":
		flag(func(j *job) *bool { return &j.quiet })
		w.has("ALL")
	case "REPEATSTOP":
		flag(func(j *job) *bool { return &j.stopRepeat })
	case "RECORDMODE", "INDICDATA":
		mode := record.Text
		if w.onOff() {
			mode = recordModes[c.name]
		}
		c.run = change(func(j *job) { j.records = mode })
	case "ERROROUT":
		toOut := w.expect("STDOUT", "STDERR") == "STDOUT"
		c.run = change(func(j *job) { j.errorsToOut = toOut })
	case "ERRORLEVEL":
		c.run = w.errorLevels()
	case "MAXERROR":
		most := int64(math.MaxInt64)
		if w.has("="); !w.has("OFF") {
			most = w.number()
		}
		c.run = change(func(j *job) { j.maxError = most })
	case "RETLIMIT":
		c.run = w.rowLimit()
	case "SESSION":
		c.run = w.session()
	case "LOGMECH":
		if !w.atEnd() && !w.has("TD2", "LDAP") {
			w.refuse("logon mechanism %s", w.word())
		}
		c.run, c.caution = nothing, "the password is always checked by Tarn"
	case "DEFAULTS":
		c.run = change(func(j *job) { j.layout = report.Usual() })
	default:
		if apply := w.layoutSetting(c.name); apply != nil {
			c.run = change(func(j *job) { apply(&j.layout) })
		} else if slices.Contains(idleSettings, c.name) {
			w.line()
			c.run = nothing
		} else {
			w.refuse("the command .%s", c.name)
		}
	}
}

var recordModes = map[string]record.Mode{"RECORDMODE": record.Data, "DATA": record.Data, "INDICDATA": record.IndicData}

func (w *words) errorLevels() action {
	if state := w.accept("ON", "OFF"); state != "" {
		return change(func(j *job) { j.ignoreLevels = state == "OFF" })
	}
	severities := map[int64]int64{}
	for more := true; more; more = w.has(",") {
		var numbers []int64
		switch {
		case w.has("UNKNOWN"):
			numbers = append(numbers, anyError)
		case w.has("("):
			for numbers = append(numbers, w.number()); w.has(","); {
				numbers = append(numbers, w.number())
			}
			w.expect(")")
		default:
			numbers = append(numbers, w.number())
		}
		w.expect("SEVERITY")
		severity := w.number()
		for _, n := range numbers {
			severities[n] = severity
		}
	}
	return change(func(j *job) { maps.Copy(j.severities, severities) })
}

// rowLimit reads a number of rows and one of columns. Either may be * or 0, for all.
func (w *words) rowLimit() action {
	var limits [2]int64
	for i := range limits {
		if w.has(","); !w.has("*") && w.atNumber() {
			limits[i] = w.number()
		}
	}
	return change(func(j *job) { j.rowLimit, j.layout.Columns = limits[0], int(limits[1]) })
}

// charsets are Teradata's names for encodings. ASCII, its default, is read as UTF-8, which holds it.
var charsets = map[string]string{
	"ASCII": "utf8", "UTF8": "utf8", "LATIN1_0A": "latin1", "LATIN9_0A": "latin9", "LATIN1252_0A": "win1252", "LATIN1252_3A0": "win1252",
	"KANJISJIS_0S": "sjis", "KANJI932_1S0": "sjis",
}

func (w *words) session() action {
	switch w.expect("TRANSACTION", "TRANS", "CHARSET", "SQLFLAG", "RESPBUFLEN", "TWORESPBUFS") {
	case "TRANSACTION", "TRANS":
		mode := dialect.TeradataBTET
		if w.expect("BTET", "ANSI", "TERA") == "ANSI" {
			mode = dialect.TeradataANSI
		}
		return func(_ context.Context, j *job) error {
			if j.conn != nil && mode != j.dialect {
				return errors.New("the transaction mode must be set before .LOGON")
			}
			j.dialect = mode
			return nil
		}
	case "CHARSET":
		name := strings.ToUpper(strings.Trim(w.line(), `"'`))
		charset, err := copyio.CharsetNamed(charsets[name])
		if err != nil {
			w.refuse("character set %s", name)
		}
		return change(func(j *job) { j.charset = charset })
	}
	w.line()
	return nothing
}

// layoutSetting returns nil if the name is not that of one.
func (w *words) layoutSetting(name string) func(*report.Layout) {
	columns := func(field func(*report.Layout) *report.ColumnSet) func(*report.Layout) {
		on, places := w.onOff(), w.columnList()
		return func(l *report.Layout) { field(l).Set(on, places) }
	}
	switch name {
	case "WIDTH":
		w.has("=")
		width := w.numberIn(1, maxWidth)
		return func(l *report.Layout) { l.Width = width }
	case "PAGELENGTH":
		lines := w.numberIn(1, math.MaxInt32)
		return func(l *report.Layout) { l.PageLength = lines }
	case "SEPARATOR":
		separator := w.separator()
		return func(l *report.Layout) { l.Separator = separator }
	case "NULL":
		w.has("AS")
		null := w.quoted()
		return func(l *report.Layout) { l.Null = null }
	case "FORMAT":
		on := w.onOff()
		return func(l *report.Layout) { l.Paged = on }
	case "HEADING", "RTITLE", "FOOTING":
		text := w.quoted()
		if name == "FOOTING" {
			return func(l *report.Layout) { l.Footing = text }
		}
		return func(l *report.Layout) { l.Heading = text }
	case "TITLEDASHES":
		on := w.onOff()
		w.columnList()
		return func(l *report.Layout) { l.Dashes = on }
	case "SIDETITLES":
		on := w.onOff()
		w.columnList()
		return func(l *report.Layout) { l.SideTitles = on }
	case "FOLDLINE":
		return columns(func(l *report.Layout) *report.ColumnSet { return &l.Fold })
	case "OMIT":
		return columns(func(l *report.Layout) *report.ColumnSet { return &l.Omit })
	case "SUPPRESS":
		return columns(func(l *report.Layout) *report.ColumnSet { return &l.Suppress })
	case "SKIPLINE":
		return columns(func(l *report.Layout) *report.ColumnSet { return &l.Skip })
	}
	return nil
}

// separator reads a string, which may be in hex, or a number of blanks.
func (w *words) separator() string {
	switch {
	case w.atEnd():
		return report.Usual().Separator
	case w.atNumber():
		return strings.Repeat(" ", w.numberIn(0, 254))
	}
	text := w.quoted()
	if w.has("XC", "XB") {
		raw, err := hex.DecodeString(text)
		if err != nil {
			w.expected("pairs of hex digits")
		}
		return string(raw)
	}
	return text
}

// columnList returns nil for all columns.
func (w *words) columnList() (places []int) {
	for w.has("ALL"); w.atNumber(); w.has(",") {
		places = append(places, w.numberIn(0, math.MaxInt16))
	}
	return places
}
