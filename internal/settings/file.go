package settings

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 1 << 20

// readText reads a small file, in the encoding that its byte-order mark names, if it has one.
func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if len(text) > maxFileBytes {
		return "", fmt.Errorf("%s is larger than 1 MiB", path)
	}
	return string(text), err
}

var (
	blankLine   = regexp.MustCompile(`^(#.*)?$`)
	sectionLine = regexp.MustCompile(`^\[\s*(\w+)\s*\]\s*(?:#.*)?$`)
	settingLine = regexp.MustCompile(`^([\w-]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"'=#].*?))(?:\s+#.*)?$`)
)

// applyFile sets what cmd has not been given yet. It checks the names in other commands' sections too.
func (f family) applyFile(cmd *cobra.Command, path string, from origins) error {
	text, err := readText(path)
	if err != nil {
		return from.explain(fmt.Errorf("--%s: %w", fileFlag, err))
	}
	section, first, overridden := cmd, map[*pflag.Flag]int{}, map[*pflag.Flag]bool{}
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		origin := fmt.Sprintf("%s:%d", path, i+1)
		if blankLine.MatchString(line) {
			continue
		}
		if match := sectionLine.FindStringSubmatch(line); match != nil {
			if section, err = f.named(match[1]); err != nil {
				return fmt.Errorf("%s: %w", origin, err)
			}
			continue
		}
		match := settingLine.FindStringSubmatch(line)
		if match == nil {
			return fmt.Errorf(`%s: expected name = value, name = "value", a [command] or a # comment`, origin)
		}
		flag, err := f.setting(section, match[1])
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", origin, err)
		case first[flag] == 0:
			first[flag], overridden[flag] = i+1, flag.Changed
		case !repeatable(flag):
			return fmt.Errorf("%s: %s is already set on line %d", origin, flag.Name, first[flag])
		}
		if section == cmd && !overridden[flag] {
			if err := from.set(flag, match[2]+match[3]+match[4], takesList(flag), origin); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f family) named(name string) (*cobra.Command, error) {
	var sections []string
	for _, cmd := range f {
		if cmd.Name() == name {
			return cmd, nil
		}
		sections = append(sections, "["+cmd.Name()+"]")
	}
	return nil, fmt.Errorf("[%s] is none of %s", name, strings.Join(sections, ", "))
}

func (f family) setting(cmd *cobra.Command, name string) (*pflag.Flag, error) {
	switch flag := cmd.Flags().Lookup(name); {
	case name == fileFlag:
		return nil, errors.New("a file of settings cannot name another")
	case slices.Contains(of(cmd), flag):
		return flag, nil
	}
	if flag := cmd.Flags().Lookup(strings.ReplaceAll(name, "_", "-") + secretSuffix); flag != nil {
		return nil, fmt.Errorf("%s is a secret: keep it in a file of its own, and name that with %s", name, flag.Name)
	}
	for _, other := range f {
		if slices.Contains(of(other), other.Flags().Lookup(name)) {
			return nil, fmt.Errorf("%s is not a setting of %s; it belongs under [%s]", name, cmd.CommandPath(), other.Name())
		}
	}
	return nil, fmt.Errorf("%s is not a setting of %s%s", name, cmd.CommandPath(), Suggestion(cmd, name, ""))
}
