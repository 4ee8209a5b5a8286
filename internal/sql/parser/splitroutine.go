package parser

// namedEnds holds the words after an END that closes no block.
var namedEnds = wordSet("if while loop repeat for case transaction work query logging isolated")

// skipRoutine moves t to the semicolon that ends the definition of a routine.
// The END of a block follows a semicolon or its own BEGIN, which tells it from that of a CASE expression.
func (l *lexer) skipRoutine(t *token) {
	var previous, ahead token
	isFunction := t.key == "function" // Its only block is BEGIN ATOMIC.
	for depth, parentheses := 0, 0; t.kind != endToken && (t.key != ";" || depth > 0); l.scan(t) {
		scout := *l
		switch t.key {
		case "(":
			parentheses++
		case ")":
			parentheses--
		case "begin":
			scout.scan(&ahead)
			if ahead.key == "atomic" || !isFunction && parentheses == 0 && previous.key != "." && !sqlBegins[ahead.key] {
				depth++
			}
		case "end":
			afterStep := previous.key == ";" || previous.key == "begin" || previous.key == "atomic"
			if scout.scan(&ahead); afterStep && !namedEnds[ahead.key] {
				depth--
			}
		}
		previous = *t
	}
}
