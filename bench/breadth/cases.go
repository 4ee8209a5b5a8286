package breadth

import (
	"cmp"
	"embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/template"
)

//go:embed cases/*.cases
var files embed.FS

// group is a file of cases, which run in order on one database. README.md describes the format.
type group struct {
	name, peer string
	sizes      [2]int
	steps      []*step
}

// step is a case, or a part of the setup if it has no name.
type step struct {
	name, cause  string
	fields       map[string]string
	via          []string
	runs, repeat int
}

// changes reports whether later steps may rely on this one.
func (s *step) changes() bool { return s.name == "" || s.runs > 0 }

// text returns a field as one side runs it.
func (s *step) text(field string, onPeer bool) string {
	if own, ok := s.fields["peer-"+field]; ok && onPeer {
		return own
	}
	return s.fields[field]
}

var fieldNames = []string{"against", "sizes", "case", "via", "runs", "repeat", "cause", "sql", "before", "check", "args", "input"}

func readGroups() (groups []*group, _ error) {
	entries, err := files.ReadDir("cases")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		text, err := files.ReadFile("cases/" + entry.Name())
		if err != nil {
			return nil, err
		}
		g := &group{name: strings.TrimSuffix(entry.Name(), ".cases")}
		for paragraph := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
			if err := g.add(paragraph); err != nil {
				return nil, fmt.Errorf("%s: %w, in:\n%s", entry.Name(), err, paragraph)
			}
		}
		groups = append(groups, g)
	}
	return groups, nil
}

func (g *group) add(paragraph string) (err error) {
	fields := map[string]string{}
	for line := range strings.SplitSeq(strings.ReplaceAll(paragraph, "\n  ", " "), "\n") {
		name, value, _ := strings.Cut(line, ":")
		if slices.Contains(fieldNames, strings.TrimPrefix(name, "peer-")) {
			fields[name] = strings.TrimSpace(value)
		} else if !strings.HasPrefix(line, "#") {
			return fmt.Errorf("no field is named %q", name)
		}
	}
	if g.peer == "" {
		if g.peer = fields["against"]; g.peer != duckDB && g.peer != postgreSQL {
			return fmt.Errorf("a group starts with its peer, %s or %s", duckDB, postgreSQL)
		}
		_, err = fmt.Sscan(fields["sizes"], &g.sizes[0], &g.sizes[1])
		return err
	}
	s := &step{name: fields["case"], cause: fields["cause"], fields: fields, via: strings.Fields(fields["via"])}
	for _, via := range s.via {
		if !slices.Contains(interfaces, via) {
			return fmt.Errorf("no interface is named %q", via)
		}
	}
	if s.runs, err = strconv.Atoi(cmp.Or(fields["runs"], "0")); err == nil {
		s.repeat, err = strconv.Atoi(cmp.Or(fields["repeat"], "1"))
	}
	g.steps = append(g.steps, s)
	return err
}

// place is what a template knows.
type place struct {
	N int // The size.
	I int // Counts a case's requests from 1, through all its runs.
}

// List joins copies of a text, in which # counts from 1.
func (place) List(count int, separator, text string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = strings.ReplaceAll(text, "#", strconv.Itoa(i+1))
	}
	return strings.Join(items, separator)
}

// Keys lists scattered numbers from 1 to N, which differ with I.
func (p place) Keys(count int) string {
	const prime = 2654435761
	items := make([]string, count)
	for i := range items {
		items[i] = strconv.Itoa((p.I*count+i)*prime%p.N + 1)
	}
	return strings.Join(items, ", ")
}

// Part divides the size.
func (p place) Part(divisor int) int { return max(1, p.N/divisor) }

func (p place) expand(text string) (string, error) {
	t, err := template.New("case").Parse(text)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = t.Execute(&out, p)
	return out.String(), err
}
