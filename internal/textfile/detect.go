package textfile

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
	"github.com/tarn-db/tarn/internal/sql/types/jsontext"
)

const (
	sampleRows   = 200
	maxTitleRows = 20
	// noDelimiter, the unit separator, stands for the delimiter of a file of one column.
	noDelimiter = "\x1f"
)

var usualDelimiters = []string{",", ";", "\t", "|"}

// detector finds the layout of a file from its start.
type detector struct {
	*File
	o    Options
	head string
	more bool // The file goes on after head.
}

func (d *detector) fail(err *sqlerr.Error, line int64) error {
	return copyio.Place(err, d.Name, line, "")
}

func (d *detector) detect() error {
	if err := checkIsText(d.head); err != nil {
		return err
	}
	d.Line, d.Footer, d.Null, d.EveryRow = 1, d.o.Footer, d.o.Null, *d.o.EveryRow
	lines := copyio.Punctuation{CSV: true, Enclosing: true, Delimiter: ',', Quote: '"', Escape: '"'}
	lines.FindNewline(d.head)
	d.CR = lines.Newline == '\r' && lines.Lines(d.head) >= strings.Count(d.head, "\n")-strings.Count(d.head, "\r\n")
	if d.o.Skip != nil {
		for range *d.o.Skip {
			d.passLine()
		}
	}
	for d.Start < len(d.head) && (d.line() == "" || strings.HasPrefix(d.line(), "```")) {
		d.passLine()
	}
	if d.o.Format != "csv" && d.detectJSON() {
		return nil
	}
	return d.detectCSV()
}

// line returns the line at Start, without the space around it.
func (d *detector) line() string {
	line, _, _ := strings.Cut(d.head[d.Start:], string(d.punctuation().Newline))
	return strings.TrimSpace(line)
}

func (d *detector) passLine() {
	line, _, _ := strings.Cut(d.head[d.Start:], string(d.punctuation().Newline))
	d.Start, d.Line = min(d.Start+len(line)+1, len(d.head)), d.Line+1
}

func (d *detector) detectJSON() bool {
	start, line := d.Start, d.Line
	for strings.HasPrefix(d.line(), "//") {
		d.passLine()
	}
	rest := jsontext.Trim(d.head[d.Start:])
	inside := jsontext.Trim(rest[min(1, len(rest)):])
	stated := d.o.Format == "json"
	switch {
	case strings.HasPrefix(rest, "[") && (stated || inside == "]" || strings.HasPrefix(inside, "{")):
		d.Form, d.Start = JSONArray, d.Start+strings.IndexByte(d.head[d.Start:], '[')+1
	case stated || strings.HasPrefix(rest, "{") && strings.IndexAny(inside, `"}`) == 0:
		// Two records in a row are seldom both damaged.
		lines := strings.SplitN(rest, string(d.punctuation().Newline), 3)
		if d.Form = JSONValues; slices.ContainsFunc(lines[:min(2, len(lines))], isWholeLine) {
			d.Form = JSONLines
		}
	default:
		d.Start, d.Line = start, line
	}
	return d.Form != ""
}

func isWholeLine(line string) bool {
	return strings.HasPrefix(line, "{") && jsontext.Validate(line) == nil
}

// sampleRow is a row that is not blank.
type sampleRow struct {
	cells      []string
	start, end int
	line, next int64
	afterBlank bool
}

// sample is the first rows, as one delimiter splits them.
type sample struct {
	delimiter string
	rows      []sampleRow
	width     int // The commonest number of fields.
	agreeing  int // How many rows have that number.
}

// typed returns the percentage of the values that are not just text.
func (s sample) typed() int {
	typed, values := 0, 1
	for _, r := range s.rows {
		typed, values = typed+count(r.cells, isTyped), values+len(filled(r.cells))
	}
	return 100 * typed / values
}

