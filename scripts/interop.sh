#!/usr/bin/env bash
# Runs the tests that have the build tag interop, beside a PostgreSQL of their own, PyIceberg and the clients.
# Arguments go to go test.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/peers.sh
umask 022

postgres=$peers/postgres
install_interop
install_stores
build_server
export TARN_TEST_PEERS=$peers TARN_TEST_PYTHON=$peers/python/bin/python TARN_TEST_PGBENCH=$postgres/bin/pgbench

# PostgreSQL refuses to run as root.
owner=$(id -un)
((EUID != 0)) || owner=nobody
as_owner() {
	if ((EUID == 0)); then
		(cd / && runuser -u "$owner" -- "$@")
	else
		"$@"
	fi
}

temporary=${TMPDIR:-/tmp}
as_owner test -x "$temporary" || temporary=/tmp
scratch=$(mktemp -d "$temporary/tarn-interop.XXXXXX")
# shellcheck disable=SC2329 # The trap calls it.
clean_up() {
	if [[ -f $scratch/data/postmaster.pid ]]; then
		as_owner "$postgres/bin/pg_ctl" stop --silent --pgdata "$scratch/data" --mode immediate || true
	fi
	rm -rf "$scratch"
}
trap clean_up EXIT
trap 'exit 130' INT TERM HUP

# An installation knows its own path, so one in a private folder is repeated rather than copied.
if ! as_owner test -x "$postgres/bin/postgres"; then
	postgres=$scratch/postgres
	install_peer "$postgres" "$postgres_package"
fi

password=$("$TARN_TEST_PYTHON" -c 'import secrets; print(secrets.token_hex())')
port=$("$TARN_TEST_PYTHON" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
echo "$password" >"$scratch/password"
chown "$owner" "$scratch"
as_owner "$postgres/bin/initdb" --pgdata "$scratch/data" --username postgres --pwfile "$scratch/password" \
	--auth scram-sha-256 --locale C --encoding UTF8 --no-sync \
	--set timezone=UTC --set fsync=off --set listen_addresses=127.0.0.1 --set port="$port" \
	--set unix_socket_directories= >/dev/null
if ! as_owner "$postgres/bin/pg_ctl" start --silent --wait --pgdata "$scratch/data" --log "$scratch/log"; then
	cat "$scratch/log" >&2
	exit 1
fi
export TARN_TEST_POSTGRES="postgres://postgres:$password@127.0.0.1:$port/postgres?sslmode=disable"

# A build tag adds tests to a package's others, so those that it adds are chosen by name.
tagged() { xargs grep -l '^//go:build interop'; }
run_packages() {
	local package files tests status=0
	for package in "${packages[@]}"; do
		mkdir "$scratch/taken-${package//\//-}" 2>/dev/null || continue
		mapfile -t files < <(sources ":(glob)$package/*_test.go" | tagged)
		tests=$(functions_named Test "${files[@]}" | paste -s -d '|' -)
		go test -tags "interop,$lean" -count 1 -run "^($tests)\$" "./$package" "$@" || status=1
	done
	return $status
}

# The packages that share PostgreSQL take turns. The others, which mostly wait for servers of their own, run beside them.
sharing=() packages=()
for package in $(sources '*_test.go' | tagged | xargs -n 1 dirname | sort -u); do
	if grep --quiet TARN_TEST_POSTGRES "$package"/*.go; then
		sharing+=("$package")
	else
		packages+=("$package")
	fi
done
run_packages "$@" &
# When those are done, this turn takes what is left of the others.
others=$! status=0 packages=("${sharing[@]}" "${packages[@]}")
run_packages "$@" || status=1
wait "$others" || status=1
exit $status
