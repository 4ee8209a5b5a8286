package streams

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/tarn-db/tarn/test/process"
)

const (
	table  = "CREATE TABLE t (id int); "
	create = "CREATE STREAM s FROM 'events'@k INTO t "
	listed = "SELECT string_agg(id::text, ' ' ORDER BY id) FROM t"
)

func TestDefinitions(t *testing.T) {
	f := newFixture(t, 1)
	f.run(table + "CREATE VIEW v AS TABLE t; CREATE TEMP TABLE mine (id int); CREATE TABLE keyed (id int PRIMARY KEY, a int, b int)")
	for _, c := range [][3]string{
		{"CREATE STREAM s FROM 'absent'@k INTO t", "42704", "no topic"},
		{"CREATE STREAM s FROM 'a b'@k INTO t", "22023", "topic"},
		{"CREATE STREAM s FROM 'events'@absent INTO t", "42704", "foreign server"},
		{"CREATE STREAM s FROM 'events'@k INTO absent", "42P01", "absent"},
		{"CREATE STREAM s FROM 'events'@k INTO v", "0A000", "permanent table"},
		{"CREATE STREAM s FROM 'events'@k INTO mine", "0A000", "permanent table"},
		{"CREATE STREAM s FROM 'events'@k INTO keyed (a) USING FORMAT('changes')", "22023", "key"},
		{create + "(absent)", "42703", "absent"},
		{create + "USING FORMAT('avro')", "0A000", "avro"},
		{create + "USING DELIMITER(';')", "0A000", "DELIMITER"},
		{create + "USING FORMAT('changes')", "22023", "no primary key"},
		{create + "USING START('soon')", "22023", "earliest"},
		{create + "USING INTERVAL('1h')", "22023", "INTERVAL"},
		{create + "REJECT LIMIT 5", "22023", "LOG INTO"},
		{create + "LOG INTO keyed", "42809", "error table"},
		{"TABLE events@k", "42809", "topics"},
		{"ALTER STREAM t PAUSE", "42809", "not a stream"},
	} {
		f.fails(c[0], c[1], c[2])
	}
	f.send(0, ids(1, 2)...)
	f.run("BEGIN; " + create + "; ROLLBACK")
	f.run("CREATE STREAM s FROM 'events'@k INTO keyed (id, a) USING FORMAT('debezium') LOG INTO bad REJECT LIMIT 3 PAUSED; COMMENT ON STREAM s IS 'orders'")
	shown := f.run("SHOW STREAM s")
	require.Equal(t, "CREATE STREAM public.s\n  FROM 'events'@k INTO public.keyed (id, a)\n  USING FORMAT('debezium') KEY('id')\n  LOG INTO public.bad REJECT LIMIT 3\n  PAUSED;", shown)
	f.run("DROP STREAM s; " + shown + "; CREATE STREAM IF NOT EXISTS s FROM 'x'@k INTO t; ALTER STREAM s RENAME TO r; ALTER TABLE keyed DROP b")
	f.gives("SELECT StreamName, State, Lag, TargetTable FROM dbc.StreamsV", "r|PAUSED|NULL|public.keyed")
	for _, sql := range []string{"DROP TABLE keyed", "DROP TABLE bad", "DROP FOREIGN SERVER k", "ALTER TABLE keyed DROP a"} {
		f.fails(sql, "2BP01", "depend")
	}
	f.run("DROP TABLE keyed CASCADE")
	f.gives("SELECT (SELECT count(*) FROM dbc.StreamsV), count(*) FROM t", "0|0")
}

func TestAStreamGoesWithItsDatabase(t *testing.T) {
	f := newFixture(t, 1)
	f.run(table + create)
	database := f.run("SELECT current_database()")
	f.send(0, ids(1, 1)...)
	f.await("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'tarn stream'", "1")
	f.conn = process.Connect(t, shared.URL("tarn"))
	f.run("DROP DATABASE " + database + " WITH (FORCE)")
	f.gives("SELECT count(*) FROM pg_stat_activity WHERE datname = '"+database+"'", "0")
}

func TestStartPauseAndDrop(t *testing.T) {
	f := newFixture(t, 2)
	old := &kgo.Record{Value: []byte(`{"id": 1}`), Timestamp: time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)}
	require.NoError(t, f.producer.ProduceSync(t.Context(), old).FirstErr())
	f.send(0, ids(2, 2)...)
	f.run(table + create + "USING START('latest')")
	f.send(1, ids(3, 3)...)
	f.await(listed, "3")

	f.run("ALTER STREAM s PAUSE")
	f.send(1, ids(4, 4)...)
	f.run("CREATE TABLE other (id int); CREATE STREAM witness FROM 'events'@k INTO other")
	f.await("SELECT count(*) FROM other", "4")
	f.gives(listed, "3")
	f.run("DROP STREAM witness; ALTER STREAM s RESUME")
	f.await(listed, "3 4")
	f.await("SELECT PartitionId, NextOffset, EndOffset, Lag FROM dbc.StreamPartitionsV ORDER BY 1", "0|2|2|0", "1|2|2|0")

	f.run("TRUNCATE t; ALTER STREAM s RESTART AT '2021-01-01'")
	f.send(0, ids(5, 5)...)
	f.await(listed, "2 3 4 5")
	f.gives("SELECT count(*) FROM other", "4")
}

