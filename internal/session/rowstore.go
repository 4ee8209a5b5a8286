package session

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/cluster/replica"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/storage/objstore"
	"github.com/tarn-db/tarn/internal/txn"
)

// openRows opens the row store and its transactions, alone or as a member of a cluster.
func (e *Engine) openRows(ctx context.Context, cfg Config) error {
	open := func() (*bfs.Store, error) {
		return bfs.Open(filepath.Join(cfg.DataDir, "bfs"), bfs.Options{
			FS: cfg.RowFiles, Memory: cfg.CoordinatorMemory()/16 + cfg.rowCacheMemory(), Log: cfg.Log, Member: cfg.Cluster.Listen != "",
		})
	}
	if e.life = context.Background(); cfg.Cluster.Listen != "" {
		cfg.Cluster.OpenStore = open
		return e.join(ctx, cfg)
	}
	rows, err := open()
	if err != nil {
		return err
	}
	e.closers = append(e.closers, rows.Close)
	if is, err := replica.IsMember(rows); err != nil {
		return err
	} else if is {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the data folder is that of a cluster's member, and does not hold all the data").
			WithHint("Start it with --peer-listen and --peers.")
	}
	e.txns = txn.NewManager(rows)
	return nil
}

func (e *Engine) join(ctx context.Context, cfg Config) (err error) {
	c, own := cfg.Cluster, filepath.Join(cfg.DataDir, "objects")
	ownURL, err := objstore.FolderURL(own)
	if err != nil {
		return err
	}
	if cfg.ObjectStore == "" {
		cfg.ObjectStore = ownURL
	}
	if c.Objects, err = objstore.Open(ctx, cfg.ObjectStore); err != nil {
		return err
	}
	e.closers = append(e.closers, c.Objects.Close)
	entries, _ := os.ReadDir(own) // There may be none.
	if local, _ := c.Objects.LocalPath("a"); filepath.Dir(local) != own && slices.ContainsFunc(entries, fs.DirEntry.IsDir) {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the data folder's column tables are in %q, which is not the object store given", own).
			WithHint("Give every member --object-store %s, or move the data with tarn backup and tarn restore.", ownURL)
	}
	c.Secret, c.Log = cfg.Compute.Credentials.Secret, cfg.Log
	joined, err := replica.Open(ctx, c)
	if err != nil {
		return err
	}
	e.closers = append(e.closers, joined.Close)
	e.txns, e.life = joined.Transactions(), joined.Context()
	return nil
}

// Life ends if the engine's member of a cluster cannot go on. The cause says why.
func (e *Engine) Life() context.Context { return e.life }

// Announce tells the cluster where the server listens.
func (e *Engine) Announce(ctx context.Context, sql, http string) error {
	return e.txns.Members().Announce(ctx, member.Addresses{SQL: sql, HTTP: http})
}
