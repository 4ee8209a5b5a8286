#!/usr/bin/env bash
# Runs the tests of concurrent code under the race detector, and then those of a server that is built with it.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/peers.sh

race=(-race -tags "soak,$lean")
go test "${race[@]}" -count 1 -timeout 30m -skip Allocat \
	./internal/{audit,catalog,cluster,compute,exec,fabric,node,pgwire,querylog,reach,storage,sysviews,txn,workload}/...

reports=$(mktemp -d)
export TARN_TEST_BINARY=$peers/tarn-race GORACE=log_path=$reports/race
go build "${race[@]}" -o "$TARN_TEST_BINARY" ./cmd/tarn
status=0
go test -tags "$lean" -count 1 -timeout 1h ./test/{backup,cluster/...,compute,connection,console,flight,querylog,replication,streams,workload} ./test || status=1
go test -tags "soak,$lean" -count 1 ./test/soak -duration 5m || status=1

# Every process writes there, even one that a test kills or whose log it never reads.
rmdir "$reports" 2>/dev/null || {
	cat "$reports"/*
	status=1
}
exit $status
