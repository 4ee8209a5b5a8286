#!/usr/bin/env bash
# Runs the fault campaign that test/faults/README.md describes. Arguments go to its test.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/peers.sh

install_seaweedfs
build_server
TARN_TEST_PEERS=$peers go test -tags "interop,$lean" -count 1 -timeout 0 -v -run '^TestCampaign$' ./test/faults "$@"
