// Package settings gives a command's flags their values from TARN_ variables and from a file.
//
// A setting is a flag, and nothing else declares one. It takes its whole value from the first of these that has it: the
// command line, TARN_COMMAND_NAME, TARN_NAME, the file. Errors never repeat a line of the file, which may hold a secret.
package settings

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tarn-db/tarn/internal/sql/spelling"
)

const fileFlag = "config"

// family is the commands that may share an environment and a file.
type family []*cobra.Command

// Enable makes settings of the commands' flags. Warn is told of what is ignored, once the settings hold.
func Enable(warn func(cmd *cobra.Command, message string), commands ...*cobra.Command) {
	for _, cmd := range commands {
		cmd.Flags().String(fileFlag, "", "a `file` of settings, as name = value; each flag is also a variable, such as "+variable(fileFlag))
		run, from := cmd.RunE, origins{}
		cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
			ignored, err := family(commands).apply(cmd, os.Environ(), from)
			for _, message := range ignored {
				warn(cmd, message)
			}
			return err
		}
		cmd.RunE = func(cmd *cobra.Command, args []string) error { return from.explain(run(cmd, args)) }
	}
}

func (f family) apply(cmd *cobra.Command, environ []string, from origins) (ignored []string, err error) {
	env := newEnvironment(environ)
	if ignored, err = env.check(f); err != nil {
		return nil, err
	}
	if err := env.apply(cmd, from); err != nil {
		return nil, err
	}
	if path := cmd.Flags().Lookup(fileFlag).Value.String(); path != "" {
		if err := f.applyFile(cmd, path, from); err != nil {
			return nil, err
		}
	}
	return ignored, nil
}

// of lists a command's settings.
func of(cmd *cobra.Command) (flags []*pflag.Flag) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden && flag.Name != "help" {
			flags = append(flags, flag)
		}
	})
	return flags
}

// Suggestion is the end of a message about an unknown name: the nearest of the command's flags, if one is near.
func Suggestion(cmd *cobra.Command, name, prefix string) string {
	var names []string
	for _, flag := range of(cmd) {
		names = append(names, flag.Name)
	}
	if closest := spelling.Closest(strings.ToLower(name), names); closest != "" {
		return "; the closest name is " + prefix + closest
	}
	return ""
}

// takesList reports whether a flag reads commas as separators on the command line too.
func takesList(flag *pflag.Flag) bool {
	return strings.HasSuffix(flag.Value.Type(), "Slice") || strings.HasPrefix(flag.Value.Type(), "stringTo")
}

func repeatable(flag *pflag.Flag) bool {
	return takesList(flag) || slices.Contains([]string{"stringArray", "func"}, flag.Value.Type())
}

// origins says where each setting that was not on the command line came from.
type origins map[string]string

func (o origins) set(flag *pflag.Flag, text string, isList bool, origin string) error {
	values := []string{text}
	if isList {
		values = strings.Split(text, ",")
	}
	for _, value := range values {
		if isList {
			if value = strings.TrimSpace(value); value == "" {
				continue
			}
		}
		if err := setValue(flag.Value, value); err != nil {
			return fmt.Errorf("%s: bad value for %s: %w", origin, flag.Name, err)
		}
	}
	flag.Changed, o[flag.Name] = true, origin
	return nil
}

func setValue(to pflag.Value, text string) error {
	switch to.Type() {
	case "bool":
		switch strings.ToLower(text) {
		case "true", "on", "yes", "1":
			return to.Set("true")
		case "false", "off", "no", "0":
			return to.Set("false")
		}
		return errors.New("it must be on or off")
	case "duration":
		if _, err := time.ParseDuration(text); err != nil {
			return errors.New("it must be a time such as 30s or 5m")
		}
	}
	return to.Set(text)
}

var flagInMessage = regexp.MustCompile(`--([a-z][a-z0-9-]*)`)

// explain adds to a command's error where the flags that it names were set.
func (o origins) explain(err error) error {
	if err == nil {
		return nil
	}
	for _, match := range flagInMessage.FindAllStringSubmatch(err.Error(), -1) {
		if origin, ok := o[match[1]]; ok {
			err = fmt.Errorf("%w\n%s is set by %s", err, match[0], origin)
			delete(o, match[1])
		}
	}
	return err
}
