package shell

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"
)

// command is a backslash command. Its argument is the rest of its line.
type command struct {
	name, usage, help string
	run               func(s *Shell, ctx context.Context, argument string, src source) error
}

func commands() []command {
	return []command{
		{`\?`, "", "show this list", (*Shell).help},
		{`\c`, "[DATABASE [USER]]", "connect again, to another database or as another user", (*Shell).reconnect},
		{`\copy`, "TABLE FROM FILE [OPTIONS]", `load a local file; \copy TABLE|(QUERY) TO FILE writes one`, (*Shell).copyFile},
		{`\d`, "[NAME]", "describe a table or view, or list them", (*Shell).describe},
		{`\df`, "[PATTERN]", "list functions", listFunctions.command()},
		{`\di`, "[PATTERN]", "list indexes", listIndexes.command()},
		{`\dn`, "[PATTERN]", "list schemas", listSchemas.command()},
		{`\dp`, "[PATTERN]", "list the privileges that have been granted", listPrivileges.command()},
		{`\dt`, "[PATTERN]", "list tables", listTables.command()},
		{`\du`, "[PATTERN]", "list users and roles", listRoles.command()},
		{`\dv`, "[PATTERN]", "list views", listViews.command()},
		{`\format`, "[table|csv|json]", "show or choose how rows are printed", (*Shell).setFormat},
		{`\i`, "FILE", "run a file", (*Shell).include},
		{`\l`, "[PATTERN]", "list databases", listDatabases.command()},
		{`\q`, "", "quit (or Ctrl-D)", func(*Shell, context.Context, string, source) error { return ErrQuit }},
		{`\timing`, "[on|off]", "show how long each statement takes", (*Shell).setTiming},
	}
}

func (s *Shell) runCommand(ctx context.Context, line string, src source) error {
	name, argument := strings.TrimRight(line, "; \t"), ""
	if at := strings.IndexFunc(name, unicode.IsSpace); at >= 0 {
		name, argument = name[:at], strings.TrimSpace(name[at:])
	}
	for _, c := range commands() {
		switch {
		case c.name != strings.ToLower(name):
		case c.usage == "" && argument != "":
			return fmt.Errorf("%s takes no argument", c.name)
		default:
			return c.run(s, ctx, argument, src)
		}
	}
	return fmt.Errorf(`there is no command %s; \? lists them`, visible(name))
}

func (s *Shell) help(context.Context, string, source) error {
	for _, c := range commands() {
		fmt.Fprintf(s.out, "  %-32s %s\n", c.name+" "+c.usage, c.help)
	}
	fmt.Fprintln(s.out, "A pattern is [SCHEMA.]NAME, in which * stands for any text and ? for any character.")
	fmt.Fprintln(s.out, "A statement ends with a semicolon. Ctrl-C cancels it, and Tab completes a name.")
	return nil
}

var commandWord = regexp.MustCompile(`'(?:[^']|'')*'|"[^"]*"|\S+`)

func (s *Shell) reconnect(ctx context.Context, argument string, _ source) error {
	target, words := s.target, commandWord.FindAllString(argument, -1)
	if len(words) > 2 || strings.Contains(argument, "://") {
		return errors.New(`\c takes a database and a user; for another server, start tarn sql again`)
	}
	if len(words) > 0 {
		target.Database = unquote(words[0])
	}
	if len(words) > 1 && unquote(words[1]) != target.User {
		target.User, target.accepted = unquote(words[1]), ""
	}
	if err := s.connect(ctx, target); err != nil {
		return err
	}
	s.status("Connected to database %s as %s.", visible(s.target.Database), visible(s.target.User))
	return nil
}

func (s *Shell) setFormat(_ context.Context, name string, _ source) error {
	if name == "" {
		s.status("The format is %s.", s.options.Format)
		return nil
	}
	return s.options.Format.Set(name)
}

func (s *Shell) setTiming(_ context.Context, state string, _ source) error {
	switch state {
	case "on", "off":
		s.options.Timing = state == "on"
	case "":
		s.options.Timing = !s.options.Timing
		s.status("Timing is %s.", map[bool]string{true: "on", false: "off"}[s.options.Timing])
	default:
		return errors.New(`\timing takes on or off`)
	}
	return nil
}

func (s *Shell) include(ctx context.Context, file string, _ source) error {
	if file == "" || file == "-" {
		return errors.New(`\i takes the name of a file`)
	}
	return s.RunFile(ctx, localPath(file))
}

func unquote(word string) string {
	if n := len(word); n >= 2 && word[0] == word[n-1] && (word[0] == '\'' || word[0] == '"') {
		return strings.ReplaceAll(word[1:n-1], word[:1]+word[:1], word[:1])
	}
	return word
}

// localPath reads a file's name, which may be quoted and may start with ~/.
func localPath(word string) string {
	path := unquote(word)
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		return filepath.Join(home, path[2:])
	}
	return path
}
