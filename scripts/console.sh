#!/usr/bin/env bash
# Builds the console's pages from internal/console/web into internal/console/assets, which is committed so that
# building Tarn needs no Node.js. With --check, it only fails if what is there is stale.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/peers.sh

assets=internal/console/assets
built=$(mktemp -d)
trap 'rm -rf "$built"' EXIT
install_node
in_node_project $node_console node build.ts "$built"

if [[ ${1:-} != --check ]]; then
	rm -rf $assets
	mkdir $assets
	cp "$built"/* $assets
elif ! diff --recursive --brief "$built" $assets; then
	echo "$assets is stale. Run scripts/console.sh and commit the result." >&2
	exit 1
fi
