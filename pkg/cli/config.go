package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lbhealth/lbhealth/pkg/config"
)

func newConfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "config",
		Short: "Work with the config file",
		// Without these, cobra answers a misspelt subcommand with help and exit 0.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(&cobra.Command{
		Use:     "check FILE",
		Short:   "Report every problem in a config file (offline)",
		Example: "  lbhealth config check deploy/config.example.yaml",
		Args:    cobra.MatchAll(cobra.ExactArgs(1), refuseBlankName),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := config.Load(args[0])
			if err != nil {
				return err
			}
			for _, warning := range cfg.Warnings() {
				fmt.Fprintln(cmd.OutOrStdout(), "warning:", warning)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is valid\n", args[0])
			return err
		},
	})
	return cmd
}