func TestABadMessageStopsAStreamThatCannotSetItAside(t *testing.T) {
	f := newFixture(t, 1)
	f.send(0, `{"id": 1}`, `bad`, `{"id": 2}`, `{"id": 0}`, `{"id": 3}`)
	f.run("CREATE TABLE t (id int CHECK (id > 0)); " + create)
	f.awaitState("FAILED", "partition 0, offset 1")
	f.gives(listed, "1")
	f.await("SELECT Lag FROM dbc.StreamsV", "4")
	f.run("ALTER STREAM s LOG INTO bad REJECT LIMIT 1")
	f.awaitState("FAILED", "reject limit of 1 is passed at partition 0, offset 3")
	f.gives(listed, "1 2")
	f.run("ALTER STREAM s RESUME")
	f.await("SELECT State, RejectedMessages FROM dbc.StreamsV", "RUNNING|2")
	f.gives(listed, "1 2 3")
}

func TestAStreamHasItsOwnersRights(t *testing.T) {
	f := newFixture(t, 1)
	owner := "r" + process.RandomName()
	as := func(sql string) string { return "SET LOCAL ROLE " + owner + "; " + sql }
	f.run(table + "CREATE ROLE " + owner + "; GRANT CREATE ON SCHEMA public TO " + owner + "; ALTER TABLE t ADD who text DEFAULT current_user")
	f.fails(as(create), "42501", "t")
	f.run("GRANT INSERT ON t TO " + owner)
	f.fails(as(create), "42501", "foreign server")
	f.run("GRANT SELECT ON FOREIGN SERVER k TO " + owner + "; CREATE STREAM hidden FROM 'events'@k INTO t PAUSED")
	f.fails(as(create+"USING FORMAT('changes') KEY('id')"), "42501", "t")
	f.fails(as("ALTER STREAM hidden RESUME"), "42501", "")
	f.gives(as(create+"; SELECT StreamName FROM dbc.StreamsV"), "s")
	f.run("DROP STREAM hidden")
	f.send(0, ids(1, 1)...)
	f.await("TABLE t", "1|"+owner)

	for i, right := range []string{"INSERT ON t", "SELECT ON FOREIGN SERVER k"} {
		f.run("REVOKE " + right + " FROM " + owner)
		f.send(0, ids(2+i, 2+i)...)
		f.awaitState("FAILED", "permission denied")
		f.gives("SELECT count(*) FROM t", fmt.Sprint(1+i))
		f.run("GRANT " + right + " TO " + owner)
		f.await("SELECT State, AppliedMessages FROM dbc.StreamsV", fmt.Sprint("RUNNING|", 2+i))
	}
	f.fails("DROP ROLE "+owner, "2BP01", "")
}

func TestWorkloadRulesBindAStream(t *testing.T) {
	t.Parallel()
	f := newFixtureOn(t, shared.Another(t), 1)
	f.run("CREATE WORKLOAD no_streams USING FILTER('REJECT') APPLICATION('tarn stream')")
	f.run(table + create + "LOG INTO bad")
	f.send(0, ids(1, 2)...)
	f.awaitState("FAILED", "no_streams")
	f.run("DROP WORKLOAD no_streams")
	f.await(listed, "1 2")
}

func TestOnlyCommittedMessagesAreRead(t *testing.T) {
	f := newFixture(t, 1)
	f.run(table + create)
	plain := f.producer
	f.producer = f.newProducer(kgo.TransactionalID("writer"))
	for id, outcome := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		require.NoError(t, f.producer.BeginTransaction())
		f.send(0, ids(id, id)...)
		require.NoError(t, f.producer.EndTransaction(t.Context(), outcome))
	}
	f.await("SELECT NextOffset, Lag FROM dbc.StreamPartitionsV", "8|0")
	f.producer = plain
	f.send(0, ids(9, 9)...)
	f.await(listed, "0 2 9")
	f.settle(3)
}

func TestNewPartitionsAreReadFromTheirStart(t *testing.T) {
	f := newFixture(t, 1, kfake.NumBrokers(3))
	f.run(table + create + "USING START('latest')")
	f.await("SELECT State FROM dbc.StreamsV", "RUNNING")
	request := kmsg.NewPtrCreatePartitionsRequest()
	request.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: topic, Count: 4}}
	_, err := request.RequestWith(t.Context(), f.producer)
	require.NoError(t, err)
	f.producer = f.newProducer()
	f.send(3, ids(1, 2)...)
	f.await(listed, "1 2")
	f.cluster.ShufflePartitionLeaders()
	f.send(3, ids(3, 3)...)
	f.await(listed, "1 2 3")
}

