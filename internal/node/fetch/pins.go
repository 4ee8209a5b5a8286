package fetch

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/storage/remote"
)

// pins are users' files that workers read in place. A worker's name for one is a link to this process's
// descriptor, so it opens the very file that the gate checked, whatever has since been put at the user's path.
type pins struct {
	dir    string
	shared []string
	limit  int // Half of the descriptors that the process may have.

	mu   sync.Mutex
	held map[string]*pin // By the link's path.
}

type pin struct {
	pins  *pins
	link  string
	key   string
	file  *os.File
	info  fs.FileInfo
	users int
}

func newPins(dir string, shared []string) *pins {
	var descriptors syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &descriptors) // If it fails, files are copied.
	return &pins{dir: dir, shared: shared, limit: int(min(descriptors.Cur/2, 1<<20)), held: map[string]*pin{}}
}

// hold returns a file, or else the version that is to be copied, if workers cannot read it in place.
func (p *pins) hold(b *reach.Bucket, o remote.Object) (_ *File, version remote.Object, err error) {
	file, o, err := b.OpenFile(o)
	if err != nil {
		return nil, o, err
	}
	fresh := &pin{pins: p, link: filepath.Join(p.dir, fmt.Sprintf("%x", sha256.Sum256([]byte(o.ETag)))), key: o.Key, file: file}
	defer func() {
		if fresh != nil {
			file.Close()
		}
	}()
	if fresh.info, err = file.Stat(); err != nil {
		return nil, o, err
	}
	resolved, err := os.Readlink(reach.DescriptorPath(file))
	if err != nil || !slices.ContainsFunc(p.shared, func(dir string) bool { return strings.HasPrefix(resolved, strings.TrimSuffix(dir, "/")+"/") }) {
		return nil, o, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	held := p.held[fresh.link]
	if held == nil {
		if len(p.held) >= p.limit {
			return nil, o, nil
		}
		if err := os.Symlink(reach.DescriptorPath(file), fresh.link); err != nil {
			return nil, o, err
		}
		held, p.held[fresh.link], fresh = fresh, fresh, nil
	}
	held.users++
	return &File{Path: held.link, Needed: o.Size, Held: held}, o, nil
}

// Check passes a file that has only been renamed or deleted.
func (p *pin) Check() error {
	now, err := p.file.Stat()
	if err == nil && (now.Size() != p.info.Size() || !now.ModTime().Equal(p.info.ModTime())) {
		return remote.Changed("/" + p.key)
	}
	return err
}

func (*pin) Discard() {}

func (p *pin) Release() {
	p.pins.mu.Lock()
	defer p.pins.mu.Unlock()
	if p.users--; p.users == 0 {
		delete(p.pins.held, p.link)
		os.Remove(p.link) // Before the descriptor's number can be given to another file.
		p.file.Close()
	}
}