func (d *detector) sample(delimiter string) sample {
	l := d.Layout
	l.Delimiter, l.Trim = delimiter, true
	head := d.head
	if d.more {
		head = head[:d.Start+l.Cutter().Cut(head[d.Start:])]
	}
	s, split, counts := sample{delimiter: delimiter}, l.newSplitter(head, d.Line), map[int]int{}
	split.Pos = d.Start
	for tries := 0; split.Pos < len(head) && tries < sampleRows; tries++ {
		r := sampleRow{afterBlank: split.passEmptyRows()}
		if r.start, r.line = split.Pos, split.Line; r.start == len(head) {
			break
		}
		cells, err := split.row()
		if r.cells, r.end, r.next = slices.Clone(cells), split.Pos, split.Line; err != nil {
			if len(s.rows) == 0 { // What comes next must not be taken for the header.
				s.rows = append(s.rows, sampleRow{start: r.start, line: r.line})
			}
			continue
		}
		s.rows = append(s.rows, r)
		if counts[len(cells)]++; cmp.Or(cmp.Compare(counts[len(cells)], s.agreeing), cmp.Compare(len(cells), s.width)) > 0 {
			s.width, s.agreeing = len(cells), counts[len(cells)]
		}
	}
	return s
}

func count[T any](all []T, is func(T) bool) (n int) {
	for _, one := range all {
		if is(one) {
			n++
		}
	}
	return n
}

func filled(cells []string) []string {
	return slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return cell == "" })
}

// chooseDelimiter takes the one that gives most rows the same number of fields, and then the one that finds most numbers and dates.
func (d *detector) chooseDelimiter() (sample, error) {
	stated := d.o.Delimiter
	if line, _, _ := strings.Cut(strings.TrimPrefix(d.head[d.Start:], `"`), "\n"); len(line) > 4 && strings.EqualFold(line[:4], "sep=") &&
		strings.Trim(d.line()[4:], `"=,;|`+line[4:5]) == "" {
		stated = cmp.Or(stated, line[4:5])
		d.passLine()
	}
	if stated == none {
		stated = noDelimiter
	}
	if d.Delimiter = stated; stated != "" {
		if err := d.Check(); err != nil {
			return sample{}, err
		}
		return d.sample(stated), nil
	}
	var samples []sample
	for _, delimiter := range usualDelimiters {
		if !strings.Contains(d.head, delimiter) {
			continue
		}
		if s := d.sample(delimiter); s.width > 1 || len(s.rows) > 0 && len(s.rows[0].cells) > 1 {
			samples = append(samples, s)
		}
	}
	better := func(a, b sample) int {
		if order := cmp.Or(cmp.Compare(min(b.width, 2), min(a.width, 2)), cmp.Compare(b.agreeing, a.agreeing)); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(b.typed(), a.typed()), cmp.Compare(b.width, a.width))
	}
	switch slices.SortStableFunc(samples, better); {
	case len(samples) == 0:
		return d.sample(noDelimiter), nil
	case len(samples) > 1 && better(samples[0], samples[1]) == 0:
		return sample{}, d.fail(ambiguous("both %q and %q could separate the fields", samples[0].delimiter, samples[1].delimiter).
			WithHint("Set the option delimiter."), d.Line)
	}
	return samples[0], nil
}

func (d *detector) detectCSV() error {
	if d.Form, d.Quote, d.Escape = CSV, cmp.Or(d.o.Quote, `"`), d.o.Escape; d.Quote == none {
		d.Quote, d.Escape = "", ""
	}
	s, err := d.chooseDelimiter()
	if d.Delimiter = s.delimiter; err != nil || len(s.rows) == 0 && !d.more {
		return err
	}
	if len(s.rows) == 0 {
		return d.fail(sqlerr.New(sqlerr.ProgramLimitExceeded, "no row ends in the first %d MiB", maxHeadBytes>>20).
			WithHint("A quote that is never closed makes one row of all that follows."), d.Line)
	}
	if first := s.rows[0]; first.cells == nil {
		_, err := d.newSplitter(d.head[first.start:], 0).row()
		return d.fail(sqlerr.From(err), first.line)
	}
	titles, err := d.countTitles(s)
	if err != nil {
		return err
	}
	if titles > 0 {
		d.note("the header was found on line %d, and what stands above it was left out", s.rows[titles].line)
	} else if len(s.rows[0].cells) == 1 && d.o.Delimiter == "" && s.width == 2 && !isTyped(s.rows[0].cells[0]) {
		s = d.sample(noDelimiter) // One name, above numbers with decimal commas.
	}
	d.Delimiter, s.rows = s.delimiter, s.rows[titles:]
	d.noticeHabits(s.rows)
	if err := d.readHeader(s); err != nil {
		return err
	}
	return d.Check()
}

// namesMatched counts the cells that name one of the expected columns.
func (d *detector) namesMatched(cells []string) int {
	if len(d.o.Names) == 0 {
		return 0
	}
	names := map[string]bool{}
	for _, name := range d.o.Names {
		names[essence(name)] = true
	}
	return count(cells, func(cell string) bool { return names[essence(cell)] })
}