func TestAGapIsAnError(t *testing.T) {
	f := newFixture(t, 2)
	f.send(0, ids(1, 1)...)
	f.send(1, ids(10, 10)...)
	f.run(table + create)
	f.await(listed, "1 10")
	f.run("ALTER STREAM s PAUSE")
	f.send(0, ids(2, 4)...)
	require.NoError(t, f.cluster.DeleteRecords(topic, 0, 3))
	f.run("ALTER STREAM s RESUME")
	f.awaitState("FAILED", "partition 0 no longer has offset 1")
	f.gives(listed, "1 10")
	f.run("ALTER STREAM s RESUME SKIP GAPS")
	f.await(listed, "1 4 10")

	require.NoError(t, f.cluster.DeleteTopic(topic))
	require.NoError(t, f.cluster.CreateTopic(topic, 1, nil))
	f.producer = f.newProducer()
	f.send(0, ids(21, 26)...)
	f.awaitState("FAILED", "made again")
	f.gives(listed, "1 4 10")
	f.run("ALTER STREAM s RESUME SKIP GAPS")
	f.await(listed, "1 4 10 21 22 23 24 25 26")
}

func TestAStreamWaitsForItsBrokers(t *testing.T) {
	data, port := kfake.DataDir(t.TempDir()), kfake.Ports(int(process.FreePort(t).Port()))
	f := newFixture(t, 1, port, data)
	f.run(table + create)
	f.send(0, ids(1, 1)...)
	f.await(listed, "1")
	f.cluster.Close()
	f.awaitState("WAITING", "no connection")
	f.startCluster(port, data)
	f.send(0, ids(2, 2)...)
	f.await(listed, "1 2")
	f.await("SELECT State FROM dbc.StreamsV", "RUNNING")
}

func TestBrokersThatTheLinkDoesNotNameAreNotReached(t *testing.T) {
	f := newFixture(t, 6, kfake.NumBrokers(2))
	require.NoError(t, f.cluster.MoveTopicPartition(topic, 0, 1))
	f.run(table + "ALTER FOREIGN SERVER k USING LINK('kafka://" + f.cluster.ListenAddrs()[0] + "')")
	f.fails(create, "42501", "broker at "+f.cluster.ListenAddrs()[1])
}

func TestSASLAndTLS(t *testing.T) {
	site := httptest.NewTLSServer(nil) // Only for its certificate.
	site.Close()
	f := newFixture(t, 1, kfake.TLS(&tls.Config{Certificates: site.TLS.Certificates}), kfake.EnableSASL(),
		kfake.Superuser("SCRAM-SHA-256", "ana", "lake"), kfake.Superuser("SCRAM-SHA-512", "ana", "lake"), kfake.Superuser("PLAIN", "ana", "lake"))
	f.producer = f.newProducer(kgo.DialTLSConfig(&tls.Config{InsecureSkipVerify: true}), kgo.SASL(scram.Auth{User: "ana", Pass: "lake"}.AsSha256Mechanism()))
	f.run(table + `CREATE AUTHORIZATION a USER 'ana' PASSWORD 'wrong';
		ALTER FOREIGN SERVER k EXTERNAL SECURITY DEFINER TRUSTED a USING SASL('plain') SSLMODE('verify-full')`)
	f.fails(create, "08001", "certificate")
	f.run(fmt.Sprintf("ALTER FOREIGN SERVER k USING SSLROOTCERT('%s')", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw})))
	f.fails(create, "08001", "")
	f.run("REPLACE AUTHORIZATION a USER 'ana' PASSWORD 'lake'; " + create)
	for i, mechanism := range []string{"plain", "scram-sha-256", "scram-sha-512"} {
		f.run("ALTER FOREIGN SERVER k USING SASL('" + mechanism + "')")
		f.send(0, ids(i, i)...)
		f.settle(i + 1)
	}
}

func TestNothingIsLostOrDoubledThroughCrashes(t *testing.T) {
	t.Parallel()
	server := shared.Another(t)
	f := newFixtureOn(t, server, 3)
	for name, storage := range stores {
		f.run(fmt.Sprintf(`CREATE TABLE in_%[1]s, %[2]s (id int CHECK (id %% 10000 <> 0));
			CREATE STREAM s_%[1]s FROM 'events'@k INTO in_%[1]s USING INTERVAL('10ms') LOG INTO bad_%[1]s`, name, storage))
	}
	database, sent := f.run("SELECT current_database()"), 0
	for round, size := range []int{12_000, 500, 6000, 50} {
		for partition := range int32(3) {
			f.send(partition, ids(sent+1, sent+size)...)
			sent += size
		}
		time.Sleep(time.Duration(round*round) * 25 * time.Millisecond)
		server.Kill()
		require.NoError(t, server.Start())
	}
	f.conn = process.Connect(t, server.URL(database))
	f.await("SELECT min(AppliedMessages + RejectedMessages) FROM dbc.StreamsV", fmt.Sprint(sent))
	for name := range stores {
		f.gives("SELECT count(*), count(DISTINCT id), (SELECT count(*) FROM bad_"+name+") FROM in_"+name, fmt.Sprintf("%[1]d|%[1]d|%d", sent-sent/10000, sent/10000))
	}
}
