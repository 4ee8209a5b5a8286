.PHONY: build test test-interop lint test-faults test-adbc test-trino fuzz release test-release test-kubernetes test-soak test-race

build:
	go build ./cmd/tarn

# Needs only Go and a C toolchain.
test:
	go test ./...

# These two install outside programs into .peers: from conda-forge with micromamba, and pgJDBC with apt-get.
test-interop:
	scripts/interop.sh

lint:
	scripts/lint.sh

# These two take too long for every change.
test-faults:
	scripts/faults.sh -faults 500

test-adbc:
	scripts/adbc.sh

# This one installs Trino, which takes 750 MB.
test-trino:
	scripts/trino.sh

# Runs each fuzz target in turn. go test runs only their seeds.
FUZZTIME ?= 30s
fuzz:
	scripts/fuzz.sh $(FUZZTIME)

# An archive and a .deb, in dist. Their test needs root, and takes too long for every change.
release:
	scripts/release.sh

test-release:
	scripts/test-release.sh

# Installs the Helm chart in a real control plane, from conda-forge. It takes too long for every change.
test-kubernetes:
	scripts/kubernetes.sh

# An hour of mixed load, and about ten minutes of tests under the race detector.
SOAKTIME ?= 1h
test-soak:
	go test -tags soak -count 1 -timeout 0 -v ./test/soak -duration $(SOAKTIME)

test-race:
	scripts/race.sh
