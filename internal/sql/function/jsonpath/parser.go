package jsonpath

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/function/pgregex"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types/jsontext"
)

const (
	wordSyntax   = `[^-?%$.\[\]{}()|&!=<>@#,*:+/\\"\s]+`
	stringSyntax = `"(?:[^"\\]|\\.)*"`
	numberSyntax = `(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?`
)

var (
	nextToken = regexp.MustCompile(`(?s)^(?:` + numberSyntax + `|\$?` + stringSyntax + `|\$?` + wordSyntax + `|[=!<>]=|<>|&&|\|\||\*\*|.)`)
	isWord    = regexp.MustCompile(`^` + wordSyntax + `$`).MatchString
	isNumber  = regexp.MustCompile(`^` + numberSyntax + `$`).MatchString
)

var missingMethods = strings.Fields(`abs bigint boolean ceiling date datetime decimal double floor integer keyvalue
	number string time time_tz timestamp timestamp_tz`)

// parser keeps its first error, and from then on sees the end of the text.
type parser struct {
	mode
	token, rest         string
	err                 error
	filters, subscripts int // How many enclose the token.
}

// term is an expression or a condition, which parentheses do not tell apart.
type term struct {
	items sequence
	test  predicate
}

func (t term) asItems() sequence {
	if t.test == nil {
		return t.items
	}
	return func(s scope, emit sink) error {
		result, err := t.test(s)
		if err != nil {
			return err
		}
		return emit([...]string{no: "false", unknown: "null", yes: "true"}[result])
	}
}

func (p *parser) advance() (passed string) {
	passed, p.rest = p.token, strings.TrimLeft(p.rest, " \t\n\r\f")
	p.token = nextToken.FindString(p.rest)
	p.rest = p.rest[len(p.token):]
	return passed
}

func (p *parser) accept(token string) bool {
	found := strings.EqualFold(p.token, token)
	if found {
		p.advance()
	}
	return found
}

func (p *parser) expect(token string) {
	if !p.accept(token) {
		p.unexpected()
	}
}

func (p *parser) check(err error) {
	if p.err == nil && err != nil {
		p.err, p.token, p.rest = err, "", ""
	}
}

func (p *parser) require(ok bool, cause string) {
	if !ok {
		p.check(sqlerr.New(sqlerr.SyntaxError, "the JSON path is not valid: %s", cause))
	}
}

func (p *parser) unexpected() {
	p.require(p.token != "", "it ends too soon")
	p.require(false, strconv.Quote(p.token)+" is out of place")
}

func (p *parser) condition(t term) predicate {
	p.require(t.test != nil, "a value stands where a condition must")
	return t.test
}

func (p *parser) value(t term) sequence {
	p.require(t.test == nil, "a condition stands where a value must")
	return t.items
}

func (p *parser) operand(t term) sequence { return p.unwrapped(p.value(t)) }

func (p *parser) disjunction() term {
	return p.connected("||", yes, func() term { return p.connected("&&", no, p.comparison) })
}

func (p *parser) connected(operator string, decisive truth, next func() term) term {
	t := next()
	for p.accept(operator) {
		t = term{test: connect(p.condition(t), p.condition(next()), decisive)}
	}
	return t
}

func (p *parser) comparison() term {
	if p.accept("!") {
		return term{test: p.condition(p.primary()).mapped(func(t truth) truth { return yes - t })}
	}
	left := p.sum()
	switch holds, compares := comparisons[p.token]; {
	case compares:
		p.advance()
		return term{test: p.anyPair(p.operand(left), p.operand(p.sum()), comparison(holds))}
	case p.accept("starts"):
		p.expect("with")
		p.require(len(p.token) > 1 && (p.token[0] == '"' || p.token[0] == '$'), "starts with needs a string or a variable")
		return term{test: p.anyPair(p.operand(left), p.primary().items, startsWith)}
	case p.accept("like_regex"):
		return term{test: p.anyPair(p.operand(left), constant("null"), matches(p.regexp()))}
	case p.accept("is"):
		p.expect("unknown")
		return term{test: p.condition(left).mapped(func(t truth) truth { return truthOf(t == unknown) })}
	}
	return left
}

func (p *parser) regexp() *pgregex.Regexp {
	pattern, flags := p.unquote(p.advance()), ""
	if p.accept("flag") {
		flags = p.unquote(p.advance())
	}
	p.require(strings.Trim(flags, "ismqx") == "", "like_regex takes the flags i, s, m and q")
	if strings.Contains(flags, "x") {
		p.check(sqlerr.Unsupported("the flag x of like_regex"))
	}
	// Here s lets a dot match a line's end, and m lets ^ and $ match there. The regexp functions have a letter for each pairing.
	lines := map[[2]bool]string{{false, false}: "p", {true, false}: "s", {false, true}: "n", {true, true}: "w"}
	re, err := pgregex.Compile(pattern, flags+lines[[2]bool{strings.Contains(flags, "s"), strings.Contains(flags, "m")}])
	p.check(err)
	return re
}

