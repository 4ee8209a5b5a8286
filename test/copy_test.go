package test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"
)

func TestCopyRoundTrips(t *testing.T) {
	url := newDatabase(t, shared.URL("tarn"))
	conn := connect(t, url)
	run(t, conn, createEveryType("source")+";"+insertEveryType("source")+";"+createEveryType("target"))
	want := run(t, conn, "SELECT * FROM source ORDER BY id")
	for _, format := range []string{"text", "csv", "binary"} {
		out, in := "COPY (SELECT * FROM source ORDER BY id) TO STDOUT (FORMAT "+format+")", "COPY target FROM STDIN (FORMAT "+format+")"
		requireLoaded := func() {
			require.Equal(t, want, run(t, conn, "SELECT * FROM target ORDER BY id"), format)
			run(t, conn, "TRUNCATE target")
		}
		var data bytes.Buffer
		_, err := conn.PgConn().CopyTo(t.Context(), &data, out)
		require.NoError(t, err)
		_, err = conn.PgConn().CopyFrom(t.Context(), bytes.NewReader(data.Bytes()), in)
		require.NoError(t, err)
		requireLoaded()

		w := loggedIn(t, url)
		require.Equal(t, data.String(), w.copyOut(out))
		w.start(in).sync().expect("ParseComplete, BindComplete, CopyInResponse")
		w.copyInBytewise(data.Bytes()).sync().expect("COPY 4, Ready I")
		requireLoaded()
	}
}

// copyOut runs a COPY TO of four rows by the extended protocol.
func (w *wire) copyOut(sql string) (data string) {
	w.start(sql).sync().expect("ParseComplete, BindComplete, CopyOutResponse")
	for {
		message, err := w.frontend.Receive()
		require.NoError(w.t, err)
		row, ok := message.(*pgproto3.CopyData)
		if !ok {
			w.expect("COPY 4, Ready I")
			return data
		}
		data += string(row.Data)
	}
}

// copyInBytewise ends a message at every place where one can end.
func (w *wire) copyInBytewise(data []byte) *wire {
	for i := range data {
		w.frontend.Send(&pgproto3.CopyData{Data: data[i : i+1]})
	}
	return w.send(&pgproto3.CopyDone{})
}

// csvRows returns n lines of the form batch,i.
func csvRows(batch, n int) string {
	var out strings.Builder
	for i := range n {
		fmt.Fprintf(&out, "%d,%d\n", batch, i)
	}
	return out.String()
}

func TestCopyFromTheDriversValues(t *testing.T) {
	conn := freshConn(t)
	run(t, conn, "CREATE TABLE t (a int, b text, c int DEFAULT 7)")
	n, err := conn.CopyFrom(t.Context(), pgx.Identifier{"t"}, []string{"b", "a"}, pgx.CopyFromRows([][]any{{"x", 1}, {nil, 2}}))
	require.NoError(t, err)
	require.EqualValues(t, 2, n)
	require.Equal(t, "1|x|7\n2|NULL|7", run(t, conn, "SELECT * FROM t ORDER BY a"))
}

func TestBadCSVRowIsNamedAndLoadsNothing(t *testing.T) {
	conn := freshConn(t)
	run(t, conn, "CREATE TABLE t (batch int, quantity int NOT NULL)")
	for _, good := range []int{2, 300_000} {
		rows := csvRows(1, good)
		for bad, code := range map[string]string{"1,many": "22P02", "1,99999999999": "22003", "1,": "23502", "1": "22P04"} {
			_, err := conn.PgConn().CopyFrom(t.Context(), strings.NewReader("batch,quantity\n"+rows+bad+"\n"+rows), "COPY t FROM STDIN CSV HEADER")
			var refusal *pgconn.PgError
			require.ErrorAs(t, err, &refusal)
			require.Equal(t, code, refusal.Code, refusal.Message)
			require.Contains(t, refusal.Message, fmt.Sprintf("line %d", good+2))
			require.Contains(t, refusal.Message, "quantity")
			require.Equal(t, "0", run(t, conn, "SELECT count(*) FROM t"))
		}
	}
}

func TestInterruptedCopyLoadsNothing(t *testing.T) {
	for name, interrupt := range map[string]func(*wire){
		"a dropped connection": func(w *wire) { w.socket.Close() },
		"Terminate":            func(w *wire) { w.send(&pgproto3.Terminate{}).expect("FATAL 08P01, closed") },
		"a query":              func(w *wire) { w.query("COMMIT").expect("FATAL 08P01, closed") },
		"CopyFail":             func(w *wire) { w.send(&pgproto3.CopyFail{}).expect("ERROR 57014, Ready I") },
	} {
		t.Run(name, func(t *testing.T) {
			url := newDatabase(t, shared.URL("tarn"))
			conn, w := connect(t, url), loggedIn(t, url)
			run(t, conn, "CREATE TABLE t (a int, b int)")
			w.query("COPY t FROM STDIN CSV").expect("CopyInResponse")
			interrupt(w.send(copyData(csvRows(1, 50_000))))
			run(t, conn, "ALTER TABLE t ADD c int") // This waits for the load's transaction to end.
			require.Equal(t, "0", run(t, conn, "SELECT count(*) FROM t"))
		})
	}
}

func TestVeryWideRowsCanBeReadInTheMemoryThatLoadedThem(t *testing.T) {
	t.Parallel()
	conn := connect(t, ownServer(t, "--memory", "1GB", "--cache-size", "1").URL("tarn"))
	run(t, conn, "CREATE TABLE t (s text)")
	const count, width = 140, 1_000_000
	random := rand.NewChaCha8([32]byte{})
	var rows []byte
	for row := make([]byte, width/2); len(rows) < count*width; rows = append(hex.AppendEncode(rows, row), '\n') {
		_, _ = random.Read(row)
	}
	_, err := conn.PgConn().CopyFrom(t.Context(), bytes.NewReader(rows), "COPY t FROM STDIN")
	require.NoError(t, err)
	require.Equal(t, fmt.Sprint(count*width), run(t, conn, "SELECT sum(length(s)) FROM t"))
}

func TestCopyWarnsOfAHeaderInAnotherOrder(t *testing.T) {
	w := loggedIn(t, newDatabase(t, shared.URL("tarn")))
	w.query("CREATE TABLE t (first text, last text)").expect("CREATE TABLE, Ready I")
	for header, warning := range map[string]string{"last,first": "NoticeResponse, ", "First,Last": "", "a,b": ""} {
		w.query("COPY t FROM STDIN (FORMAT csv, HEADER)").expect("CopyInResponse")
		w.send(copyData(header+"\nx,y\n"), &pgproto3.CopyDone{}).expect(warning + "COPY 1, Ready I")
	}
}
