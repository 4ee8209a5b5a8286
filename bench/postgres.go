package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"net"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"
)

const (
	postgresUsage   = "the URL of a PostgreSQL in which to make and drop a database (default: start one)"
	postgresPackage = "postgresql=18" // As in scripts/interop.sh, whose installation this shares.
)

// postgres is a new database in a PostgreSQL server.
type postgres struct {
	url      string
	conn     *pgx.Conn
	pid      int // Of the postmaster; 0 if it is not a process of this machine.
	cleanups []func() error

	// These are of a server that the benchmark has started.
	owner        account
	bin, scratch string
}

// openPostgres makes a database in the server at address, or in one that it starts if that is empty.
func openPostgres(ctx context.Context, root, address string, clients int) (_ *postgres, err error) {
	p := &postgres{}
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("PostgreSQL: %w", err), p.close())
		}
	}()
	if address == "" {
		if address, err = p.start(ctx, root, clients); err != nil {
			return nil, err
		}
	}
	location, err := url.Parse(address)
	if err != nil || location.Scheme == "" {
		return nil, errors.New("--postgres must be a URL, such as postgres://user@host/database")
	}
	admin, err := p.connect(ctx, address)
	if err != nil {
		return nil, err
	}
	name := "bench_" + strings.ToLower(rand.Text())
	if _, err := admin.Exec(ctx, "CREATE DATABASE "+name); err != nil {
		return nil, err
	}
	p.cleanups = append(p.cleanups, func() error {
		_, err := admin.Exec(context.WithoutCancel(ctx), "DROP DATABASE "+name+" WITH (FORCE)")
		return err
	})
	location.Path = "/" + name
	p.url = location.String()
	if p.conn, err = p.connect(ctx, p.url); err != nil {
		return nil, err
	}
	// A backend names its database in its title, which tells it from a stranger with the same process id.
	backend := int(p.conn.PgConn().PID())
	if title, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", backend)); strings.Contains(string(title), name) {
		p.pid = procField(backend, "status", "PPid")
	}
	return p, nil
}

func (p *postgres) connect(ctx context.Context, address string) (*pgx.Conn, error) {
	conn, err := pgx.Connect(ctx, address)
	if err == nil {
		p.cleanups = append(p.cleanups, func() error { return conn.Close(context.WithoutCancel(ctx)) })
	}
	return conn, err
}

// describe gives the version, and the settings that matter most to a comparison.
func (p *postgres) describe(ctx context.Context) (text string, err error) {
	err = p.conn.QueryRow(ctx, `SELECT 'PostgreSQL ' || current_setting('server_version') || ' with ' ||
		string_agg(name || '=' || current_setting(name), ', ') FROM unnest(ARRAY['shared_buffers', 'fsync', 'synchronous_commit', 'work_mem']) name`).Scan(&text)
	return text, err
}

func (p *postgres) close() (err error) {
	for _, cleanup := range slices.Backward(p.cleanups) {
		err = errors.Join(err, cleanup())
	}
	return err
}

// installPostgres returns the folder of the programs of conda-forge's build in prefix, which is the shared one if empty.
func installPostgres(ctx context.Context, root, prefix string) (string, error) {
	module := filepath.Dir(root)
	if prefix == "" {
		prefix = filepath.Join(module, ".peers", "postgres")
	}
	install := exec.CommandContext(ctx, "bash", "-ec", `umask 022; source scripts/peers.sh; install_peer "$@"`, "install", prefix, postgresPackage)
	install.Dir, install.Stdout, install.Stderr = module, os.Stderr, os.Stderr
	if err := install.Run(); err != nil {
		return "", fmt.Errorf("installing %s: %w", postgresPackage, err)
	}
	return filepath.Join(prefix, "bin"), nil
}

