package test

import (
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

// conversations are exchanges of messages that PostgreSQL answers in the same way.
// Each has a database of its own, with an empty table t (a int NOT NULL).
var conversations = map[string]func(w *wire){
	"empty queries": func(w *wire) {
		w.query("").expect("EmptyQueryResponse, Ready I")
		w.query(" ; -- nothing").expect("EmptyQueryResponse, Ready I")
		w.start("").send(&pgproto3.Describe{ObjectType: 'S'}).sync().
			expect("ParseComplete, BindComplete, EmptyQueryResponse, ParameterDescription, NoData, Ready I")
	},
	"a simple request is one transaction": func(w *wire) {
		w.query("INSERT INTO t VALUES (1); INSERT INTO t VALUES (NULL); SELECT 1").expect("INSERT 0 1, ERROR 23502, Ready I")
		w.query("INSERT INTO t VALUES (2); SELEC").expect("ERROR 42601, Ready I")
		w.query("BEGIN; INSERT INTO t VALUES (3); COMMIT; INSERT INTO t VALUES (4); DROP TABLE missing").
			expect("BEGIN, INSERT 0 1, COMMIT, INSERT 0 1, ERROR 42P01, Ready I")
		w.query("INSERT INTO t VALUES (5); BEGIN").expect("INSERT 0 1, BEGIN, Ready T")
		w.query("ROLLBACK; SELECT a FROM t").expect("ROLLBACK, RowDescription, (3), SELECT 1, Ready I")
	},
	"an error drops a pipeline up to its Sync": func(w *wire) {
		w.start("INSERT INTO t VALUES (1)").sync()
		w.start("INSERT INTO t VALUES (2)").start("INSERT INTO t VALUES (NULL)").start("INSERT INTO t VALUES (3)").sync()
		w.start("SELECT a FROM t").sync()
		w.expect("ParseComplete, BindComplete, INSERT 0 1, Ready I")
		w.expect("ParseComplete, BindComplete, INSERT 0 1, ParseComplete, BindComplete, ERROR 23502, Ready I")
		w.expect("ParseComplete, BindComplete, (1), SELECT 1, Ready I")
	},
	"Flush answers without committing": func(w *wire) {
		w.start("INSERT INTO t VALUES (1)").send(&pgproto3.Flush{}).expect("ParseComplete, BindComplete, INSERT 0 1")
		w.start("SELEC").send(&pgproto3.Flush{}).expect("ERROR 42601")
		w.sync().expect("Ready I")
		w.query("SELECT a FROM t").expect("RowDescription, SELECT 0, Ready I")
	},
	"a failed transaction takes only its end": func(w *wire) {
		w.send(&pgproto3.Parse{Name: "s", Query: "SELECT 1"}).sync().expect("ParseComplete, Ready I")
		w.query("BEGIN; INSERT INTO t VALUES (NULL)").expect("BEGIN, ERROR 23502, Ready E")
		w.start("SELECT 1").sync().expect("ERROR 25P02, Ready E")
		w.send(&pgproto3.Bind{PreparedStatement: "s"}).sync().expect("ERROR 25P02, Ready E")
		w.start("COMMIT").sync().expect("ParseComplete, BindComplete, ROLLBACK, Ready I")
	},
	"a suspended portal keeps its snapshot": func(w *wire) {
		w.query("INSERT INTO t VALUES (1), (2), (3), (4), (5); BEGIN").expect("INSERT 0 5, BEGIN, Ready T")
		fetch := func(portal string) *wire { return w.send(&pgproto3.Execute{Portal: portal, MaxRows: 2}).sync() }
		w.send(&pgproto3.Parse{Query: "SELECT a FROM t ORDER BY a"}, &pgproto3.Bind{DestinationPortal: "p"}, &pgproto3.Bind{DestinationPortal: "q"})
		fetch("p").expect("ParseComplete, BindComplete, BindComplete, (1), (2), PortalSuspended, Ready T")
		fetch("q").expect("(1), (2), PortalSuspended, Ready T")
		w.query("DELETE FROM t WHERE a > 1").expect("DELETE 4, Ready T")
		fetch("p").expect("(3), (4), PortalSuspended, Ready T")
		w.start("SELECT count(*) FROM t").sync().expect("ParseComplete, BindComplete, (1), SELECT 1, Ready T")
		fetch("p").expect("(5), SELECT 1, Ready T")
		fetch("p").expect("SELECT 0, Ready T")
		w.query("COMMIT").expect("COMMIT, Ready I")
		fetch("q").expect("ERROR 34000, Ready I")
	},
	"a rollback to a savepoint ends the portals opened since": func(w *wire) {
		w.query("INSERT INTO t VALUES (1); BEGIN").expect("INSERT 0 1, BEGIN, Ready T")
		w.send(&pgproto3.Parse{Name: "s", Query: "SELECT a FROM t FOR UPDATE"}, &pgproto3.Bind{PreparedStatement: "s", DestinationPortal: "p"})
		w.sync().expect("ParseComplete, BindComplete, Ready T")
		w.query("SAVEPOINT a; SAVEPOINT b").expect("SAVEPOINT, SAVEPOINT, Ready T")
		w.send(&pgproto3.Bind{PreparedStatement: "s", DestinationPortal: "q"}).sync().expect("BindComplete, Ready T")
		w.query("RELEASE b; ROLLBACK TO a").expect("RELEASE, ROLLBACK, Ready T")
		w.send(&pgproto3.Execute{Portal: "p"}, &pgproto3.Execute{Portal: "q"}).sync().expect("(1), SELECT 1, ERROR 34000, Ready E")
	},
	"a large result waits in its portal": func(w *wire) {
		w.query("BEGIN").expect("BEGIN, Ready T")
		w.send(&pgproto3.Parse{Query: "SELECT 7 FROM generate_series(1, 1000000)"}, &pgproto3.Bind{DestinationPortal: "p"})
		w.send(&pgproto3.Execute{Portal: "p", MaxRows: 1}).sync().expect("ParseComplete, BindComplete, (7), PortalSuspended, Ready T")
		w.query("INSERT INTO t SELECT * FROM generate_series(1, 20000)").expect("INSERT 0 20000, Ready T")
		w.send(&pgproto3.Execute{Portal: "p", MaxRows: 1}, &pgproto3.Close{ObjectType: 'P', Name: "p"}, &pgproto3.Execute{Portal: "p"}).sync().
			expect("(7), PortalSuspended, CloseComplete, ERROR 34000, Ready E")
	},
	"a write with RETURNING happens once and whole": func(w *wire) {
		w.send(&pgproto3.Parse{Query: "INSERT INTO t VALUES (1), (1), (1) RETURNING a"}, &pgproto3.Bind{})
		w.send(&pgproto3.Execute{MaxRows: 1}, &pgproto3.Execute{MaxRows: 1}).sync().
			expect("ParseComplete, BindComplete, (1), PortalSuspended, (1), PortalSuspended, Ready I")
		w.start("DELETE FROM t").send(&pgproto3.Execute{}).sync().expect("ParseComplete, BindComplete, DELETE 3, ERROR 55000, Ready I")
	},
	"names of statements and portals": func(w *wire) {
		parse, bind := &pgproto3.Parse{Name: "s", Query: "SELECT 1"}, &pgproto3.Bind{PreparedStatement: "s", DestinationPortal: "p"}
		w.send(parse, parse).sync().expect("ParseComplete, ERROR 42P05, Ready I")
		w.send(bind, bind).sync().expect("BindComplete, ERROR 42P03, Ready I")
		w.send(&pgproto3.Describe{ObjectType: 'P', Name: "p"}).sync().expect("ERROR 34000, Ready I")
		w.query("EXECUTE s").expect("RowDescription, (1), SELECT 1, Ready I")
		drop := &pgproto3.Close{ObjectType: 'S', Name: "s"}
		w.send(drop, drop, bind).sync().expect("CloseComplete, CloseComplete, ERROR 26000, Ready I")
		w.start("SELECT 1; SELECT 2").sync().expect("ERROR 42601, Ready I")
	},
	"bad arguments": func(w *wire) {
		w.send(&pgproto3.Parse{Name: "s", Query: "SELECT $1::int, $2::text"}).sync().expect("ParseComplete, Ready I")
		bind := func(formats []int16, values ...[]byte) *wire {
			return w.send(&pgproto3.Bind{PreparedStatement: "s", ParameterFormatCodes: formats, Parameters: values}).sync()
		}
		bind(nil, nil).expect("ERROR 08P01, Ready I")
		bind([]int16{0, 0, 0}, nil, nil).expect("ERROR 08P01, Ready I")
		bind(nil, []byte("x"), nil).expect("ERROR 22P02, Ready I")
		bind([]int16{1}, make([]byte, 5), nil).expect("ERROR 22P03, Ready I")
		bind(nil, nil, []byte("\xff")).expect("ERROR 22021, Ready I")
		bind([]int16{1}, nil, []byte("a\x00")).expect("ERROR 22021, Ready I")
	},
	"a statement outlives a change to its table": func(w *wire) {
		w.send(&pgproto3.Parse{Name: "all", Query: "SELECT * FROM t"}, &pgproto3.Parse{Name: "one", Query: "SELECT a FROM t"}).sync().
			expect("ParseComplete, ParseComplete, Ready I")
		w.query("ALTER TABLE t ADD b int; INSERT INTO t VALUES (1, 2)").expect("ALTER TABLE, INSERT 0 1, Ready I")
		w.send(&pgproto3.Bind{PreparedStatement: "one"}, &pgproto3.Execute{}).sync().expect("BindComplete, (1), SELECT 1, Ready I")
		w.start(`EXECUTE "all"`).sync().expect("ParseComplete, BindComplete, ERROR 0A000, Ready I")
	},
	"settings are reported as they change": func(w *wire) {
		w.query("BEGIN").expect("BEGIN, Ready T")
		w.start("SET application_name = 'x'").sync().expect("ParseComplete, BindComplete, SET, application_name=x, Ready T")
		w.start("ROLLBACK").sync().expect("ParseComplete, BindComplete, ROLLBACK, application_name=, Ready I")
	},
	"COPY by the extended protocol": func(w *wire) {
		w.start("COPY t FROM STDIN").sync().expect("ParseComplete, BindComplete, CopyInResponse")
		w.send(copyData("1\n2"), copyData(""), copyData("3\n"), &pgproto3.CopyDone{}).sync().expect("COPY 2, Ready I")
		w.start("COPY (SELECT a FROM t ORDER BY a) TO STDOUT").sync().
			expect(`ParseComplete, BindComplete, CopyOutResponse, "1\n", "23\n", CopyDone, COPY 2, Ready I`)
		w.start("COPY t FROM STDIN").sync().expect("ParseComplete, BindComplete, CopyInResponse")
		w.send(copyData("x\n"), copyData("4\n"), &pgproto3.CopyDone{}).sync().expect("ERROR 22P02, Ready I")
	},
	"CopyFail loads nothing": func(w *wire) {
		const binaryRow = "PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00" + "\x00\x01\x00\x00\x00\x04\x00\x00\x00\x07"
		for _, c := range [][2]string{{"text", "1\n"}, {"text", "1\n\\.\n"}, {"csv", ""}, {"binary", binaryRow}, {"binary", binaryRow + "\xff\xff"}} {
			w.query("COPY t FROM STDIN (FORMAT " + c[0] + ")").expect("CopyInResponse")
			w.send(copyData(c[1]), &pgproto3.CopyFail{Message: "no"}).expect("ERROR 57014, Ready I")
		}
		w.query("SELECT a FROM t").expect("RowDescription, SELECT 0, Ready I")
	},
	"COPY among other statements": func(w *wire) {
		w.query("COPY t FROM STDIN; COPY t FROM STDIN; SELECT sum(a) FROM t").expect("CopyInResponse")
		w.send(copyData("1\n\\.\n"), &pgproto3.CopyDone{}).expect("COPY 1, CopyInResponse")
		w.send(copyData("2\n"), &pgproto3.CopyDone{}).expect("COPY 1, RowDescription, (3), SELECT 1, Ready I")
	},
}

func copyData(text string) *pgproto3.CopyData { return &pgproto3.CopyData{Data: []byte(text)} }

func holdConversations(t *testing.T, serverURL string) {
	for name, converse := range conversations {
		t.Run(name, func(t *testing.T) {
			w := loggedIn(t, newDatabase(t, serverURL))
			w.query("CREATE TABLE t (a int NOT NULL)").expect("CREATE TABLE, Ready I")
			converse(w)
		})
	}
}

func TestConversations(t *testing.T) { holdConversations(t, shared.URL("tarn")) }
