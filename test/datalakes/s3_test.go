//go:build interop

package datalakes

import (
	"testing"

	"github.com/tarn-db/tarn/test/stores"
)

func TestPyIcebergOnS3(t *testing.T) {
	store := stores.New(t, "s3")
	s := newSites(t)(t)
	c := newRESTCatalog(t, store.Location("lake/"))
	s.Expect("", store.Authorization("keys"))
	c.attach(s, ", EXTERNAL SECURITY STORAGE keys")
	s.Expect("", "CREATE DATALAKE plain EXTERNAL SECURITY STORAGE keys USING storage_location('"+c.warehouse+"') TABLE FORMAT iceberg")
	exchangeTables(s, c, map[string]string{
		"s3.endpoint": store.Endpoint, "s3.access-key-id": store.User, "s3.secret-access-key": store.Password, "s3.region": "us-east-1",
	})
	raceWriters(s, "plain.folders.race")
}
