#!/usr/bin/env bash
# licences.sh BINARY prints the licences and notices of all that is built into it.
# DuckDB's Go modules lack those of the works that DuckDB bundles. They are listed, and printed too if DUCKDB_SOURCE names its source.
set -euo pipefail
binary=$(realpath "$1")
cd "$(dirname "$0")/.."

heading() { printf '\n======== %s\n\n' "$1"; }

# notices NAME FOLDER prints those in and under a folder, which must have one.
notices() {
	local files file
	mapfile -t files < <(cd "$2" && find . -name testdata -prune -o -type f ! -name '*.go' \
		\( -iname 'licen[cs]e*' -o -iname 'notice*' -o -iname 'copying*' -o -name PATENTS \) -print | LC_ALL=C sort)
	if ((${#files[@]} == 0)); then
		echo "$1 has no licence in $2" >&2
		exit 1
	fi
	for file in "${files[@]}"; do
		heading "$1: ${file#./}"
		cat "$2/$file"
	done
}

echo "Tarn includes the works of others, under these terms."
heading "Go $(go env GOVERSION)"
cat "$(go env GOROOT)/LICENSE"

mapfile -t modules < <(go version -m "$binary" | awk '$1 == "dep" { print $2 }')
folders=$(go list -m -f '{{.Path}}@{{.Version}} {{.Dir}}' "${modules[@]}")
while read -r module folder; do
	notices "$module" "$folder"
done <<<"$folders"

duckdb=$(sed -n 's/.*"duckdb_version": "\(.*\)".*/\1/p' "$(go list -m -f '{{.Dir}}' github.com/duckdb/duckdb-go-bindings)/duckdb-release.json")
if ! grep --quiet --fixed-strings "DuckDB $duckdb " packaging/duckdb-bundled.txt; then
	echo "Bring packaging/duckdb-bundled.txt up to DuckDB $duckdb." >&2
	exit 1
fi
heading "What DuckDB bundles"
cat packaging/duckdb-bundled.txt
if [[ -n ${DUCKDB_SOURCE:-} ]]; then
	notices "DuckDB's third_party" "$DUCKDB_SOURCE/third_party"
	notices "DuckDB's extension" "$DUCKDB_SOURCE/extension"
fi

heading "The console's libraries and fonts"
cat internal/console/assets/licences.txt
