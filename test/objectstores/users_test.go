//go:build interop

package objectstores_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
	"github.com/tarn-db/tarn/test/stores"
)

func TestUsersReachEachStoreOnlyAsAllowed(t *testing.T) {
	for _, scheme := range stores.Schemes {
		t.Run(scheme, func(t *testing.T) {
			store := stores.New(t, scheme)
			server := shared.Another(t, "--object-store", store.Prefix("ofs"), "--allow-location", store.Prefix("open"), "--compute-memory", "2GiB")
			conn := process.Connect(t, server.URL("tarn"))
			run := func(format string, args ...any) string { return process.Run(t, conn, fmt.Sprintf(format, args...)) }
			read := func(key, authorization string) string {
				return fmt.Sprintf("select count(*), sum(id) from read_nos(using location('%s') %s) r", store.Location(key), authorization)
			}
			refused := func(sql string) {
				t.Helper()
				_, err := conn.Exec(t.Context(), sql)
				require.Equal(t, "42501", process.SQLState(err), "%s: %v", sql, err)
			}
			run("create user ann; grant create on schema public to ann; %s", store.Authorization("admins"))
			for _, key := range []string{"open/t/", "closed/t/"} {
				run(`select * from write_nos(on (select g id, md5(g::text) note from generate_series(1, 100000) g)
					using location('%s') authorization(admins) storedas('PARQUET')) w`, store.Location(key))
			}
			const want = "100000|5000050000"

			run("set role ann; %s", store.Authorization("anns"))
			store.Take()
			refused(read("closed/t/", "authorization(admins)"))
			refused(read("closed/t/", "authorization(anns)"))
			refused(read("closed/none/", ""))
			refused(read("open/../closed/t/", "authorization(anns)"))
			requests, _ := store.Take()
			require.Empty(t, requests)

			require.Equal(t, want, run("%s", read("open/t/", "authorization(anns)")))
			_, bytes := store.Take()
			require.Less(t, bytes, int64(1<<20), "the notes, of 3 MB, are not fetched")
			if scheme != "gs" { // That emulator lets anyone in.
				refused(read("open/t/", "")) // Neither the server's own keys nor what is in its cache serve.
				refused(read("open/t/", fmt.Sprintf("access_id('%s') access_key('d3Jvbmc=')", store.User)))
			}

			run("reset role; grant execute on admins to ann; set role ann")
			store.Inject(stores.Every(3, stores.CutOff, stores.Busy, stores.LoseReply))
			require.Equal(t, want, run("%s", read("closed/t/", "authorization(admins)")))
			store.Inject(nil)
			refused(read("ofs/", "authorization(admins)"))
			run("reset role; revoke execute on admins from ann; set role ann")
			refused(read("closed/t/", "authorization(admins)"))

			run("reset role")
			for _, sql := range process.CreateGroup("g", 2) {
				run("%s", sql)
			}
			run("set session compute group g; set compute_split = always")
			require.Equal(t, want, run("%s", read("closed/t/", "authorization(admins)")))
			require.NotContains(t, server.Log(), store.Password)
		})
	}
}
