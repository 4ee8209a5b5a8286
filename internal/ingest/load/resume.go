package load

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	positionVersion = 1
	// inferredMark names a checkpoint that says that this program chose the table's types. No file has that name.
	inferredMark = "inferred"
)

// position is how much of a file's records is in the table.
type position struct {
	Version  int    `json:"version"`
	Offset   int64  `json:"offset"` // In bytes of the records as they are sent.
	Hash     string `json:"hash"`   // Of those bytes, and of what gives them their meaning.
	Rows     int64  `json:"rows"`
	Rejected int64  `json:"rejected"`
	Finished bool   `json:"finished"`
	// At tells one position from another with the same numbers.
	At time.Time `json:"at"`
}

func (p position) String() string {
	p.Version = positionVersion
	text, _ := json.Marshal(p) // It has no part that could fail.
	return string(text)
}

func (f *file) setPosition(stored string) error {
	if f.stored, f.position = stored, (position{}); stored == "" {
		return nil
	}
	if err := json.Unmarshal([]byte(stored), &f.position); err != nil || f.position.Version > positionVersion {
		return sqlerr.New(sqlerr.FeatureNotSupported, "its checkpoint was written by another program, or by a newer tarn load")
	}
	return nil
}

func (f *file) isUnderWay() bool { return !f.position.Finished && f.position.Offset > 0 }

// findPositions learns what earlier runs have loaded.
func (r *run) findPositions(ctx context.Context) error {
	mark, err := r.server.checkpoint(ctx, inferredMark, "")
	if r.table.inferred = mark != ""; err != nil {
		return err
	}
	for _, f := range r.files {
		stored, err := r.server.checkpoint(ctx, f.key, "")
		if err == nil {
			err = f.setPosition(stored)
		}
		if err != nil {
			return f.blame(err)
		}
	}
	if r.preview != nil {
		return r.foreseeStart(ctx, r.files[0])
	}
	if r.DryRun || !slices.ContainsFunc(r.files, func(f *file) bool { return f.position.Offset > 0 || f.stored != "" }) {
		return nil
	}
	if forgot, err := r.forgetIfEmptied(ctx); forgot || err != nil || !r.Again {
		return err
	}
	// An interrupted --again is resumed like any other load, or repeating the command would double rows.
	if slices.ContainsFunc(r.files, func(f *file) bool { return f.stored != "" && !f.position.Finished }) {
		return nil
	}
	return r.startOver(ctx, r.files...)
}

// forgetIfEmptied forgets all the loads into a table that has lost their rows.
func (r *run) forgetIfEmptied(ctx context.Context) (bool, error) {
	s := r.server
	if !slices.ContainsFunc(r.files, func(f *file) bool { return f.position.Rows > 0 }) {
		return false, nil
	}
	if empty, err := s.isEmpty(ctx); !empty || err != nil {
		return false, err
	}
	// The reset waits for any load under way, whose rows the second look then sees.
	if _, err := s.exec(ctx, begin, "CHECKPOINT LOAD INTO "+s.table+" RESET"); err != nil {
		return false, err
	}
	if empty, err := s.isEmpty(ctx); !empty || err != nil {
		_, undone := s.exec(ctx, "ROLLBACK")
		return false, errors.Join(err, undone)
	}
	if r.table.inferred {
		if _, err := s.checkpoint(ctx, inferredMark, inferredMark); err != nil {
			return false, err
		}
	}
	for _, f := range r.files {
		f.stored, f.position = "", position{}
	}
	r.note("The table has been emptied since it was last loaded, so the load starts from the beginning.")
	return true, s.commit(ctx)
}

// startOver puts files back at their beginnings, all at once.
func (r *run) startOver(ctx context.Context, files ...*file) error {
	if _, err := r.server.exec(ctx, begin); err != nil {
		return err
	}
	start := position{At: time.Now().UTC()}
	for _, f := range files {
		if err := r.move(ctx, f, start.String()); err != nil {
			return f.blame(err)
		}
		f.stored, f.position = start.String(), start
	}
	return r.server.commit(ctx)
}

// move locks a file's checkpoint, checks that it is where this run last saw it, and moves it unless to is empty.
func (r *run) move(ctx context.Context, f *file, to string) error {
	was, err := r.server.checkpoint(ctx, f.key, to)
	if err == nil && was != f.stored {
		return sqlerr.New(sqlerr.ObjectInUse, "another tarn load has loaded from this file meanwhile").
			WithHint("Run the command again when that has ended.")
	}
	return err
}

var errChanged = errors.New("the file has changed")

// compare checks that a file still starts with what was loaded from it, and says what happens next.
func (r *run) compare(ctx context.Context, f *file) error {
	feed, err := r.openFeed(ctx, f, "Comparing")
	if err == nil {
		defer feed.close()
		err = feed.fill()
	}
	loaded := fmt.Sprintf("%s, on %s", counted(f.position.Rows, "row"), f.position.At.Local().Format(time.DateTime))
	switch {
	case errors.Is(err, errChanged) && r.Again && !r.DryRun:
		return r.startOver(ctx, f)
	case errors.Is(err, errChanged):
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the file has changed since it was loaded into %s (%s)", r.Table, loaded).
			WithHint("Those rows are still in the table. To load the whole file as well, use --again; to replace them, delete them first.")
	case err != nil:
		return err
	case !f.position.Finished:
		r.note("%s was loaded in part (%s). Resuming at line %d.", f.name, loaded, feed.line)
		r.spent += f.position.Rejected
	case feed.last && strings.Trim(feed.run, " \t\r\n,") == "":
		r.note("%s is already loaded (%s).", f.name, loaded)
		f.source = nil
	default:
		r.note("%s has grown since it was loaded (%s). Loading what is new, from line %d.", f.name, loaded, feed.line)
	}
	return nil
}
