#!/usr/bin/env bash
# Installs Tarn from the archive, from the .deb and with go install, and runs the demo from each: outside the checkout, and not as root.
# It needs root, for a Debian of its own in a temporary folder, into which the .deb goes; nothing is installed on this machine.
# It also needs systemd-analyze and strace. With BINARY, it tests packages of that file, and leaves out go install.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/peers.sh

fail() {
	echo "FAIL: $*" >&2
	exit 1
}

((EUID == 0)) || fail "run this as root"
if (($$ != 1)); then
	# In namespaces of its own, no mount and no process outlives the test.
	work=$(mktemp -d)
	trap 'rm -rf --one-file-system "$work"' EXIT
	chmod 755 "$work"
	unshare --mount --pid --fork --kill-child --mount-proc scripts/test-release.sh "$work"
	exit
fi
work=$1
debian=$work/debian
free_ports=(--listen 127.0.0.1:0 --http 127.0.0.1:0)

# as_nobody COMMAND... runs it in an empty home.
as_nobody() {
	local home
	home=$(mktemp -d --tmpdir="$work")
	chown 65534 "$home"
	(cd "$home" && setpriv --reuid 65534 --regid 65534 --clear-groups env -i HOME="$home" TMPDIR="$home" "$@")
}

tracer=()
in_debian() { env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin DEBIAN_FRONTEND=noninteractive "${tracer[@]}" chroot "$debian" "$@"; }

# The user, the folder and the privileges are those of the unit.
as_tarn() { in_debian setpriv --reuid tarn --regid tarn --clear-groups --no-new-privs --bounding-set -all env -C /var/lib/tarn HOME=/var/lib/tarn "$@"; }

# demo COMMAND... runs the demo with the tarn that the command ends in.
demo() {
	"$@" version
	"$@" demo --exit --memory 2GiB "${free_ports[@]}" >"$work/demo.log" 2>&1 || fail "the demo: $(tail -20 "$work/demo.log")"
}

test_archive() {
	tar --extract --file "$work"/dist/tarn-*.tar.gz --directory "$work"
	local prefix want
	prefix=$(echo "$work"/tarn-*)
	for want in github.com/spf13/cobra go.duckdb.org/libduckdb jemalloc @codemirror/view; do
		grep --quiet --fixed-strings "$want" "$prefix/share/doc/tarn/THIRD-PARTY-LICENCES" || fail "no licence of $want"
	done
	bash -c 'source "$0" && complete -p tarn' "$prefix/share/bash-completion/completions/tarn" >/dev/null
	demo as_nobody "$prefix/bin/tarn"
}

test_go_install() {
	git clone --quiet . "$work/clone"
	(cd "$work/clone" && GOBIN=$work/gobin go install ./cmd/tarn)
	rm -rf "$work/clone"
	demo as_nobody "$work/gobin/tarn"
}

