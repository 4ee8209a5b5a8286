#!/usr/bin/env bash
# release.sh [FOLDER] builds an archive and a .deb for this machine's architecture, with their checksums, into dist or FOLDER.
# The version is the one that Go takes from git: the commit's tag, or else its time and hash.
# With BINARY, it packs that file and builds none.
set -euo pipefail
out=$(realpath --canonicalize-missing "${1:-$(dirname "$0")/../dist}")
cd "$(dirname "$0")/.."
source scripts/peers.sh

umask 022
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}

binary=${BINARY:-$work/tarn}
if [[ -z ${BINARY:-} ]]; then
	go build -trimpath -buildvcs=auto -tags $lean -ldflags=-s -o "$binary" ./cmd/tarn
fi
read -r _ _ version platform _ < <("$binary" version)
version=${version#v}
version=${version/(devel)/0.0.0-devel}

# lay_out PREFIX fills a folder that is like /usr.
lay_out() {
	local doc=$1/share/doc/tarn
	install -D "$binary" "$1/bin/tarn"
	mkdir -p "$doc" "$1"/share/{bash-completion/completions,zsh/vendor-completions,fish/vendor_completions.d}
	"$binary" completion bash >"$1/share/bash-completion/completions/tarn"
	"$binary" completion zsh >"$1/share/zsh/vendor-completions/_tarn"
	"$binary" completion fish >"$1/share/fish/vendor_completions.d/tarn.fish"
	cp --recursive --no-preserve=mode README.md CHANGELOG.md docs examples "$doc"
	scripts/licences.sh "$binary" >"$doc/THIRD-PARTY-LICENCES"
}

# write_units FOLDER PROGRAM writes one for each server command. They differ only in that word.
write_units() {
	local command
	mkdir -p "$1"
	for command in serve node gateway gds; do
		local unit=tarn-$command
		sed "s|tarn serve|tarn $command|; s|/usr/|$2/|" packaging/tarn.service >"$1/${unit%-serve}.service"
	done
}

build_archive() {
	local name=tarn-$version-${platform/\//-}
	cp --archive "$work/usr" "$work/$name"
	write_units "$work/$name/lib/systemd/system" /usr/local
	cp --no-preserve=mode packaging/tarn.conf "$work/$name/share/doc/tarn"
	tar --create --directory "$work" --sort=name --mtime="@$SOURCE_DATE_EPOCH" --owner=0 --group=0 --numeric-owner "$name" | gzip --no-name >"$work/out/$name.tar.gz"
}

build_deb() {
	local root=$work/deb script libraries architecture
	mkdir -p "$root/DEBIAN" "$work/debian"
	mv "$work/usr" "$root"
	write_units "$root/usr/lib/systemd/system" /usr
	install -D --mode 0644 packaging/tarn.conf "$root/etc/tarn/tarn.conf"
	ln --symbolic THIRD-PARTY-LICENCES "$root/usr/share/doc/tarn/copyright"
	(cd "$root" && find usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum >DEBIAN/md5sums)
	install --mode 0644 packaging/debian/conffiles "$root/DEBIAN"
	for script in postinst prerm postrm; do
		install "packaging/debian/$script.sh" "$root/DEBIAN/$script"
	done
	touch "$work/debian/control" # dpkg-shlibdeps wants one.
	libraries=$(cd "$work" && dpkg-shlibdeps -O deb/usr/bin/tarn)
	architecture=$(dpkg --print-architecture)
	# Debian sorts what follows a tilde before the release, as Go does what follows a hyphen.
	local debian_version=${version//-/\~}
	sed -e "s|@VERSION@|$debian_version|; s|@ARCHITECTURE@|$architecture|; s|@LIBRARIES@|${libraries#*=}|" \
		-e "s|@SIZE@|$(du --summarize --apparent-size -k "$root/usr" | cut -f1)|" \
		-e "s|@MAINTAINER@|${MAINTAINER:-Tarn maintainers <tarn-db@users.noreply.github.com>}|" packaging/debian/control >"$root/DEBIAN/control"
	dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$work/out/tarn_${debian_version}_$architecture.deb" >/dev/null
}

mkdir -p "$work/out" "$out"
lay_out "$work/usr"
build_archive
if command -v dpkg-shlibdeps >/dev/null; then
	build_deb
else
	echo "No .deb is built, since that needs dpkg-dev." >&2
fi
(cd "$work/out" && sha256sum -- tarn* | tee SHA256SUMS)
mv "$work/out"/* "$out"
