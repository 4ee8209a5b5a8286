package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/tarn-db/tarn/internal/cluster/member"
)

func version() string {
	return fmt.Sprintf("%s %s/%s %s", member.Release(), runtime.GOOS, runtime.GOARCH, runtime.Version())
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) { fmt.Println("tarn version", version()) },
	}
}