func (p *parser) unquote(token string) string {
	if p.require(len(token) > 1 && token[0] == '"', "a string is missing"); p.err != nil {
		return ""
	}
	// Beyond JSON's escapes, a backslash before any other character stands for that character.
	token = anyEscape.ReplaceAllStringFunc(token, func(escape string) string {
		switch {
		case escape == `\x` || escape == `\u{`:
			p.check(sqlerr.Unsupported("the escape %s in a JSON path", escape))
		case escape == `\v`:
			return `\u000b`
		case escape[0] == '\\' && strings.ContainsAny(escape[1:], `"\bfnrtu`):
			return escape
		}
		quoted := jsontext.AppendQuoted(nil, strings.TrimPrefix(escape, `\`))
		return string(quoted[1 : len(quoted)-1])
	})
	normal, err := jsontext.Normalize(token)
	p.require(err == nil, "a string has a bad escape")
	text, _ := stringOf(normal)
	return text
}

var anyEscape = regexp.MustCompile(`(?s)\\u\{|\\.|[\x00-\x1f]`)

func (p *parser) sum() term {
	return p.calculated(func() term { return p.calculated(p.unary, "*", "/", "%") }, "+", "-")
}

func (p *parser) calculated(next func() term, operators ...string) term {
	t := next()
	for slices.Contains(operators, p.token) {
		operator := p.advance()
		t = term{items: arithmetic(operator, p.operand(t), p.operand(next()))}
	}
	return t
}

func (p *parser) unary() term {
	if p.token == "+" || p.token == "-" {
		sign := signed(p.advance())
		return term{items: p.operand(p.unary()).then(sign)}
	}
	t, outer := p.primary(), p.mode
	for p.token == "." || p.token == "[" || p.token == "?" {
		t = term{items: p.accessor(t.asItems())}
	}
	p.mode = outer
	return t
}

func (p *parser) primary() (t term) {
	switch token := p.token; {
	case p.accept("("):
		t = p.disjunction()
		p.expect(")")
	case p.accept("exists"):
		p.expect("(")
		t.test = p.exists(p.value(p.sum()))
		p.expect(")")
	case p.accept("$"):
		t.items = func(s scope, emit sink) error { return emit(s.root) }
	case p.accept("@"):
		p.require(p.filters > 0, "@ stands outside a filter")
		t.items = func(s scope, emit sink) error { return emit(s.current) }
	case p.accept("last"):
		p.require(p.subscripts > 0, "last stands outside a subscript")
		t.items = func(s scope, emit sink) error { return emit(strconv.Itoa(s.last)) }
	case strings.HasPrefix(token, `$"`):
		t.items = variable(p.unquote(p.advance()[1:]))
	case strings.HasPrefix(token, "$"):
		t.items = variable(p.advance()[1:])
	case strings.HasPrefix(token, `"`):
		t.items = constant(string(jsontext.AppendQuoted(nil, p.unquote(p.advance()))))
	case token == "true" || token == "false" || token == "null":
		t.items = constant(p.advance())
	case isNumber(token):
		t.items = constant(p.number())
	default:
		p.unexpected()
	}
	return t
}

// number reads a number, whose point needs no digit on one side.
func (p *parser) number() string {
	text := strings.Replace(strings.ToLower(strings.TrimSuffix(p.advance(), ".")), ".e", "e", 1)
	if text[0] == '.' {
		text = "0" + text
	}
	text, err := jsontext.Normalize(text)
	p.require(err == nil, "a number is malformed or too large")
	return text
}

func (p *parser) accessor(q sequence) sequence {
	switch opening := p.advance(); {
	case opening == "?":
		p.filters++
		p.expect("(")
		test := p.condition(p.disjunction())
		p.expect(")")
		p.filters--
		return p.unwrapped(q).then(filter(test))
	case opening == "[":
		return q.then(p.subscript())
	case p.accept("*"):
		return p.unwrapped(q).then(p.allMembers)
	case p.accept("**"):
		if p.tolerant = true; p.token == "{" {
			p.check(sqlerr.Unsupported("a range of levels after .** in a JSON path"))
		}
		return q.then(descendants)
	case strings.HasPrefix(p.token, `"`):
		return p.unwrapped(q).then(p.member(p.unquote(p.advance())))
	case !isWord(p.token) || isNumber(p.token):
		p.unexpected()
	}
	name := p.advance()
	if p.accept("(") {
		return q.then(p.method(strings.ToLower(name)))
	}
	return p.unwrapped(q).then(p.member(name))
}

func (p *parser) subscript() step {
	defer p.expect("]")
	if p.accept("*") {
		return p.allElements
	}
	p.subscripts++
	var spans []span
	for more := true; more; more = p.accept(",") {
		s := span{from: p.value(p.sum())}
		if p.accept("to") {
			s.to = p.value(p.sum())
		}
		spans = append(spans, s)
	}
	p.subscripts--
	return p.elements(spans)
}

func (p *parser) method(name string) step {
	if slices.Contains(missingMethods, name) {
		p.check(sqlerr.Unsupported("the method %s() in a JSON path", name))
	}
	method := map[string]step{"size": p.size, "type": typeName}[name]
	p.require(method != nil, "no method is named "+strconv.Quote(name))
	p.expect(")")
	return method
}
