#!/usr/bin/env bash
# Checks the scripts, the Python, the TypeScript, the Java and the Go, quickest first.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/peers.sh

install_peer "$peers/lint" golangci-lint=2.12 ruff=0.16 shellcheck
tools=$peers/lint/bin

mapfile -t scripts < <(sources '*.sh' .ci/run)
"$tools/shellcheck" --external-sources "${scripts[@]}"

mapfile -t python < <(sources '*.py')
if ((${#python[@]} > 0)); then
	"$tools/ruff" check --extend-select ANN "${python[@]}"
	"$tools/ruff" format --check "${python[@]}"
fi
mapfile -t shipped < <(sources '*.py' ':!test/' ':!*/testdata/*')
if ((${#shipped[@]} > 0)); then
	install_python
	install_sklearn
	"$peers/python/bin/python" -m mypy --strict --python-executable "$peers/sklearn/bin/python" "${shipped[@]}"
fi

install_node
for project in $node_clients $node_console; do
	in_node_project "$project" tsc
	in_node_project "$project" eslint --max-warnings 0
done
scripts/console.sh --check

install_java
mapfile -t java < <(sources '*.java')
"$peers/java/bin/javac" -Xlint:all,-path -Werror --class-path "$pgjdbc" -d "$peers/java/classes" "${java[@]}"
"$peers/java/bin/java" -Dorg.checkstyle.google.severity=error -jar "$peers/java/libexec/checkstyle/checkstyle.jar" \
	-c /google_checks.xml "${java[@]}"

go vet -tags "interop,$lean" ./...
"$tools/golangci-lint" run ./...
