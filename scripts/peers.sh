# shellcheck shell=bash
# Functions that the other scripts share. They run at the root of the repository.

peers=$PWD/.peers

# install_peer FOLDER PACKAGE... makes sure that FOLDER holds these conda-forge packages.
install_peer() {
	local folder=$1
	shift
	# The list is written last, so an interrupted or outdated install is made again.
	if [[ -f $folder/.packages && $(<"$folder/.packages") == "$*" ]]; then
		return
	fi
	if ! command -v micromamba >/dev/null; then
		echo "micromamba is needed to install $*. Put it on PATH and try again." >&2
		exit 1
	fi
	echo "installing $*"
	rm -rf "$folder"
	micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@"
	echo "$*" >"$folder/.packages"
}

# The tests run PyIceberg, and the type checker reads its annotations.
install_python() {
	install_peer "$peers/python" python=3.13 pyiceberg=0.11 pyarrow mypy=1.20
}

# build_server builds the binary that every test package then runs, unless the caller has one.
build_server() {
	if [[ -z ${TARN_TEST_BINARY:-} ]]; then
		export TARN_TEST_BINARY=$peers/tarn
		go build -ldflags=-s -o "$TARN_TEST_BINARY" ./cmd/tarn
	fi
}

# sources PATTERN... lists the project's own files, committed or not.
sources() {
	git ls-files --cached --others --exclude-standard -- "$@"
}

# functions_named PREFIX FILE... lists the top-level Go functions whose names start with PREFIX.
functions_named() {
	sed -n "s/^func \($1[A-Za-z0-9_]*\)(.*/\1/p" "${@:2}"
}
