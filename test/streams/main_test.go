// Package streams tests Kafka streams, with the real server and franz-go's cluster on loopback.
package streams

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tarn-db/tarn/test/process"
)

var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared) }

const topic = "events"

// fixture is a cluster with one topic, and a new database whose server k leads to it.
type fixture struct {
	t        *testing.T
	cluster  *kfake.Cluster
	producer *kgo.Client
	url      string
	conn     *pgx.Conn
}

func newFixture(t *testing.T, partitions int32, options ...kfake.Opt) *fixture {
	t.Parallel()
	return newFixtureOn(t, shared, partitions, options...)
}

func newFixtureOn(t *testing.T, server *process.Server, partitions int32, options ...kfake.Opt) *fixture {
	f := &fixture{t: t, url: process.NewDatabase(t, server.URL("tarn"))}
	f.conn = process.Connect(t, f.url)
	f.startCluster(append([]kfake.Opt{kfake.NumBrokers(1), kfake.SeedTopics(partitions, topic)}, options...)...)
	f.run("CREATE FOREIGN SERVER k USING LINK('kafka://" + strings.Join(f.cluster.ListenAddrs(), ",") + "')")
	return f
}

func (f *fixture) startCluster(options ...kfake.Opt) {
	var err error
	f.cluster, err = kfake.NewCluster(options...)
	require.NoError(f.t, err)
	f.t.Cleanup(f.cluster.Close)
	f.producer = f.newProducer()
}

func (f *fixture) newProducer(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options,
		kgo.SeedBrokers(f.cluster.ListenAddrs()...), kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	require.NoError(f.t, err)
	f.t.Cleanup(client.Close)
	return client
}

func (f *fixture) send(partition int32, values ...string) {
	f.t.Helper()
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Partition: partition, Value: []byte(value)}
	}
	require.NoError(f.t, f.producer.ProduceSync(f.t.Context(), records...).FirstErr())
}

// ids returns a message for each number from first to last.
func ids(first, last int) (values []string) {
	for id := first; id <= last; id++ {
		values = append(values, fmt.Sprintf(`{"id": %d}`, id))
	}
	return values
}

func (f *fixture) run(sql string) string {
	f.t.Helper()
	return process.Run(f.t, f.conn, sql)
}

func (f *fixture) gives(sql string, lines ...string) {
	f.t.Helper()
	assert.Equal(f.t, strings.Join(lines, "\n"), f.run(sql), sql)
}

// await waits until a query gives some lines.
func (f *fixture) await(sql string, lines ...string) {
	f.t.Helper()
	want := strings.Join(lines, "\n")
	for deadline := time.Now().Add(process.Patience); f.run(sql) != want; time.Sleep(30 * time.Millisecond) {
		if time.Now().After(deadline) {
			require.Equal(f.t, want, f.run(sql), "%s\nstreams: %s", sql, f.run("SELECT * FROM dbc.StreamsV"))
		}
	}
}

// settle waits until the one stream has taken that many messages.
func (f *fixture) settle(messages int) {
	f.t.Helper()
	f.await("SELECT AppliedMessages + RejectedMessages FROM dbc.StreamsV", fmt.Sprint(messages))
}

func (f *fixture) awaitState(state, words string) {
	f.t.Helper()
	f.await(fmt.Sprintf("SELECT State, LastError LIKE '%%%s%%' FROM dbc.StreamsV", words), state+"|t")
}

func (f *fixture) fails(sql, code, words string) {
	f.t.Helper()
	_, err := f.conn.PgConn().Exec(f.t.Context(), sql).ReadAll()
	e, _ := errors.AsType[*pgconn.PgError](err)
	if assert.NotNil(f.t, e, "%s: %v", sql, err) {
		assert.Equal(f.t, code, e.Code, "%s: %v", sql, err)
		assert.Contains(f.t, e.Message, words, sql)
	}
}

var stores = map[string]string{"rows": "STORAGE = TD_NDSSTORAGE", "columns": "STORAGE = TD_OFSSTORAGE"}

// inEachStore runs a test with the option that puts a table in each store.
func inEachStore(t *testing.T, test func(t *testing.T, storage string)) {
	t.Parallel()
	for name, storage := range stores {
		t.Run(name, func(t *testing.T) { test(t, storage) })
	}
}
