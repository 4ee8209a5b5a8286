package settings

import (
	"slices"
	"strings"
	"unicode"

	"github.com/tarn-db/tarn/internal/sql/planner"
)

const disabledRules = "disabled_rules"

var ruleNames = textual(func(text string) (value, error) {
	names := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	for _, name := range names {
		if !slices.Contains(planner.RuleNames(), name) {
			return value{}, invalid(name, "one of "+strings.Join(planner.RuleNames(), ", "))
		}
	}
	return value{strings.Join(names, ", "), names}, nil
})

// DisabledRules names the planner's rules that must not run.
func (s *Settings) DisabledRules() []string {
	v, _ := s.lookup(disabledRules)
	names, _ := v.parsed.([]string)
	return names
}
