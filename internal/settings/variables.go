package settings

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tarn-db/tarn/internal/sql/spelling"
)

const prefix = "TARN_"

func variable(words ...string) string {
	return prefix + strings.ToUpper(strings.ReplaceAll(strings.Join(words, "_"), "-", "_"))
}

// notASetting matches NAME=value for the variables of Tarn's tests, and for those that Kubernetes gives every pod for a
// service whose name starts with tarn.
var notASetting = regexp.MustCompile(`^TARN_(TEST_|(\w+_)?(SERVICE_(HOST=|PORT[_=])|PORT=(tcp|udp|sctp)://|PORT_\d+_(TCP|UDP|SCTP)[_=]))`)

// environment holds the TARN_ variables that may be settings. An empty one counts as unset.
type environment map[string]string

func newEnvironment(environ []string) environment {
	env := environment{}
	for _, entry := range environ {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, prefix) && value != "" && !notASetting.MatchString(entry) {
			env[name] = value
		}
	}
	return env
}

// check refuses a variable that is a slip away from one that some command reads. Any other unknown one is only
// reported, since scripts that deploy Tarn have names of their own, such as TARN_VERSION.
func (env environment) check(f family) (ignored []string, _ error) {
	var known []string
	for _, cmd := range f {
		for _, flag := range of(cmd) {
			known = append(known, variable(flag.Name), variable(cmd.Name(), flag.Name))
			if secret, ok := flag.Value.(*Secret); ok {
				known = append(known, secret.variable)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		closest := slices.MinFunc(known, func(a, b string) int { return cmp.Compare(spelling.Distance(name, a), spelling.Distance(name, b)) })
		switch slips := spelling.Distance(name, closest); {
		case slips == 0:
		case slips <= min(2, len(name[len(prefix):])/3):
			return nil, fmt.Errorf("%s is not a setting; the closest name is %s", name, closest)
		default:
			ignored = append(ignored, name+" is not a setting, and is ignored")
		}
	}
	return ignored, nil
}

func (env environment) apply(cmd *cobra.Command, from origins) error {
	for _, flag := range of(cmd) {
		if flag.Changed {
			continue
		}
		name := variable(cmd.Name(), flag.Name)
		if env[name] == "" {
			name = variable(flag.Name)
			if secret, ok := flag.Value.(*Secret); ok && env[secret.variable] != "" {
				if env[name] != "" {
					return fmt.Errorf("%s and %s are both set; give only one", secret.variable, name)
				}
				flag.Changed = true // So that the file of settings does not override it.
			}
		}
		if env[name] != "" {
			if err := from.set(flag, env[name], repeatable(flag), name); err != nil {
				return err
			}
		}
	}
	return nil
}
