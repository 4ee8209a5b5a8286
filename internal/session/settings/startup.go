package settings

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Canonical checks a value that is to be stored for later sessions, and returns the setting's name and
// the value as SHOW would print it. Whether a user may take a role is decided when that user logs in.
func Canonical(name string, values []string) (key, text string, err error) {
	key = strings.ToLower(name)
	if definitions[key].perTransaction || key == sessionUser {
		return "", "", sqlerr.New(sqlerr.CannotChangeSetting, "setting %q cannot be given a default", key)
	}
	if key == computeGroup {
		return "", "", sqlerr.New(sqlerr.CannotChangeSetting, "setting %q cannot be stored", key).
			WithHint("Give a user or a profile a default with MODIFY ... AS COMPUTE GROUP = name.")
	}
	v, err := parse(key, join(key, values))
	return key, v.text, err
}

// Asked returns the settings among the parameters of a startup message, those in "options" included.
func Asked(startup map[string]string) (map[string]string, error) {
	asked, err := commandLine(startup["options"])
	if err != nil {
		return nil, err
	}
	for name, text := range startup {
		asked[strings.ToLower(name)] = text
	}
	delete(asked, "options")
	return asked, nil
}

// commandLine reads settings given as "-c name=value" or "--name=value", in which a backslash protects a space.
func commandLine(options string) (map[string]string, error) {
	asked := map[string]string{}
	for word := range strings.FieldsSeq(strings.ReplaceAll(options, `\ `, "\x00")) {
		if word == "-c" {
			continue
		}
		name, text, ok := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(word, "--"), "-c"), "=")
		if !ok {
			return nil, sqlerr.New(sqlerr.SyntaxError, "connection option %q is not of the form -c name=value", word)
		}
		asked[strings.ToLower(strings.ReplaceAll(name, "-", "_"))] = strings.ReplaceAll(text, "\x00", " ")
	}
	return asked, nil
}

// Start changes the value that a session begins with, and that RESET returns to. It must precede any SET.
// The source is what pg_settings shows, such as "database" or "client".
func (s *Settings) Start(source, name, text string) error {
	if name == sessionUser && text != s.SessionUser() || definitions[name].perTransaction {
		return sqlerr.New(sqlerr.CannotChangeSetting, "setting %q cannot be given when connecting", name)
	}
	if name == sessionUser {
		return nil
	}
	if err := s.assign(name, text, false); err != nil {
		return err
	}
	for name, v := range s.session {
		s.startup[name] = startValue{v, source}
	}
	s.State = State{}
	s.changed()
	return nil
}