// typedColumns returns the columns in which the rows have numbers, dates or the like, and seldom anything else.
func typedColumns(rows []sampleRow, width int) (columns []int) {
	for i := range width {
		needed := count(rows, func(r sampleRow) bool { return i < len(r.cells) && !isMissing(r.cells[i]) })/2 + 1
		for at := 0; needed > 0 && needed <= len(rows)-at; at++ {
			if cells := rows[at].cells; i < len(cells) && isTyped(cells[i]) {
				needed--
			}
		}
		if needed == 0 {
			columns = append(columns, i)
		}
	}
	return columns
}

// standsOver reports whether a row has text, and nothing else, in the columns that are typed below it.
func standsOver(r sampleRow, typed []int) bool {
	has := func(is func(string) bool) bool {
		return slices.ContainsFunc(typed, func(i int) bool { return i < len(r.cells) && is(r.cells[i]) })
	}
	return has(func(cell string) bool { return !isMissing(cell) }) && !has(isTyped)
}

// countTitles returns how many rows stand above the header. It passes rows only for the sake of one that is plainly a header.
func (d *detector) countTitles(s sample) (int, error) {
	if d.o.Skip != nil || d.o.Header != nil && !*d.o.Header {
		return 0, nil
	}
	distinct := func(r sampleRow) int { return len(slices.Compact(filled(r.cells))) }
	first := s.rows[0]
	for at, r := range s.rows[:min(len(s.rows), maxTitleRows+1)] {
		if names := d.namesMatched(r.cells); 2*names > len(filled(r.cells)) && 2*names > min(len(d.o.Names), s.width) {
			return at, nil
		}
		if at == 0 || len(r.cells) < s.width-1 || slices.ContainsFunc(r.cells, isTyped) {
			continue
		}
		typed := typedColumns(s.rows[at+1:], s.width)
		narrower := !slices.ContainsFunc(s.rows[:at], func(above sampleRow) bool {
			title := r.afterBlank && standsOver(r, typed) && len(filled(above.cells)) <= 2
			return distinct(above) >= distinct(r) && !title
		})
		switch {
		case !narrower:
		case at+1 < len(s.rows) && distinct(s.rows[at+1]) > distinct(r) && standsOver(s.rows[at+1], typedColumns(s.rows[at+2:], s.width)):
			// The next row is more like a header.
		case standsOver(r, typed) && 2*distinct(r) > s.width, r.afterBlank && distinct(first) <= 2 && distinct(first) < s.width-1,
			distinct(first) == 1 && at == 1 && r.afterBlank, strings.HasPrefix(s.rows[at-1].cells[0], "#") && 2*distinct(first) <= s.width:
			return at, nil
		case at == 1 && distinct(first) == 1 && (len(first.cells) == 1 || first.cells[0] != ""):
			return 0, d.fail(ambiguous("%s could be a title or the header", chrono.Quote(filled(first.cells)[0])).
				WithHint("If it is a title, set the option skip to %d. If the file has one column, set the option delimiter to none. "+
					"Otherwise set the option skip to %d.", r.line-1, first.line-1), first.line)
		}
	}
	return 0, nil
}

// noticeHabits sees whether the file's writer pads every field, or puts every one in quotes.
func (d *detector) noticeHabits(rows []sampleRow) {
	padded, quoted, values := len(rows[0].cells) > 1, d.Quote != "", 0
	for _, r := range rows {
		s := copyio.NewScanner(d.punctuation(), d.head[r.start:r.end], 0)
		for i := range r.cells {
			start := s.Pos
			_, _, _ = s.Field() // The row was split before.
			raw := s.Data[start:s.Pos]
			padded = padded && (i == 0 || raw == "" || raw[0] == ' ' || raw[:1] == d.Quote)
			quoted = quoted && (raw == "" && i == len(r.cells)-1 || strings.HasPrefix(raw, d.Quote))
			if _, _ = s.EndField(); i > 0 && strings.HasPrefix(raw, " ") {
				values++
			}
		}
	}
	if d.Trim, d.AllQuoted = padded && values > 0, quoted && !d.EveryRow; d.o.Trim != nil {
		d.Trim = *d.o.Trim
	}
}

