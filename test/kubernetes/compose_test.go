//go:build kubernetes && linux

package kubernetes_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

// The services' own commands and variables are run, as processes.
func TestTheComposeFileFormsACluster(t *testing.T) {
	tools := &plane{dir: t.TempDir(), programs: process.Peer(t, "TARN_TEST_KUBERNETES")}
	config := func(env ...string) ([]byte, error) {
		cmd := tools.command("docker-compose", "--file="+deployed(t, "compose.yaml"), "config", "--format=json")
		cmd.Env = append(cmd.Env, env...)
		return cmd.CombinedOutput()
	}
	text, err := config()
	require.Error(t, err, "the secrets have no defaults")
	require.Contains(t, string(text), "required variable TARN_")
	text, err = config("TARN_CLUSTER_SECRET=the secret of this test", "TARN_ADMIN_PASSWORD=password")
	require.NoError(t, err, string(text))
	var file struct {
		Services map[string]struct {
			Hostname    string
			Command     []string
			Environment map[string]string
			Volumes     []struct{ Source, Target string }
		}
	}
	require.NoError(t, json.Unmarshal(text, &file))

	h, sql := newHost(t, process.Peer(t, "TARN_TEST_BINARY")), freePort(t)
	ports, hosts := strings.NewReplacer(":5477", ":"+sql, ":8477", ":"+freePort(t), ":5479", ":"+freePort(t)), map[string]string{}
	for name := range file.Services {
		hosts[name] = name
	}
	for name, service := range file.Services {
		box := sandbox{name: name, env: service.Environment, mounts: map[string]string{}, hosts: hosts}
		for _, arg := range service.Command {
			box.args = append(box.args, ports.Replace(arg))
		}
		if name != "gateway" {
			require.Equal(t, name, service.Hostname, "the others reach it by its host's name")
			box.args = append(box.args, "--memory=1GiB") // In place of mem_limit.
		}
		for _, volume := range service.Volumes {
			box.mounts[volume.Target] = filepath.Join(h.root, "volumes", volume.Source)
			require.NoError(t, os.MkdirAll(box.mounts[volume.Target], 0o700))
		}
		running, err := h.run(box)
		require.NoError(t, err)
		t.Cleanup(func() { running.stop(patience) })
	}

	var conn *pgx.Conn
	await(t, "the cluster", func() (err error) {
		conn, err = pgx.Connect(t.Context(), fmt.Sprintf("postgres://admin:password@%s:%s/tarn", h.addressOf("gateway"), sql))
		return err
	})
	defer conn.Close(t.Context())
	process.Run(t, conn, "create table t as select generate_series(1, 100) n")
	require.Equal(t, "5050", process.Run(t, conn, "select sum(n) from t"))
	await(t, "all members", func() error {
		if up := process.Run(t, conn, "select MembersUp from dbc.ClusterV"); up != "3" {
			return fmt.Errorf("%s are up", up)
		}
		return nil
	})
}
