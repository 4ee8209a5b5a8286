//go:build interop

package datalakes

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func pyIceberg(t *testing.T, properties map[string]string, args ...string) string {
	t.Helper()
	encoded, err := json.Marshal(properties)
	require.NoError(t, err)
	python := filepath.Join(process.Peer(t, "TARN_TEST_PEERS"), "python/bin/python")
	cmd := exec.CommandContext(t.Context(), python, append([]string{"testdata/peer.py", string(encoded)}, args...)...)
	var failure strings.Builder
	cmd.Env, cmd.Stderr = append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true"), &failure
	out, err := cmd.Output()
	require.NoError(t, err, failure.String())
	return strings.TrimSpace(string(out))
}

const (
	ownTable = `CREATE TABLE %[1]s (id int NOT NULL, name text, price numeric(12,2), at timestamp) PARTITIONED BY (BUCKET(4, id), DAY(at), TRUNCATE(1, name)) SORTED BY id
INSERT INTO %[1]s SELECT i, 'n' || i, i * 1.5, timestamp '2025-01-01' + i %% 2 * interval '1 day' FROM generate_series(1, 40) i
DELETE FROM %[1]s WHERE id > 3
ALTER TABLE %[1]s RENAME price TO cost
UPDATE %[1]s SET cost = NULL, name = 'x' WHERE id = 2`
	ownRows = "1|n1|1.50|2025-01-02 00:00:00\n2|x|NULL|2025-01-01 00:00:00\n3|n3|4.50|2025-01-02 00:00:00"
)

// exchangeTables has each of Tarn and PyIceberg read what the other wrote.
func exchangeTables(s *site, c *restCatalog, properties map[string]string) {
	t := s.T
	properties["uri"], properties["token"] = c.URL, "fixed"
	pyIceberg(t, properties)
	for _, name := range []string{"db.evolved1", "db.evolved2"} {
		s.Expect(`1|eu|0.5|2025-01-31|1.25|NULL
2|us|1.5|2025-02-01|1.25|NULL
3|NULL|NULL|1969-12-31|1.25|NULL
6|us|2.5|2025-03-01|9.99|new
5000000000|eu|2.5|2025-03-01|9.99|new`, "SELECT * FROM pond."+name+" ORDER BY id")
		s.Expect("1", "SELECT id FROM pond."+name+" WHERE area = 'eu' AND day < '2025-03-01' AND id < 2 AND score < 1")
		require.Contains(t, s.Do("EXPLAIN SELECT id FROM pond."+name+" WHERE day < '2025-03-01'"), "1 of 2 manifests")
		s.Expect("", "DELETE FROM pond."+name+" WHERE id IN (1, 3, 5000000000)\nUPDATE pond."+name+" SET old = 'set' WHERE id = 2")
		require.Equal(t, "2|us|1.5|2025-02-01|1.25|set\n6|us|2.5|2025-03-01|9.99|new", pyIceberg(t, properties, name))
	}
	s.Expect(`1|[1,null]|{"east":1,"y":"a"}|{"k":1}`+"\n2|NULL|NULL|{}\n3|NULL|NULL|NULL", "INSERT INTO pond.db.nested (id) VALUES (3)\nSELECT * FROM pond.db.nested ORDER BY id")
	require.Regexp(t, "^0A000", s.Do("DELETE FROM pond.db.nested WHERE id = 1"))

	s.Expect("1|2|NULL", "ALTER TABLE pond.db.adopted RENAME a TO c\nALTER TABLE pond.db.adopted ADD a bigint\nSELECT c, b, a FROM pond.db.adopted")
	require.Equal(t, "1|2|NULL", pyIceberg(t, properties, "db.adopted"))

	s.Expect("", fmt.Sprintf(ownTable, "pond.db.own"))
	require.Equal(t, ownRows, pyIceberg(t, properties, "db.own", "id in (1, 2, 3) and at >= '2025-01-01T00:00:00' and name >= 'n'"))
	s.Expect("", fmt.Sprintf("CREATE DATABASE plain.folders\n"+ownTable, "plain.folders.own"))
	require.Equal(t, ownRows, pyIceberg(t, properties, c.warehouse+"folders/own"))
}

func TestPyIcebergOnAFolder(t *testing.T) {
	s := newSites(t)(t)
	c := newRESTCatalog(t, "file://"+s.Dir+"/")
	c.attach(s, "")
	s.Expect("", "CREATE DATALAKE plain USING storage_location('@/') TABLE FORMAT iceberg")
	exchangeTables(s, c, map[string]string{})
}

func TestGlue(t *testing.T) {
	address := process.FreePort(t)
	moto := exec.Command(filepath.Join(process.Peer(t, "TARN_TEST_PEERS"), "moto/bin/moto_server"), "-H", "127.0.0.1", "-p", fmt.Sprint(address.Port()))
	require.NoError(t, moto.Start())
	t.Cleanup(func() {
		require.NoError(t, moto.Process.Kill())
		require.Error(t, moto.Wait())
	})
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", address.String())
		return err == nil && conn.Close() == nil
	}, process.Patience, 50*time.Millisecond)

	s := newSites(t)(t)
	s.Expect("db", fmt.Sprintf(`CREATE AUTHORIZATION aws USER 'id' PASSWORD 'secret'
CREATE DATALAKE pond EXTERNAL SECURITY CATALOG aws
 USING catalog_type('glue') catalog_location('http://%s') storage_location('@/') storage_region('eu-west-1') TABLE FORMAT iceberg
CREATE DATABASE pond.db
HELP DATALAKE pond`, address))
	s.Expect("own\n"+ownRows, fmt.Sprintf(ownTable+"\nHELP DATABASE pond.db\nSELECT * FROM %[1]s ORDER BY id", "pond.db.own"))
	versions := s.files("db.db/own/metadata/*.metadata.json")
	require.Equal(t, ownRows, pyIceberg(t, map[string]string{}, versions[len(versions)-1]))
	require.Regexp(t, "^2BP01", s.Do("DROP DATABASE pond.db"))
	s.Expect("", "DROP TABLE pond.db.own PURGE ALL\nDROP DATABASE pond.db\nHELP DATALAKE pond")
	require.Empty(t, s.files("db.db/*"))
}