// start runs a server on loopback that syncs its commits, and returns its URL.
func (p *postgres) start(ctx context.Context, root string, clients int) (string, error) {
	owner, err := postgresOwner()
	if err != nil {
		return "", err
	}
	parent := root // On the same disk as Tarn's data, if the owner can reach it.
	if owner.run(ctx, "test", "-x", root) != nil {
		parent = os.TempDir()
	}
	scratch, err := os.MkdirTemp(parent, "postgres")
	if err != nil {
		return "", err
	}
	p.cleanups = append(p.cleanups, func() error { return os.RemoveAll(scratch) })
	bin, err := installPostgres(ctx, root, "")
	if err == nil && owner.run(ctx, "test", "-x", filepath.Join(bin, "postgres")) != nil {
		bin, err = installPostgres(ctx, root, filepath.Join(scratch, "programs")) // An installation knows its own path, so it cannot be copied.
	}
	if err != nil {
		return "", err
	}
	port, err := freePort()
	if err != nil {
		return "", err
	}
	password, passwordFile, data := rand.Text(), filepath.Join(scratch, "password"), filepath.Join(scratch, "data")
	if err := errors.Join(os.WriteFile(passwordFile, []byte(password), 0o600), owner.give(passwordFile), owner.give(scratch)); err != nil {
		return "", err
	}
	log.Printf("starting PostgreSQL in %s", scratch)
	initdb := []string{"--pgdata", data, "--username", "postgres", "--pwfile", passwordFile, "--auth", "scram-sha-256", "--locale", "C", "--encoding", "UTF8"}
	for _, setting := range []string{
		"listen_addresses=127.0.0.1", "unix_socket_directories=",
		"shared_buffers=2GB", "max_wal_size=8GB", "max_connections=" + strconv.Itoa(max(100, clients+20)),
	} {
		initdb = append(initdb, "--set", setting)
	}
	if err := owner.run(ctx, filepath.Join(bin, "initdb"), initdb...); err != nil {
		return "", err
	}
	p.owner, p.bin, p.scratch = owner, bin, scratch
	return "postgres://postgres:" + password + "@127.0.0.1:" + port + "/postgres?sslmode=disable", p.serve(ctx, data, port)
}

// serve runs a server on a data folder until p is closed.
func (p *postgres) serve(ctx context.Context, data, port string) error {
	// Neither is cancelled, so that a server which has started is always stopped.
	control := func(args ...string) error {
		return p.owner.run(context.WithoutCancel(ctx), filepath.Join(p.bin, "pg_ctl"), append(args, "--wait", "--pgdata", data)...)
	}
	if err := control("start", "--log", data+".log", "--options", "-p "+port); err != nil {
		logged, _ := os.ReadFile(data + ".log")
		return fmt.Errorf("%w\n%s", err, logged)
	}
	p.cleanups = append(p.cleanups, func() error { return control("stop", "--mode", "immediate") })
	return nil
}

// addStandby gives a server that the benchmark has started a standby, for whose sync each commit waits. It returns its postmaster's process id.
func (p *postgres) addStandby(ctx context.Context) (pid int, err error) {
	data := filepath.Join(p.scratch, "standby")
	if err := p.owner.run(ctx, filepath.Join(p.bin, "pg_basebackup"), "--dbname", p.url, "--pgdata", data, "--write-recovery-conf", "--checkpoint", "fast"); err != nil {
		return 0, err
	}
	port, err := freePort()
	if err == nil {
		err = p.serve(ctx, data, port)
	}
	if err == nil {
		err = p.target().exec(ctx, "ALTER SYSTEM SET synchronous_standby_names = '*'", "SELECT pg_reload_conf()")
	}
	if err != nil {
		return 0, err
	}
	// With no standby, dropping the database would wait for ever.
	p.cleanups = append(p.cleanups, func() error {
		return p.target().exec(context.WithoutCancel(ctx), "ALTER SYSTEM RESET synchronous_standby_names", "SELECT pg_reload_conf()")
	})
	if err := await(ctx, "PostgreSQL's standby", func() error {
		return p.conn.QueryRow(ctx, "SELECT FROM pg_stat_replication WHERE sync_state = 'sync'").Scan()
	}); err != nil {
		return 0, err
	}
	text, err := os.ReadFile(filepath.Join(data, "postmaster.pid"))
	if err == nil {
		_, err = fmt.Sscan(string(text), &pid)
	}
	return pid, err
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}

// account is who runs PostgreSQL, which refuses to run as root. Without a credential it is this process's user.
type account struct{ credential *syscall.Credential }

func postgresOwner() (account, error) {
	if os.Geteuid() != 0 {
		return account{}, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return account{}, err
	}
	var c syscall.Credential
	_, err = fmt.Sscan(nobody.Uid+" "+nobody.Gid, &c.Uid, &c.Gid)
	return account{&c}, err
}

func (a account) run(ctx context.Context, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: a.credential}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", filepath.Base(program), err, output)
	}
	return nil
}

func (a account) give(path string) error {
	if a.credential == nil {
		return nil
	}
	return os.Chown(path, int(a.credential.Uid), int(a.credential.Gid))
}
