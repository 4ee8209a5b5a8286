#!/usr/bin/env bash
# Installs the Helm chart in a real control plane on loopback, as docs/kubernetes.md describes. Arguments go to go test.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/peers.sh

install_peer "$peers/kubernetes" kubernetes-server=1.34 etcd=3.4 kubernetes-helm=4 docker-compose=5
build_server
TARN_TEST_KUBERNETES=$peers/kubernetes/bin go test -tags "kubernetes,$lean" -count 1 -timeout 30m -v ./test/kubernetes "$@"