make_debian() {
	local tool=$peers/debootstrap mirror
	unpack_debian "$tool" "$tool/usr/sbin/debootstrap" debootstrap
	# shellcheck disable=SC2016 # apt expands these.
	read -r -a mirror < <(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' 'Created-By: Packages' | grep --max-count 1 -E '^[a-z]+ ')
	DEBOOTSTRAP_DIR=$tool/usr/share/debootstrap "$tool/usr/sbin/debootstrap" --variant=minbase --include=adduser \
		"${mirror[0]}" "$debian" "${mirror[1]}" >"$work/debootstrap.log" 2>&1 || fail "debootstrap: $(tail "$work/debootstrap.log")"
	mount -t proc proc "$debian/proc"
	cp "$work"/dist/tarn_*.deb "$debian/tmp/tarn.deb"
}

# calls_of NAME... expands systemd's groups of system calls.
calls_of() {
	local name members
	for name; do
		if [[ $name == @* ]]; then
			mapfile -t members < <(systemd-analyze syscall-filter "$name" | awk 'NR > 1 && NF == 1 { print $1 }')
			calls_of "${members[@]}"
		else
			echo "$name"
		fi
	done
}

# serve_and_run SQL starts the unit's command, and prints the last row that the SQL gives.
serve_and_run() {
	local command port
	read -r -a command < <(sed -n 's/^ExecStart=//p' "$debian/usr/lib/systemd/system/tarn.service")
	: >"$work/serve.log"
	# shellcheck disable=SC2016 # The inner shell expands these.
	as_tarn sh -c 'echo $$ >pid; exec "$@"' sh "${command[@]}" --memory 2GiB --compute-memory 2GiB "${free_ports[@]}" &>>"$work/serve.log" &
	until port=$(grep -oP 'msg=ready listen=127.0.0.1:\K\d+' "$work/serve.log"); do
		kill -0 $! 2>/dev/null || fail "the server: $(<"$work/serve.log")"
		sleep 0.1
	done
	local tracer=()
	as_tarn tarn sql --port "$port" --data /var/lib/tarn/data --format csv -c "$1" 2>"$work/sql.log" | tail -1 || fail "$(<"$work/sql.log")"
	kill "$(<"$debian/var/lib/tarn/pid")"
	wait $! || fail "the server: $(<"$work/serve.log")"
}

# No systemd runs here. So its checker reads the units, and strace looks for a call that their filter would refuse.
test_unit() {
	local unit complaints filter answer
	mkdir "$work/units"
	for unit in "$debian"/usr/lib/systemd/system/tarn*.service; do
		sed "s|^ExecStart=|&$debian|" "$unit" >"$work/units/${unit##*/}"
	done
	complaints=$(systemd-analyze verify "$work"/units/* 2>&1) && [[ -z $complaints ]] || fail "$complaints"
	systemd-analyze security --offline=true --threshold=20 "$work/units/tarn.service" | tail -1

	read -r -a filter < <(sed -n 's/^SystemCallFilter=//p' "$work/units/tarn.service")
	local tracer=(strace --follow-forks --seccomp-bpf -qq --signal=none --output="$work/refused"
		"--trace=!$(calls_of "${filter[@]}" | sed 's/^/?/' | paste --serial --delimiters ,)")
	answer=$(serve_and_run "create table kept as select n from generate_series(1, 10) n;
		create compute group g using query_strategy('ANALYTIC'); create compute profile p in g; set session compute group g;
		select count(*) from kept;
		select sum(n) from apply (on kept returns (n int) using apply_command('cat /var/lib/tarn/pid || cat')) a")
	[[ $answer == 55 ]] || fail "APPLY gave $answer"
	# That one call is the test's own, and shows that the trace works.
	answer=$(grep -oP '^\d+ +\K\w+' "$work/refused" | sort --unique)
	[[ $answer == chroot ]] || fail "the unit's filter would refuse: $answer"
}

test_deb() {
	make_debian
	in_debian dpkg --install /tmp/tarn.deb >/dev/null
	demo as_tarn tarn
	test_unit

	echo "# changed" >>"$debian/etc/tarn/tarn.conf"
	in_debian dpkg --install /tmp/tarn.deb >/dev/null
	grep --quiet "# changed" "$debian/etc/tarn/tarn.conf" || fail "an upgrade lost the settings"
	in_debian dpkg --purge tarn >/dev/null
	[[ ! -e $debian/usr/bin/tarn && ! -e $debian/etc/tarn ]] || fail "purge left the package's files"
	in_debian dpkg --install /tmp/tarn.deb >/dev/null
	[[ $(serve_and_run "select sum(n) from kept") == 55 ]] || fail "purge lost the data"
}

echo "== make release"
scripts/release.sh "$work/dist"
(cd "$work/dist" && sha256sum --check --quiet SHA256SUMS)
echo "== the archive"
test_archive
echo "== the .deb"
test_deb
if [[ -z ${BINARY:-} ]]; then
	echo "== go install"
	test_go_install
fi
echo PASS
