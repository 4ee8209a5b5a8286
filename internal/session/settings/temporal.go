package settings

import "github.com/tarn-db/tarn/internal/sql/parser"

var temporalQualifier = textual(func(text string) (value, error) {
	if text != "" {
		if _, err := parser.ParseTemporal(text); err != nil {
			return value{}, invalid(text, "a temporal qualifier")
		}
	}
	return value{text: text}, nil
})

// TemporalQualifier is the text of the session's, or empty.
func (s *Settings) TemporalQualifier() string {
	v, _ := s.lookup(parser.TemporalSetting)
	return v.text
}