func (d *detector) hasHeader(s sample) (bool, error) {
	first := s.rows[0]
	const hint = "Set the option header to true or false."
	typed := typedColumns(s.rows[1:], s.width)
	years := slices.DeleteFunc(slices.Clone(first.cells), func(cell string) bool { return !isTyped(cell) })
	switch {
	case d.o.Header != nil:
		return *d.o.Header, nil
	case d.o.HeaderRows != nil, standsOver(first, typed), 2*d.namesMatched(first.cells) > len(filled(first.cells)):
		return true, nil
	case len(years) == 0 && len(d.o.Names) > 0 && d.namesMatched(first.cells) == 0:
		return false, d.fail(ambiguous("the first row names none of the columns, but could be a header").WithHint(hint), first.line)
	case len(years) == 0:
		if len(typed) == 0 && len(d.o.Names) == 0 && len(s.rows) > 1 {
			d.note("line %d was taken as the header; if it is a row, set the option header to false", first.line)
			d.guess.presumed = true
		}
		return true, nil
	case slices.ContainsFunc(typed, func(i int) bool { return standsOver(first, []int{i}) }),
		len(years) > 1 && slices.IsSorted(years) && count(years, isYear) == len(years) && !isTyped(first.cells[0]):
		return false, d.fail(ambiguous("the first row could be a header, though it holds %s", chrono.Quote(years[0])).WithHint(hint), first.line)
	}
	return false, nil
}

// isYear reports whether a cell is a year, or starts with one as a date does.
func isYear(cell string) bool {
	year, _, _ := strings.Cut(cell, "-")
	n, err := strconv.Atoi(year)
	return err == nil && n >= 1900 && n <= 2100 && (year == cell || strings.HasSuffix(cell, "-01"))
}

// readHeader sets the fields, and where the records start.
func (d *detector) readHeader(s sample) error {
	header, err := d.hasHeader(s)
	if err != nil {
		return err
	}
	first := s.rows[0]
	if d.Fields = make([]Field, max(s.width, 1)); header {
		d.Fields = make([]Field, len(first.cells))
	}
	if len(d.Fields) > MaxFields {
		return d.fail(sqlerr.New(sqlerr.TooManyColumns, "the row has more than %d fields", MaxFields), first.line)
	}
	d.Start, d.Line = first.start, first.line
	defer nameFields(d.Fields)
	for _, r := range s.rows {
		for i, cell := range r.cells[:min(len(r.cells), len(d.Fields))] {
			if cell != "" && !d.o.FillMissing {
				d.Required = max(d.Required, i+1)
			}
		}
	}
	if !header {
		return nil
	}
	if d.Header = strings.Clone(strings.TrimRight(d.head[first.start:first.end], "\r\n")); !copyio.IsValidText(d.Header) {
		return d.fail(notUTF8(), first.line)
	}
	if d.o.Header == nil && d.o.HeaderRows == nil {
		d.guess.line = first.line
	}
	for i, cell := range first.cells {
		d.Fields[i].Key = strings.Clone(cell)
	}
	last := first
	if d.o.HeaderRows != nil {
		last = s.rows[min(*d.o.HeaderRows, len(s.rows))-1]
	} else if len(s.rows) > 2 && !d.EveryRow && !slices.Equal(first.cells, s.rows[1].cells) {
		if second, typed := s.rows[1], typedColumns(s.rows[2:], s.width); standsOver(second, typed) && isSubheader(second, s.rows[2:], typed) {
			return d.fail(ambiguous("the row has only text above columns of numbers or dates, and seems to be a part of the header").
				WithHint("Set the option header_rows to 2 to leave it out, or to 1 to read it as a row. To take the names from it, set the option skip to %d.",
					second.line-1), second.line)
		}
	}
	d.Start, d.Line = last.end, last.next
	return nil
}

// isSubheader reports whether nothing else in the typed columns is like a row's text.
func isSubheader(r sampleRow, below []sampleRow, typed []int) bool {
	return count(below, func(other sampleRow) bool { return standsOver(other, typed) }) == 0 &&
		(len(typed) > 1 || slices.Contains(r.cells, "") || strings.ContainsAny(r.cells[typed[0]], "([%"))
}

func notUTF8() *sqlerr.Error {
	return sqlerr.New(sqlerr.CharacterNotInRepertoire, "the text is not UTF-8").
		WithHint("Set the option encoding; win1252 is usual for files from Windows.")
}

func (f *File) note(format string, args ...any) {
	f.Notes = append(f.Notes, fmt.Sprintf(format, args...))
}
