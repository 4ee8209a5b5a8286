#!/usr/bin/env bash
# Runs each fuzz target for the time given, such as 30s, and stops at the first failure.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/peers.sh

for file in $(sources '*_test.go'); do
	for target in $(functions_named Fuzz "$file"); do
		go test -run '^$' -fuzz "^$target\$" -fuzztime "$1" "./$(dirname "$file")"
	done
done
