package cli

import (
	"github.com/spf13/cobra"

	"github.com/lbhealth/lbhealth/pkg/config"
)

// policyFlags choose the configuration.
type policyFlags struct{ path, profile string }

func (p *policyFlags) bind(cmd *cobra.Command) {
	cmd.Flags().StringVar(&p.path, "config", "", "config `file` (default: the built-in settings)")
	cmd.Flags().StringVar(&p.profile, "profile", "", "`name` of the config's profile to use")
	_ = cmd.MarkFlagFilename("config", "yaml", "yml") // fails only for an unknown flag
}

func (p *policyFlags) load() (*config.Config, error) {
	if p.path == "" {
		return config.Default(), nil
	}
	return config.Load(p.path)
}
