package pgregex

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// The limits of a pattern.
const (
	maxLength = 100_000 // Bytes.
	maxDepth  = 200     // Groups within each other.
	maxCount  = 255     // In a bound such as {2,5}.
)

type preference uint8

const (
	indifferent preference = iota
	longest
	shortest
)

// shape is what is known of all the texts that a part of a pattern matches.
type shape struct {
	empty      bool // It can match no characters.
	startsOdd  bool // Its first character can be other than a word character.
	endsOdd    bool // So can its last.
	anchored   bool // It ends at the end of the text.
	constraint byte // For a constraint, its escape letter, ^, $, or ? for a lookaround.
	preference preference
}

func character(word bool) shape { return shape{startsOdd: !word, endsOdd: !word} }

// then returns the shape of s followed by next.
func (s shape) then(next shape) shape {
	return shape{
		empty:      s.empty && next.empty,
		startsOdd:  s.startsOdd || s.empty && next.startsOdd,
		endsOdd:    next.endsOdd || next.empty && s.endsOdd,
		anchored:   next.anchored,
		preference: cmp.Or(s.preference, next.preference),
	}
}

type translator struct {
	rest string
	out  []string

	ignoreCase, literal, expanded bool
	stopAtNewline                 bool // For . and [^...].
	anchorAtNewline               bool // For ^ and $.

	greedy          []int // The places in out of greedy quantifiers.
	groups          int
	choices         int // Quantifiers whose count can vary.
	alternates      bool
	looksBack       bool
	emptyFirstGroup bool

	backtracks bool         // RE2 cannot run the pattern.
	refers     bool         // It has a back reference.
	boundaries map[int]byte // The letter of each word boundary, by its place in out.
	open       []int        // The groups that have yet to close.
	looking    int          // The lookaheads and lookbehinds that have yet to close.
}

func (t *translator) setFlag(flag rune, unknown sqlerr.Code) error {
	switch flag {
	case 'i', 'c':
		t.ignoreCase = flag == 'i'
	case 'x', 't':
		t.expanded = flag == 'x'
	case 'n', 'm', 'p', 'w', 's':
		t.stopAtNewline, t.anchorAtNewline = flag != 's' && flag != 'w', flag != 's' && flag != 'p'
	case 'q':
		t.literal = true
	case 'b', 'e':
		return sqlerr.Unsupported("the regular expression flag %q, for POSIX's older syntaxes,", flag)
	default:
		return sqlerr.New(unknown, "%q is not a regular expression flag", flag)
	}
	return nil
}

func (t *translator) translate() (shape, error) {
	if len(t.rest) > maxLength {
		return shape{}, sqlerr.New(sqlerr.ProgramLimitExceeded, "the regular expression is longer than %d bytes", maxLength)
	}
	if err := t.prefixes(); err != nil {
		return shape{}, err
	}
	if t.ignoreCase {
		t.emit("(?i)")
	}
	if t.literal {
		for _, r := range t.rest {
			t.emit(quote(r))
		}
		return shape{empty: t.rest == ""}, nil
	}
	whole, err := t.alternation(0)
	if err == nil && t.rest != "" {
		err = malformed("a closing parenthesis has no opening one")
	}
	if whole.preference == shortest && !whole.anchored {
		t.makeLazy(0)
	}
	return whole, err
}

// prefixes reads a leading director, such as ***=, and embedded flags, such as (?i).
func (t *translator) prefixes() error {
	if t.literal = t.literal || t.take("***="); t.literal {
		return nil
	}
	t.take("***:")
	if len(t.rest) < 3 || t.rest[:2] != "(?" || !isLetter(rune(t.rest[2])) {
		return nil
	}
	flags, rest, closed := strings.Cut(t.rest[2:], ")")
	if !closed {
		return malformed("its flags have no closing parenthesis")
	}
	t.rest = rest
	for _, flag := range flags {
		if err := t.setFlag(flag, sqlerr.InvalidRegularExpression); err != nil {
			return err
		}
	}
	return nil
}

func (t *translator) alternation(depth int) (shape, error) {
	all, err := t.branch(depth)
	for err == nil && t.take("|") {
		t.emit("|")
		t.alternates = true
		var next shape
		next, err = t.branch(depth)
		all = shape{
			empty:      all.empty || next.empty,
			startsOdd:  all.startsOdd || next.startsOdd,
			endsOdd:    all.endsOdd || next.endsOdd,
			preference: longest,
		}
	}
	return all, err
}

// branch translates a sequence. RE2 has one word boundary for both ends of a word,
// so \m and \M are linear only where the sequence shows which end it must be.
func (t *translator) branch(depth int) (shape, error) {
	sequence := shape{empty: true}
	awaitsWord := false
	for t.skipComments(); t.rest != "" && t.rest[0] != '|' && t.rest[0] != ')'; t.skipComments() {
		next, err := t.piece(depth)
		if err != nil {
			return shape{}, err
		}
		if awaitsWord && next.startsOdd || next.constraint == 'M' && (sequence.empty || sequence.endsOdd) {
			t.backtracks = true
		}
		awaitsWord = awaitsWord && next.empty || next.constraint == 'm'
		sequence = sequence.then(next)
	}
	t.backtracks = t.backtracks || awaitsWord
	return sequence, nil
}

