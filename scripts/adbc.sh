#!/usr/bin/env bash
# Tests Flight SQL with Apache's ADBC driver. Building that takes minutes, so make test-interop leaves it out.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/peers.sh

install_adbc
build_server
TARN_TEST_PEERS=$peers go test -tags "adbc,$lean" -count 1 -run '^TestADBC$' ./test/flight "$@"
