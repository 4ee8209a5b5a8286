// Command tarn is the server, its shell and its workers.
package main

import (
	"os"

	"github.com/tarn-db/tarn/internal/cli"
	"github.com/tarn-db/tarn/internal/node/worker"
)

func main() {
	if len(os.Args) == 2 && os.Args[1] == "worker" {
		os.Exit(worker.Main())
	}
	os.Exit(cli.Main())
}
