package backup

import (
	"net/url"
	"path"
	"strings"

	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Locations are the places at or under which backups may be, of which the first is the default. Backups are read and
// written with the process's own credentials, and hold every row and password hash, so only the operator can add one.
type Locations []reach.Location

// Add allows a place, given as an object store is.
func (all *Locations) Add(text string) error {
	l, err := parseLocation(text)
	if err == nil {
		*all = append(*all, l)
	}
	return err
}

func parseLocation(text string) (l reach.Location, err error) {
	if u, malformed := url.Parse(text); malformed == nil && u.Scheme == reach.File && u.Host == "" && u.RawQuery == "" && u.Fragment == "" {
		text = "file://" + u.Path
	}
	if l, err = reach.Parse(text); err != nil {
		return l, err
	}
	if l.Key = path.Clean("/" + l.Key)[1:]; l.Key != "" {
		l.Key += "/"
	}
	return l, nil
}

// resolve returns the URL of a place that a user has named or, for no name, of the default one.
func (all Locations) resolve(text string) (string, error) {
	const hint = "The server's operator allows one with tarn serve --backup-location URL."
	if text == "" {
		if len(all) == 0 {
			return "", sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the server has no location for backups").WithHint(hint)
		}
		return urlOf(all[0]), nil
	}
	l, err := parseLocation(text)
	if err != nil {
		return "", err
	}
	for _, allowed := range all {
		if l.At(allowed.Key) == allowed && strings.HasPrefix(l.Key, allowed.Key) {
			return urlOf(l), nil
		}
	}
	return "", sqlerr.New(sqlerr.InsufficientPrivilege, "%s is not a location for backups", l).WithHint(hint)
}

func urlOf(l reach.Location) string {
	if l.Scheme == reach.File {
		return (&url.URL{Scheme: reach.File, Path: "/" + l.Key}).String()
	}
	return l.String()
}
