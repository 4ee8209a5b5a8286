package pgregex

import (
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// CompilePerl takes a pattern in Perl's syntax, where the first alternative that matches wins. The flags are i and c
// for case, n to let a dot match a newline, m for anchors at every line, x to ignore blanks, and l, which does nothing here.
func CompilePerl(pattern, flags string) (*Regexp, error) {
	options := ""
	for _, flag := range flags {
		switch flag {
		case 'c':
			options = strings.ReplaceAll(options, "i", "")
		case 'n':
			options += "s"
		case 'i', 'm', 'x':
			options += string(flag)
		case 'l':
		default:
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "%q is not a match option", flag).WithHint("The options are i, c, n, m, l and x.")
		}
	}
	if options != "" {
		pattern = "(?" + options + ")" + pattern
	}
	if tree, err := syntax.Parse(pattern, syntax.Perl); err == nil {
		r := &Regexp{groups: tree.MaxCap(), Portable: !canBeEmpty(tree), EmptyCapture: true, looksBack: looksBack(tree)}
		r.re, err = r.compile(pattern)
		return r, err
	}
	re, err := compileBacktracking(pattern)
	if err != nil {
		return nil, err
	}
	return &Regexp{slow: &backtracker{re: re}, groups: len(re.GetGroupNumbers()) - 1}, nil
}

func canBeEmpty(re *syntax.Regexp) bool {
	switch re.Op {
	case syntax.OpLiteral, syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return false
	case syntax.OpRepeat:
		return re.Min == 0 || canBeEmpty(re.Sub[0])
	case syntax.OpCapture, syntax.OpPlus, syntax.OpAlternate:
		return slices.ContainsFunc(re.Sub, canBeEmpty)
	case syntax.OpConcat:
		return !slices.ContainsFunc(re.Sub, func(part *syntax.Regexp) bool { return !canBeEmpty(part) })
	}
	return true
}

func looksBack(re *syntax.Regexp) bool {
	switch re.Op {
	case syntax.OpBeginLine, syntax.OpBeginText, syntax.OpWordBoundary, syntax.OpNoWordBoundary:
		return true
	}
	return slices.ContainsFunc(re.Sub, looksBack)
}