// piece translates an atom and its quantifier.
func (t *translator) piece(depth int) (shape, error) {
	if t.atQuantifier() {
		return shape{}, malformed("a quantifier has nothing to repeat")
	}
	greedyBefore := len(t.greedy)
	atom, err := t.atom(depth)
	if t.skipComments(); err != nil || atom.constraint != 0 || !t.atQuantifier() {
		return atom, err
	}
	text, low, high, err := t.quantifier()
	if err != nil {
		return atom, err
	}
	t.emit(text)
	atom.empty, atom.anchored = atom.empty || low == 0, false
	lazy, exact := t.take("?"), text[0] == '{' && !strings.Contains(text, ",")
	switch {
	case exact:
	case lazy:
		atom.preference = shortest
		t.emit("?")
		if high == 1 && low == 1 { // The idiom that makes a whole group non-greedy.
			t.makeLazy(greedyBefore)
		}
	default:
		atom.preference = longest
		t.greedy = append(t.greedy, len(t.out)-1)
	}
	if low != high {
		t.choices++
	}
	return atom, nil
}

func (t *translator) makeLazy(from int) {
	for _, at := range t.greedy[from:] {
		t.out[at] += "?"
	}
	t.greedy = t.greedy[:from]
}

func (t *translator) atQuantifier() bool {
	return t.rest != "" && strings.IndexByte("*+?", t.rest[0]) >= 0 ||
		len(t.rest) > 1 && t.rest[0] == '{' && isDigit(rune(t.rest[1]))
}

// quantifier reads a quantifier, whose high is -1 if it has no upper bound.
func (t *translator) quantifier() (text string, low, high int, err error) {
	switch t.next() {
	case '*':
		return "*", 0, -1, nil
	case '+':
		return "+", 1, -1, nil
	case '?':
		return "?", 0, 1, nil
	}
	bounds, rest, closed := strings.Cut(t.rest, "}")
	t.rest = rest
	from, to, ranged := strings.Cut(bounds, ",")
	least, lowErr := strconv.ParseUint(from, 10, 8)
	most, highErr := strconv.ParseUint(cmp.Or(to, from), 10, 8)
	switch {
	case !closed || lowErr != nil || highErr != nil || most < least:
		return "", 0, 0, malformed(fmt.Sprintf("a bound must be {m}, {m,} or {m,n} with m <= n <= %d", maxCount))
	case !ranged:
		return fmt.Sprintf("{%d}", least), int(least), int(least), nil
	case to == "":
		return fmt.Sprintf("{%d,}", least), int(least), -1, nil
	}
	return fmt.Sprintf("{%d,%d}", least, most), int(least), int(most), nil
}

func (t *translator) atom(depth int) (shape, error) {
	switch r := t.next(); r {
	case '(':
		return t.group(depth + 1)
	case '[':
		return t.bracket()
	case '\\':
		return t.escape()
	case '^', '$':
		return t.constraint(byte(r)), nil
	case '.':
		if t.stopAtNewline {
			t.emit(".")
		} else {
			t.emit("(?s:.)")
		}
		return character(false), nil
	default:
		t.emit(quote(r))
		return character(isWord(r)), nil
	}
}

func (t *translator) group(depth int) (shape, error) {
	if depth > maxDepth {
		return shape{}, sqlerr.New(sqlerr.StatementTooComplex, "the regular expression is nested more than %d levels deep", maxDepth)
	}
	for _, mark := range []string{"?=", "?!", "?<=", "?<!"} {
		if t.take(mark) {
			t.backtracks = true
			t.looking++
			_, err := t.enclosed("("+mark, depth)
			t.looking--
			return shape{empty: true, constraint: '?'}, err
		}
	}
	if t.take("?:") || t.looking > 0 { // Nothing in a lookaround captures.
		return t.enclosed("(?:", depth)
	}
	t.groups++
	first := t.groups == 1
	t.open = append(t.open, t.groups)
	inner, err := t.enclosed("(", depth)
	t.open = t.open[:len(t.open)-1]
	t.emptyFirstGroup = t.emptyFirstGroup || first && inner.empty
	return inner, err
}

// enclosed translates up to a closing parenthesis.
func (t *translator) enclosed(opening string, depth int) (shape, error) {
	t.emit(opening)
	inner, err := t.alternation(depth)
	if err == nil && !t.take(")") {
		err = malformed("a parenthesis is not closed")
	}
	t.emit(")")
	return inner, err
}

func (t *translator) constraint(letter byte) shape {
	text := `\b`
	switch {
	case (letter == '^' || letter == '$') && t.anchorAtNewline:
		text = "(?m:" + string(letter) + ")"
	case letter == '^' || letter == 'A':
		text = `\A`
	case letter == '$' || letter == 'Z':
		text = `\z`
	case letter == 'Y':
		text = `\B`
	}
	if boundaries[letter] != "" {
		t.boundaries[len(t.out)] = letter
	}
	t.emit(text)
	t.looksBack = t.looksBack || letter != '$' && letter != 'Z'
	return shape{empty: true, anchored: text == `\z`, constraint: letter}
}

func (t *translator) skipComments() {
	for {
		if t.expanded {
			t.rest = strings.TrimLeft(t.rest, " \t\n\v\f\r")
		}
		switch {
		case t.take("(?#"):
			_, t.rest, _ = strings.Cut(t.rest, ")")
		case t.expanded && t.take("#"):
			_, t.rest, _ = strings.Cut(t.rest, "\n")
		default:
			return
		}
	}
}

func (t *translator) emit(text string) { t.out = append(t.out, text) }

func (t *translator) take(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *translator) next() rune {
	r, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return r
}
