# shellcheck shell=bash
# Functions that the other scripts share. They run at the root of the repository.

peers=$PWD/.peers
# This build tag leaves out what only Google Cloud Storage's gRPC client needs. Tarn uses the JSON one.
lean=disable_grpc_modules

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
	# With --quiet, micromamba would not say why it failed.
	local output
	if ! output=$(micromamba create --yes --prefix "$folder" --override-channels --channel conda-forge "$@" 2>&1); then
		echo "$output" >&2
		exit 1
	fi
	echo "$*" >"$folder/.packages"
}

# The tests run PyIceberg, and the type checker reads its annotations.
install_python() {
	install_peer "$peers/python" python=3.13 pyiceberg=0.11 pyarrow mypy=1.20
}

# Analytic functions are compared with scikit-learn, on the data sets that it comes with.
install_sklearn() {
	install_peer "$peers/sklearn" python=3.13 scikit-learn=1 psycopg=3
	export TARN_TEST_SKLEARN=$peers/sklearn/bin/python
}

install_java() {
	install_peer "$peers/java" openjdk=25 checkstyle=13
	pgjdbc=$peers/jdbc/usr/share/java/postgresql.jar
	unpack_debian "$peers/jdbc" "$pgjdbc" libpostgresql-jdbc-java
}

# install_trino leaves alone a Trino that the caller has.
install_trino() {
	if [[ -z ${TARN_TEST_TRINO:-} ]]; then
		install_peer "$peers/trino" trino-server=434 openjdk=17
		export TARN_TEST_TRINO=$peers/trino
	fi
}

install_seaweedfs() {
	install_peer "$peers/seaweedfs" seaweedfs=4
}

install_mysql() {
	install_peer "$peers/mysql" mysql-server=9
	unpack_debian "$peers/mariadb" "$peers/mariadb/usr/sbin/mariadbd" mariadb-server-core mariadb-client-core liburing2 libaio1 libnuma1
}

# The browser tests find the libraries that this machine lacks beside the browser.
install_chromium() {
	unpack_debian --with-needs "$peers/chromium" "$peers/chromium/usr/lib/chromium/chromium-headless-shell" chromium-headless-shell
}

# unpack_debian [--with-needs] FOLDER FILE PACKAGE... gets what conda-forge lacks, unless FILE is there. Unpacking needs no root.
# With the option, it also gets whatever the packages need that is not installed.
unpack_debian() {
	local with_needs=
	if [[ $1 == --with-needs ]]; then
		with_needs=1
		shift
	fi
	local folder=$1 file=$2 package
	shift 2
	if [[ -f $file ]]; then
		return
	fi
	if ! command -v apt-get >/dev/null; then
		echo "apt-get is needed to fetch $*. Without it, provide $file." >&2
		exit 1
	fi
	echo "installing $*"
	rm -rf "$folder"
	mkdir -p "$folder/lists/partial" "$folder/cache"
	local apt=(apt-get -qq -o "Dir::State::Lists=$folder/lists" -o "Dir::Cache=$folder/cache" -o "APT::Sandbox::User=$(id -un)")
	"${apt[@]}" update
	local needs=()
	if [[ -n $with_needs ]]; then
		mapfile -t needs < <("${apt[@]}" install --simulate --no-install-recommends "$@" | awk '$1 == "Inst" { print $2 }')
	fi
	(cd "$folder" && "${apt[@]}" download "$@" "${needs[@]}")
	for package in "$folder"/*.deb; do
		dpkg --extract "$package" "$folder"
	done
	rm -rf "$folder"/{lists,cache,*.deb}
}

node_clients=test/clients/testdata/node
node_console=internal/console/web

# in_node_project FOLDER COMMAND... runs a command there, with Node.js and the project's programs on PATH.
in_node_project() {
	(cd "$1" && PATH=$peers/node/bin:$PWD/node_modules/.bin:$PATH "${@:2}")
}

install_node() {
	install_peer "$peers/node" nodejs=24
	local project
	for project in $node_clients $node_console; do
		local lock=$project/package-lock.json installed=$project/node_modules/.installed
		if ! cmp --silent "$lock" "$installed"; then
			echo "installing the packages of $project"
			in_node_project "$project" npm ci --loglevel error --ignore-scripts --no-audit --no-fund --no-update-notifier
			cp "$lock" "$installed"
		fi
	done
}

postgres_package=postgresql=18

# install_interop fetches what make test-interop needs, but for the object stores, one of which is compiled.
install_interop() {
	install_peer "$peers/postgres" "$postgres_package"
	install_python
	install_peer "$peers/python-clients" python=3.12 psycopg=3.3 sqlalchemy=2.1 pandas=3
	# psqlODBC needs an older libpq than psycopg does.
	install_peer "$peers/odbc" python=3.13 pyodbc=5 psqlodbc=17_00_0002
	install_peer "$peers/moto" moto=5.1
	install_peer "$peers/deltalake" python=3.12 deltalake=1.5 pyarrow
	install_sklearn
	install_java
	install_mysql
	install_node
	install_chromium
}

# build_server builds the binary that every test package then runs, unless the caller has one.
build_server() {
	if [[ -z ${TARN_TEST_BINARY:-} ]]; then
		export TARN_TEST_BINARY=$peers/tarn
		go build -tags $lean -ldflags=-s -o "$TARN_TEST_BINARY" ./cmd/tarn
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

# The object stores of test/stores. Azurite needs the Node.js that install_node provides.
install_stores() {
	install_seaweedfs
	if [[ ! -x $peers/azurite/node_modules/.bin/azurite-blob ]]; then
		echo "installing Azurite"
		PATH=$peers/node/bin:$PATH npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$peers/azurite" azurite@3.35.0
	fi
	# As a tool of this module, it reuses what the server's build has compiled.
	GOBIN=$peers/fake-gcs go install -tags $lean github.com/fsouza/fake-gcs-server
}

# install_adbc provides Python with ADBC's driver manager, and beside it Apache's Flight SQL driver, built from its Go module.
install_adbc() {
	local folder=$peers/adbc module=github.com/apache/arrow-adbc/go/adbc version=v1.12.0
	install_peer "$folder" python=3.10 adbc-driver-manager pyarrow pandas polars psycopg
	if [[ -f $folder/flightsql.so ]]; then
		return
	fi
	echo "building $module"
	rm -rf "$folder/driver"
	mkdir "$folder/driver"
	(cd "$folder/driver" && go mod init driver && go get "$module/pkg/flightsql@$version" &&
		go build -mod=mod -tags driverlib -buildmode=c-shared -ldflags=-s -gcflags=all=-dwarf=false -o ../flightsql.so "$module/pkg/flightsql")
}
