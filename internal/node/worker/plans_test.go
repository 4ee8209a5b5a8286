package worker_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/node/pool"
	"github.com/tarn-db/tarn/internal/node/pool/pooltest"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func TestAKeptPlanFollowsItsFileAndZone(t *testing.T) {
	p := pooltest.New(t, memory)
	for _, rows := range []int64{3, 5} {
		p.Value(types.Int8, pool.Task{
			Setup: []string{"ATTACH 'new' AS new"}, SQL: fmt.Sprintf("CREATE TABLE new.t AS FROM range(%d) r(i)", rows), Cleanup: []string{"DETACH new"},
		})
		require.NoError(t, os.Rename(filepath.Join(p.Dir, "new"), filepath.Join(p.Dir, "segment")))
		p.Detach("s")
		for _, hours := range []int64{0, 0, 0, 9, 9, 9, 0} {
			zone, err := time.LoadLocation(map[int64]string{0: "UTC", 9: "Asia/Tokyo"}[hours])
			require.NoError(t, err)
			require.Equal(t, rows+hours, p.Value(types.Int8, pool.Task{
				Attach: map[string]string{"s": "segment"}, OnlyAttached: true, Env: types.Env{Zone: zone},
				SQL: "SELECT count(*) + hour(TIMESTAMPTZ '2020-01-01 00:00+00') FROM s.t a JOIN s.t b USING (i) WHERE i < 4 OR i = 4",
			}).Int())
		}
	}
}
