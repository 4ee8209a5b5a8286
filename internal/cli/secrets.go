package cli

import (
	"bytes"
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tarn-db/tarn/internal/server"
	"github.com/tarn-db/tarn/internal/settings"
)

func clusterSecretFlag(cmd *cobra.Command) *settings.Secret {
	return settings.SecretFlag(cmd.Flags(), "cluster-secret", "the secret that members, nodes and gateways prove to each other")
}

// neededClusterSecret is for a command that cannot generate one.
func neededClusterSecret(secret *settings.Secret, who string) ([]byte, error) {
	text, err := secret.Read()
	value := bytes.TrimSpace([]byte(text))
	if err == nil && len(value) == 0 {
		err = errors.New(who + " needs the cluster secret: " + secret.Sources())
	}
	return value, err
}

// serverSecrets adds the flags of a server's secrets, and returns what reads them into cfg.
func serverSecrets(cmd *cobra.Command, cfg *server.Config) func() error {
	password, cluster := settings.SecretFlag(cmd.Flags(), "admin-password", "admin's password, for the first start"), clusterSecretFlag(cmd)
	return func() (err error) {
		if cfg.AdminPassword, err = password.Read(); err != nil {
			return err
		}
		if cfg.Cluster.Listen != "" {
			cfg.Compute.Credentials.Secret, err = neededClusterSecret(cluster, "a member of a cluster")
			return err
		}
		secret, err := cluster.Read()
		cfg.Compute.Credentials.Secret = []byte(secret)
		return err
	}
}

// abbreviateSecret lets a command that has one secret take it as --secret-file. There is no such variable, since
// commands with different secrets would share it.
func abbreviateSecret(cmd *cobra.Command, flag string) {
	cmd.Flags().SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "secret-file" {
			name = flag
		}
		return pflag.NormalizedName(name)
	})
}
