package settings

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

const secretSuffix = "-file"

// Secret is a setting whose value is never on a command line or in the file of settings, where others could read it.
// Its flag names a file, and without one the value is that of a variable.
type Secret struct{ flag, variable, path string }

// SecretFlag adds the flag NAME-file, for which the variable TARN_NAME may stand in.
func SecretFlag(flags *pflag.FlagSet, name, what string) *Secret {
	s := &Secret{flag: name + secretSuffix, variable: variable(name)}
	flags.Var(s, s.flag, "a file with "+what+" (default: $"+s.variable+")")
	return s
}

// Type implements [pflag.Value].
func (*Secret) Type() string { return "file" }

// String is the file's path, if there is one.
func (s *Secret) String() string { return s.path }

// Set implements [pflag.Value].
func (s *Secret) Set(path string) error {
	s.path = path
	return nil
}

// Sources says how the secret can be given, for an error.
func (s *Secret) Sources() string { return "give --" + s.flag + " or set " + s.variable }

// Read returns the secret, or "" if none was given. White space around a file's text is not part of it.
func (s *Secret) Read() (string, error) {
	if s.path == "" {
		return os.Getenv(s.variable), nil
	}
	text, err := readText(s.path)
	if err != nil {
		return "", fmt.Errorf("--%s: %w", s.flag, err)
	}
	if text = strings.TrimSpace(text); text == "" {
		return "", fmt.Errorf("--%s: the file is empty", s.flag)
	}
	return text, nil
}
