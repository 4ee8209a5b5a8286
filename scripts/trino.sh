#!/usr/bin/env bash
# Tests Trino profiles with a real Trino, which is too large for make test-interop. Arguments go to the query generator.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/peers.sh

install_trino
build_server
# Each test starts a Trino of its own, so they take turns.
run() { go test -tags "interop,trino,$lean" -count 1 -timeout 0 -v -run "$@"; }
run '^TestWithTrino' ./test/trino
run '^TestTrinoAgrees$' ./internal/sql/function
run '^TestGeneratedQueriesAgreeWithTrino$' ./test/differential -queries 400 "$@"
