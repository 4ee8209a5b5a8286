package process

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Cluster is a Primary Cluster of real processes that share an object store and a secret.
type Cluster struct {
	Executable string
	Dir        string   // It holds the members' data folders, and the object store.
	Flags      []string // For every member. An --object-store among them replaces the one in Dir.
	// Prepare, if set, may change each new member before its first start.
	Prepare func(*Member) error

	Members          []*Member
	Password, Secret string // Made up if empty.
	releases         []func()
}

// Member is one server of a [Cluster]. It keeps its addresses when it starts again.
type Member struct {
	Server
	PeerListen string
	Advertise  string // Where the others reach it, if not at PeerListen.
}

// Cluster starts n members of the same binary, which run until the test ends, and waits for them to settle.
func (s *Server) Cluster(t testing.TB, n int, flags ...string) *Cluster {
	t.Helper()
	c := &Cluster{Executable: s.Executable, Dir: t.TempDir(), Flags: slices.Concat(testFlags, flags)}
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	require.NoError(t, c.Start(n))
	c.AwaitLeader(t)
	return c
}

// Start forms a cluster of n members, and returns when all accept connections.
func (c *Cluster) Start(n int) error {
	founders, err := c.New(n)
	if err != nil {
		return err
	}
	return StartAll(founders...)
}

// Add starts one more member, and returns when it has joined.
func (c *Cluster) Add(flags ...string) (*Member, error) {
	added, err := c.New(1)
	if err != nil {
		return nil, err
	}
	added[0].Flags = append(added[0].Flags, flags...)
	return added[0], added[0].Start()
}

// New appends n members without starting them. The first ones have each other as peers, and later ones the earlier.
func (c *Cluster) New(n int) ([]*Member, error) {
	c.Password, c.Secret = cmp.Or(c.Password, rand.Text()), cmp.Or(c.Secret, rand.Text()+rand.Text())
	if err := os.MkdirAll(c.Objects(), 0o700); err != nil {
		return nil, err
	}
	earlier := len(c.Members)
	for range n {
		m, err := c.newMember()
		if err != nil {
			return nil, err
		}
		c.Members = append(c.Members, m)
	}
	var peers []string
	for _, m := range c.Members[:cmp.Or(earlier, n)] {
		peers = append(peers, m.Peer())
	}
	added := c.Members[earlier:]
	for _, m := range added {
		flags := []string{"--peer-listen", m.PeerListen, "--peers", strings.Join(peers, ","), "--object-store", "file://" + c.Objects()}
		if m.Advertise != "" {
			flags = append(flags, "--peer-advertise", m.Advertise)
		}
		m.Flags = slices.Concat(flags, c.Flags, m.Flags)
	}
	return slices.Clone(added), nil
}

func (c *Cluster) newMember() (*Member, error) {
	m := &Member{Server: Server{
		Executable: c.Executable, Data: filepath.Join(c.Dir, fmt.Sprint("member", len(c.Members))),
		Password: c.Password, Env: []string{"TARN_CLUSTER_SECRET=" + c.Secret},
	}}
	for _, address := range []*string{&m.Listen, &m.HTTPListen, &m.PeerListen} {
		reserved, release, err := ReservePort()
		if err != nil {
			return nil, err
		}
		*address, c.releases = reserved, append(c.releases, release)
	}
	m.Address, m.HTTPAddress = m.Listen, m.HTTPListen
	if c.Prepare != nil {
		return m, c.Prepare(m)
	}
	return m, nil
}

// Objects is the folder of the shared object store.
func (c *Cluster) Objects() string { return filepath.Join(c.Dir, "objects") }

// Stop shuts every running member down, and fails unless all exit cleanly.
func (c *Cluster) Stop() error { return together(c.Members, (*Member).Stop) }

// Close stops the members and gives up their ports.
func (c *Cluster) Close() error {
	err := c.Stop()
	for _, release := range c.releases {
		release()
	}
	c.releases = nil
	return err
}

// StartAll starts members at the same time, as they must be while too few run to make a quorum.
func StartAll(members ...*Member) error { return together(members, (*Member).Start) }

func together(members []*Member, do func(*Member) error) error {
	errs := make([]error, len(members))
	var all sync.WaitGroup
	for i, m := range members {
		all.Go(func() { errs[i] = do(m) })
	}
	all.Wait()
	return errors.Join(errs...)
}

// Peer is the address by which the cluster knows the member.
func (m *Member) Peer() string { return cmp.Or(m.Advertise, m.PeerListen) }

// Restart kills the member if it is running, and starts it again.
func (m *Member) Restart() error {
	m.Kill()
	return m.Start()
}

// Wipe kills the member and deletes its data folder. At its next start it joins as a new member.
func (m *Member) Wipe() error {
	m.Kill()
	return os.RemoveAll(m.Data)
}
