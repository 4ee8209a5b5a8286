package querylog

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	// ownIDBits hold the id that a member gives an entry, which is about a time in microseconds. The member's number is above them.
	ownIDBits = 52
	// pageSize is how much of a file one member asks of another at a time.
	pageSize = 1 << 20
)

// listed is a file of another member.
type listed struct {
	Name string
	Size int64
}

type page struct {
	Class Class
	Name  string
	From  int64
}

const (
	flushCall  member.Call[member.None, bool]              = "querylog.flush"
	statusCall member.Call[member.None, [classes]Status]   = "querylog.status"
	listCall   member.Call[member.None, [classes][]listed] = "querylog.files"
	pageCall   member.Call[page, []byte]                   = "querylog.page"
)

func (l *Log) serve() {
	flushCall.Handle(l.members, func(context.Context, member.ID, member.None) (written bool, _ error) {
		err := l.Flush()
		if err != nil {
			l.log.Warn("cannot write the query log", "error", err)
		}
		return err == nil, nil
	})
	statusCall.Handle(l.members, func(context.Context, member.ID, member.None) (all [classes]Status, _ error) {
		for _, class := range Classes {
			all[class] = l.Status(class)
		}
		return all, nil
	})
	listCall.Handle(l.members, func(context.Context, member.ID, member.None) (all [classes][]listed, _ error) {
		for _, class := range Classes {
			for _, f := range l.shelves[class].list() {
				all[class] = append(all[class], listed{filepath.Base(f.path), f.size})
			}
		}
		return all, nil
	})
	pageCall.Handle(l.members, l.readPage)
}

// readPage gives nothing of a file that has been trimmed.
func (l *Log) readPage(_ context.Context, _ member.ID, p page) ([]byte, error) {
	for _, f := range l.shelves[p.Class%classes].list() {
		if filepath.Base(f.path) != p.Name {
			continue
		}
		in, err := os.Open(f.path)
		if errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return nil, err
		}
		defer in.Close()
		return io.ReadAll(io.NewSectionReader(in, p.From, min(pageSize, f.size-p.From)))
	}
	return nil, nil
}

// FlushEverywhere is [Log.Flush] on every member. It returns those that it could not reach.
func (l *Log) FlushEverywhere(ctx context.Context) (member.Absent, error) {
	replies, absent := flushCall.Survey(ctx, l.members, member.None{})
	for _, r := range replies {
		if !r.Answer {
			return absent, sqlerr.New(sqlerr.IOError, "the query log could not be written").WithDetail("The log of %s says why.", r.From.ID)
		}
	}
	return absent, context.Cause(ctx)
}

// StatusEverywhere returns what each class holds, and may hold, on all the members that answer together.
func (l *Log) StatusEverywhere(ctx context.Context) (all [classes]Status, _ member.Absent) {
	replies, absent := statusCall.Survey(ctx, l.members, member.None{})
	for _, r := range replies {
		for class, s := range r.Answer {
			sum := &all[class]
			sum.Entries, sum.Bytes, sum.Dropped = sum.Entries+s.Entries, sum.Bytes+s.Bytes, sum.Dropped+s.Dropped
			sum.Limits = Limits{sum.Limits.Entries + s.Limits.Entries, sum.Limits.Bytes + s.Limits.Bytes, s.Limits.Age}
			if sum.Since == 0 || s.Since != 0 && s.Since < sum.Since {
				sum.Since = s.Since
			}
		}
	}
	return all, absent
}

// ScanEverywhere is [Log.Scan] for some classes on every member. It returns those whose entries it could not all read.
func (l *Log) ScanEverywhere(ctx context.Context, wanted []Class, user schema.ID, visit func(*Entry) error) (member.Absent, error) {
	replies, absent := listCall.Survey(ctx, l.members, member.None{})
	for _, r := range replies {
		for _, class := range wanted {
			var err error
			if r.From.ID == l.members.Self() {
				err = l.Scan(class, user, visit)
			} else {
				err = l.scanOther(ctx, newScanner(r.From.ID, class, user, visit), r.Answer[class])
			}
			if errors.Is(err, errUnreached) {
				absent = append(absent, r.From)
				break
			} else if err != nil {
				return nil, err
			}
		}
	}
	return absent, nil
}

var errUnreached = errors.New("the member did not answer")

func (l *Log) scanOther(ctx context.Context, s *scanner, files []listed) error {
	for _, f := range files {
		in := &remoteFile{ctx: ctx, members: l.members, holder: s.entry.Member, next: page{s.entry.Class, f.Name, headerSize}}
		// A file that is trimmed meanwhile ends early too, and its own member reports real damage.
		if err := s.scanFrames(in, f.Size); err != nil && !errors.Is(err, errDamaged) {
			return err
		}
	}
	return nil
}

// remoteFile reads another member's file.
type remoteFile struct {
	ctx     context.Context
	members member.Cluster
	holder  member.ID
	next    page
	unread  []byte
}

func (f *remoteFile) Read(into []byte) (n int, err error) {
	if len(f.unread) == 0 {
		ctx, cancel := context.WithTimeout(f.ctx, member.Patience)
		defer cancel()
		if f.unread, err = pageCall.Ask(ctx, f.members, f.holder, f.next); err != nil {
			return 0, errUnreached
		} else if len(f.unread) == 0 {
			return 0, io.EOF
		}
		f.next.From += int64(len(f.unread))
	}
	n = copy(into, f.unread)
	f.unread = f.unread[n:]
	return n, nil
}
