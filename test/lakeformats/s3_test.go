//go:build interop

package lakeformats

import (
	"fmt"
	"testing"

	"github.com/tarn-db/tarn/test/stores"
)

func TestDeltaOnS3(t *testing.T) {
	store := stores.New(t, "s3")
	s := newSites(t)(t)
	s.Expect("", fmt.Sprintf(`%s
REPLACE DATALAKE d EXTERNAL SECURITY STORAGE keys USING storage_location('%s') TABLE FORMAT deltalake
CREATE DATABASE d.db`, store.Authorization("keys"), store.Location("lake/")))
	s.raceAppends()
	s.Expect("a b/%41é+\n0", `CREATE TABLE d.db.u AS SELECT 1 AS id, 'a b/%41é+' AS k PARTITIONED BY (k)
SELECT k FROM d.db.u WHERE id = 1
SELECT count(*) FROM d.db.u FOR SNAPSHOT AS OF '0'
DROP TABLE d.db.t PURGE ALL
DROP TABLE d.db.u PURGE ALL
DROP DATABASE d.db`)
}
