package fabric

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/exec/batch/batchtest"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/node"
	"github.com/tarn-db/tarn/internal/node/nodetest"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/objstore"
)

var (
	secret  = []byte("the secret of the tests")
	integer = types.Of(types.Int4)
	bigint  = types.Of(types.Int8)
	text    = types.Of(types.Text)
)

// TestMain also serves as a node, and as its workers.
func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == "node" {
		if err := serveUntilEOF(os.Args[2], os.Args[3]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	nodetest.Main(m)
}

func serveUntilEOF(dir, location string) error {
	objects, err := objstore.Open(context.Background(), location)
	if err != nil {
		return err
	}
	s, err := Serve(Config{
		Listen: "127.0.0.1:0", Credentials: Credentials{Secret: secret}, SpoolMemory: 256 << 20,
		Node: node.Config{Executable: os.Args[0], Dir: dir, Objects: objects, Memory: 2 << 30},
	})
	if err != nil {
		return err
	}
	defer s.Close()
	fmt.Println(s.Address())
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// cluster is a primary's object store and spools, and the nodes that it starts.
type cluster struct {
	testing.TB
	objects *objstore.Store
	spools  *spool.Store
}

func newCluster(t testing.TB) *cluster {
	location, err := objstore.FolderURL(t.TempDir())
	require.NoError(t, err)
	c := &cluster{TB: t}
	c.objects, err = objstore.Open(t.Context(), location)
	require.NoError(t, err)
	c.spools, err = spool.NewStore(t.TempDir(), 64<<20, 1<<30)
	require.NoError(t, err)
	return c
}

// serve starts a node in this process.
func (c *cluster) serve(adjust ...func(*Config)) *Server {
	config := Config{Listen: "127.0.0.1:0", Credentials: Credentials{Secret: secret}, SpoolMemory: 16 << 20, Node: nodetest.Config(c, c.objects)}
	for _, change := range adjust {
		change(&config)
	}
	s, err := Serve(config)
	require.NoError(c, err)
	c.Cleanup(func() { require.NoError(c, s.Close()) })
	return s
}

// spawn starts a node in a process of its own.
func (c *cluster) spawn() (*Node, *os.Process) {
	executable, err := os.Executable()
	require.NoError(c, err)
	command := exec.Command(executable, "node", c.TempDir(), c.objects.URL(""))
	command.Stderr = os.Stderr
	stdin, err := command.StdinPipe()
	require.NoError(c, err)
	stdout, err := command.StdoutPipe()
	require.NoError(c, err)
	require.NoError(c, command.Start())
	c.Cleanup(func() {
		stdin.Close()
		_ = command.Wait() // The test may have killed it.
	})
	address, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(c, err)
	return c.dial(strings.TrimSpace(address)), command.Process
}

func (c *cluster) dial(address string) *Node {
	n, err := Dial(address, Credentials{Secret: secret, Objects: c.objects})
	require.NoError(c, err)
	c.Cleanup(func() { require.NoError(c, n.Close()) })
	return n
}

func (c *cluster) start(adjust ...func(*Config)) *Node { return c.dial(c.serve(adjust...).Address()) }

func (c *cluster) request() *Request {
	r := NewRequest()
	c.Cleanup(r.Close)
	return r
}

func (c *cluster) spool(ts []types.Type, rows ...[]types.Value) *spool.Spool {
	s := c.spools.New(ts)
	c.Cleanup(s.Close)
	require.NoError(c, s.Append(batchtest.Build(ts, rows...)))
	s.Finish(nil)
	return s
}

func query(sql string, result ...types.Type) *Task {
	return &Task{Step: &step.Step{SQL: sql, Result: result, Ordered: true}}
}

// reading gives a task the input t.
func (t *Task) reading(ts []types.Type, pieces ...Piece) *Task {
	t.Pulled = append(t.Pulled, Pulled{Name: "t", Types: ts, Pieces: pieces})
	return t
}

func (c *cluster) run(r *Request, n *Node, t *Task) *Output {
	c.Helper()
	out, err := r.Run(c.Context(), n, t)
	require.NoError(c, err)
	return out
}

func (c *cluster) try(r *Request, n *Node, t *Task) ([][]types.Value, *Output, error) {
	var batches []arrow.RecordBatch
	out, err := r.Stream(c.Context(), n, t, func(b arrow.RecordBatch) error {
		batches = append(batches, b)
		return nil
	})
	return batchtest.Rows(t.Step.Result, batches...), out, err
}

func (c *cluster) value(r *Request, n *Node, t *Task) types.Value {
	c.Helper()
	rows, _, err := c.try(r, n, t)
	require.NoError(c, err)
	require.Len(c, rows, 1)
	return rows[0][0]
}

func (c *cluster) status(n *Node) Status {
	status, err := n.Status(c.Context())
	require.NoError(c, err)
	return status
}

func (c *cluster) await(n *Node, condition func(Status) bool) {
	c.Helper()
	require.Eventually(c, func() bool { return condition(c.status(n)) }, nodetest.Patience, 2*time.Millisecond)
}

func isBusy(s Status) bool  { return s.Running > 0 }
func isEmpty(s Status) bool { return s.Running == 0 && s.SpoolBytes == 0 }
